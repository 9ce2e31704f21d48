import pytest

from support.papi import require_papi


@pytest.fixture
def libpapi():
    return require_papi()
