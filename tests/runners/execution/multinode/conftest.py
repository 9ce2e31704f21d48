import pytest

from support import require
from support.hosts import ssh_hosts


@pytest.fixture(scope="package")
def hosts():
    """Two hosts whose caches are kept from test to test."""
    require("mpicc.openmpi")
    with ssh_hosts(2) as started:
        yield started
