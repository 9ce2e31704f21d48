import pytest

from support.hosts import ssh_hosts


@pytest.fixture
def hosts():
    with ssh_hosts(2) as started:
        yield started
