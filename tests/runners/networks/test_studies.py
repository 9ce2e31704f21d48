"""Whole studies with real MPI: where the messages went, and where the ranks ran."""

import pytest

import chpce_lab as lab
from chpce_runners.system.facts import node_facts
from chpce_runners.topology import POLICIES, pin
from chpce_runners.topology.sockets import parse_list
from runners.networks.members import sent, state
from runners.networks.rings import SIZE, reports, ring_study
from support import require

pytestmark = pytest.mark.slow


def test_mpi_between_two_hosts_crosses_each_network(hosts, tmp_path):
    require("mpicc")
    environments = {
        "baremetal": {},
        "chpce": {"network": ["host", "bridge", "macvlan", "overlay"], "containers": [1, 2]},
        "slow": {"runtime": "chpce", "network": "overlay", "containers": 2, "rate": "10mbit"},
    }
    study = ring_study(environments, 4, nodes=2, cluster=hosts.cluster())
    before, on_wire = [state(node) for node in hosts.nodes], sent(hosts.nodes[0])
    found = reports(lab.run(study, tmp_path / "store", progress=False))
    assert len(found) == 10
    assert sent(hosts.nodes[0]) - on_wire > len(found) * SIZE
    for env, ranks in found.items():
        own = env != "baremetal" and "host" not in env
        assert [rank["interface"] for rank in ranks] == ["chpce0" if own else "eth0"] * 4, env
        # Each rank has 1 MB leave its network. Between two in one container it goes by memory.
        assert [rank["sent"] // SIZE for rank in ranks] == [1] * 4, env
    assert 8 * SIZE / found["slow"][0]["seconds"] < 10e6
    assert [state(node) for node in hosts.nodes] == before


def test_ranks_get_the_masks_of_each_policy(hosts, tmp_path):
    require("mpicc")
    if len(node_facts().cores) < 2 or node_facts().sockets > 1:
        pytest.skip("two containers of one core form all four policies only on one socket")
    environments = {"baremetal": {}, "chpce": {"containers": 2, "affinity": list(POLICIES)}}
    study = ring_study(environments, 2, cluster=hosts.cluster(1))
    found = reports(lab.run(study, tmp_path / "store", progress=False))
    first, second = (core[0] for core in node_facts().cores[:2])
    for policy in POLICIES:
        ranks = found[f"chpce-{policy}"]
        masks = [{first, second}] * 2 if policy == "any" else [{first}, {second}]
        assert [parse_list(rank["cpus"]) for rank in ranks] == masks
        for rank, part in zip(ranks, pin(policy, False, 2, 1), strict=True):
            nodes = part.memory_nodes
            assert rank["memory"] == (f"bind:{nodes[0]}" if nodes else "default")
