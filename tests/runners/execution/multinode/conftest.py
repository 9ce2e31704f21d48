import pytest

from support import require
from support.hosts import ssh_hosts
from support.mpis import SLURM_VARIABLES


@pytest.fixture(scope="package")
def hosts():
    """Two hosts whose caches are kept from test to test. No launcher may heed Slurm's words."""
    require("mpicc.openmpi")
    with ssh_hosts(2, **SLURM_VARIABLES) as started:
        yield started
