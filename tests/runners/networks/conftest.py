import pytest

from support import require
from support.hosts import ssh_hosts


@pytest.fixture(scope="session")
def hosts():
    """Two hosts in namespaces of their own. No test touches the machine's network."""
    require("cc", "tc", "bridge", "ss")
    with ssh_hosts(2) as started:
        for node in started.nodes:  # Its addresses would change while a test compares them.
            node.run("sh", "-c", "echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6 || true")
        yield started
