import pytest

from chpce_runners.images.gateway import Gateway


@pytest.fixture(autouse=True)
def gateway(tmp_path, monkeypatch):
    """An empty gateway and staging folder, under awkward names."""
    monkeypatch.setenv("CHPCE_IMAGES", str(tmp_path / "shared imagés: all"))
    monkeypatch.setenv("CHPCE_STAGE", str(tmp_path / "node's own"))
    return Gateway.chosen()
