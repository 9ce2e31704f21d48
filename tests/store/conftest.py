import pytest


@pytest.fixture(autouse=True)
def copies_are_read_at_any_size(monkeypatch):
    """These stores are so small that their NetCDF copies would be passed over."""
    monkeypatch.setattr("chpce_lab.store.store._COPIES_PAY_FROM_BYTES", 0)
