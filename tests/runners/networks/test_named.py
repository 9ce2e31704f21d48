"""Docker and Podman on networks that an administrator made, each host with its own engines."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import chpce_lab as lab
from chpce_runners.topology import pin
from chpce_runners.topology.sockets import parse_list
from runners.networks.members import sent
from runners.networks.rings import SIZE, reports, ring_study
from support import ROOT, require
from support.hosts import INTERFACE, ssh_hosts

pytestmark = pytest.mark.slow

# Each host has a /tmp of its own.
SOCKET = "/tmp/docker.sock"
VARIABLES = {
    "DOCKER_HOST": f"unix://{SOCKET}",
    "CONTAINERS_STORAGE_CONF": "/tmp/storage.conf",
    "CONTAINERS_CONF": "/tmp/containers.conf",
}
STORAGE = '[storage]\ndriver = "overlay"\ngraphroot = "/tmp/podman"\nrunroot = "/tmp/podman-run"\n'
ENGINE = (
    '[engine]\ntmp_dir = "/tmp/podman-tmp"\nlock_type = "file"\nevents_logger = "none"\n'
    '[network]\nnetwork_config_dir = "/tmp/podman-networks"\n'
)


@pytest.fixture
def engines():
    require("mpicc", "docker", "dockerd", "podman")
    with ssh_hosts(2, **VARIABLES) as hosts, ExitStack() as stack:
        daemons = [stack.enter_context(start_daemon(node)) for node in hosts.nodes]
        for number, (node, daemon) in enumerate(zip(hosts.nodes, daemons, strict=True), start=1):
            assert daemon.stdout.readline() == "ready\n"
            (node.folder / "tmp/storage.conf").write_text(STORAGE)
            (node.folder / "tmp/containers.conf").write_text(ENGINE)
            for tool, parent, net in (("docker", "wire", 1), ("podman", INTERFACE, 2)):
                ranges = f"--subnet=10.8{net}.0.0/16", f"--ip-range=10.8{net}.{number}.0/24"
                made = "--driver=macvlan", f"--opt=parent={parent}", *ranges, "hpc"
                node.run(tool, "network", "create", *made, **VARIABLES)
        yield hosts


def start_daemon(node):
    node.run("mount", "-t", "tmpfs", "none", "/var/lib")  # Podman's plugins keep leases there.
    script = Path(__file__).with_name("daemon.py")
    argv = node.command(sys.executable, script, SOCKET, PYTHONPATH=ROOT / "tests")
    return subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_mpi_between_two_hosts_crosses_a_named_network(engines, tmp_path):
    named = {"network": "hpc", "containers": 2, "affinity": "cpumem"}
    study = ring_study({"docker": named, "podman": named}, 4, nodes=2, cluster=engines.cluster())
    found = reports(lab.run(study, tmp_path / "store", progress=False))
    assert set(found) == {"docker", "podman"}
    assert sent(engines.nodes[0]) > 2 * SIZE
    masks = [set(part.cpus) for part in pin("cpumem", False, 2, 1)] * 2
    for tool, ranks in found.items():
        assert [rank["sent"] // SIZE for rank in ranks] == [1] * 4, tool
        assert [parse_list(rank["cpus"]) for rank in ranks] == masks, tool
        assert not any(node.run(tool, "ps", "-aq", **VARIABLES) for node in engines.nodes)
