"""Real MPI jobs on two hosts that share no home, cache or temporary folder."""

import pytest

from chpce_lab.benchmarks.base import Task
from chpce_lab.benchmarks.command import Command
from chpce_lab.diagnosis.observed import observation_of
from chpce_runners.jobs import Step
from chpce_runners.system.facts import node_facts
from runners.execution.multinode.studies import (
    commands,
    groups,
    leftovers,
    ranks_by_env,
    require_mpich,
    run,
    where_study,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("mpi", "says"), [("openmpi", "Open"), ("mpich", "MPIC")])
def test_each_structure_puts_the_ranks_where_it_says(hosts, tmp_path, mpi, says):
    require_mpich()
    container = {"runtime": "chpce", "mpi": mpi}
    environments = {
        "baremetal": {"mpi": mpi, "fabric": "tcp:eth0"},
        "inside": container,
        "outside": container | {"structure": "outside"},
        "per-rank": container | {"structure": "per-rank"},
    }
    store = run(where_study(tmp_path, environments, threads=4, nodes=2, cluster=hosts.cluster()))
    ranks = ranks_by_env(store)
    assert ranks.keys() == environments.keys()
    assert set(store.trials().reason) == {""}  # The probe finds nothing amiss.
    own_mounts = {rank["mnt"] for rank in ranks["baremetal"]}
    for env, said in ranks.items():
        alone = env == "per-rank"
        assert groups(said, "net") == [0, 0, 1, 1]
        assert groups(said, "mnt") == ([0, 1, 2, 3] if alone else [0, 0, 1, 1])
        assert {(rank["mpi"], rank["near"]) for rank in said} == {(says, "1" if alone else "2")}
        assert own_mounts.isdisjoint(rank["mnt"] for rank in said) == (env != "baremetal")
    lines = commands(store)
    assert lines["inside"].index("chpce-engine") < lines["inside"].index("mpiexec")
    assert lines["outside"].index("chpce-engine") > lines["outside"].index("mpiexec")
    assert not leftovers(hosts)


def test_ranks_on_other_hosts_are_observed(hosts, tmp_path):
    environments = {"baremetal": {}, "chpce": {"structure": "per-rank"}}
    study = {"threads": 2, "nodes": 2, "warmup": 1, "cluster": hosts.cluster()}
    store = run(where_study(tmp_path, environments, **study))
    found = {
        cell.env: observation_of(store, cell) for cell in store.results("where").cells.values()
    }
    assert [rank.host for rank in found["baremetal"].ranks] == ["n1", "n2"]
    for env in environments:
        assert [(r.number, r.main.name) for r in found[env].ranks] == [(0, "where"), (1, "where")]
        assert found[env].mpi_transport == "tcp"
        assert found[env].main.network.traffic["eth0"] > 0
        assert ("mnt" in found[env].ranks[1].main.own_namespaces) == (env == "chpce")
    assert not leftovers(hosts)


def test_nodes_is_a_dimension_and_each_mpi_gets_its_own_build(hosts, tmp_path):
    require_mpich()
    p2p = {"sizes": [8], "time_per_size": "0.01s", "pair": ["inter-node", "intra-container"]}
    study = where_study(
        tmp_path,
        {"host": {"runtime": "baremetal", "mpi": ["openmpi", "mpich"]}},
        benchmarks=[{"micro-p2p": p2p}],
        threads=2,
        nodes=[1, 2],
        cluster=hosts.cluster(),
    )
    store = run(study)
    latency = store.dataset("micro-p2p")["latency"].squeeze()
    assert latency["nodes"].to_numpy().tolist() == [1, 2]
    for nodes, pair in ((1, "intra-container"), (2, "inter-node")):
        assert (latency.sel(nodes=nodes, pair=pair) > 0).all()
    assert latency.count() == 4
    builds = store.trials().groupby("env")[["binary", "mpi"]].first()
    assert builds.binary.nunique() == 2
    assert [name[:5] for name in builds.mpi] == ["MPICH", "Open "]


def test_ranks_get_their_own_cores_on_every_node(hosts, tmp_path):
    cores = node_facts().cores
    if len(cores) < 2:
        pytest.skip("two cores are needed")
    yielding = {"env": {"OMPI_MCA_mpi_yield_when_idle": "1"}}
    environments = {"baremetal": yielding, "chpce": yielding | {"containers": 2}}
    study = {"threads": 4, "nodes": 2, "binding": "cores", "cluster": hosts.cluster()}
    for said in ranks_by_env(run(where_study(tmp_path, environments, **study))).values():
        masks = [(int(rank["cpu"]), int(rank["cpus"])) for rank in said]
        assert masks == [(core[0], len(core)) for core in cores[:2]] * 2


@pytest.mark.parametrize("shared", [False, True])
def test_a_setup_step_reaches_every_rank_and_runs_once_in_each_folder(
    hosts, tmp_path, monkeypatch, shared
):
    setup = Step(("sh", "-c", "printf $(uname -n) >> prepared"), measured=False)
    monkeypatch.setattr(Command, "task", lambda _, path, __: Task((setup, Step((path,), mpi=True))))
    workdir = hosts.shared / "work"
    # With -g, each node's binary holds the name of the folder that it was built in.
    entry = {"workdir": str(workdir)} if shared else {"build": "mpicc -g where.c -o where"}
    study = {"threads": 2, "nodes": 2, "cluster": hosts.cluster()}
    said = ranks_by_env(run(where_study(tmp_path, ["baremetal"], entry=entry, **study)))
    first, second = said["baremetal"]
    assert (first["input"], second["input"]) == (
        first["host"],
        (first if shared else second)["host"],
    )
    assert not list(workdir.glob("*"))
