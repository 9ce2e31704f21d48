"""Intel MPI, MVAPICH, Open MPI 5 and MPICH, among the variables of a current Slurm job."""

import pytest

from chpce_runners.system.facts import node_facts
from runners.execution.multinode.studies import (
    SOURCE,
    groups,
    leftovers,
    ranks_by_env,
    require_mpich,
    run,
    where_study,
)
from support import require
from support.mpis import MPICC, settings_for

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(len(node_facts().cores) < 2, reason="two cores are needed"),
]

BUILD = {"build": [*MPICC, SOURCE.name, "-o", "where"]}


@pytest.mark.parametrize(
    ("mpi", "title"),
    [("intelmpi", "Intel MPI 20"), ("mvapich", "MVAPICH 4"), ("openmpi", "Open MPI 5")],
)
def test_ranks_get_their_containers_cores_and_fabric(hosts, tmp_path, mpi, title):
    environments = {"chpce": settings_for(mpi) | {"fabric": "tcp"}}
    study = {"threads": 2, "nodes": [1, 2], "binding": "cores", "cluster": hosts.cluster()}
    store = run(where_study(tmp_path, environments, entry=BUILD, **study))
    trials, cores = store.trials(), node_facts().cores
    assert list(zip(trials.status, trials.reason, strict=True)) == [("ok", "")] * 2
    assert all(name.startswith(title) for name in trials.mpi)
    own = {host.run("stat", "-Lc%i", "/proc/self/ns/mnt").strip() for host in hosts.nodes}
    for trial in trials.itertuples():
        lines = store.output(trial.trial)["stdout"].splitlines()
        said = [dict(w.split("=") for w in line.split()) for line in lines if "rank=" in line]
        assert groups(said, "net") == ([0, 0] if trial.nodes == 1 else [0, 1])
        assert own.isdisjoint(rank["mnt"] for rank in said)
        given = cores[:2] if trial.nodes == 1 else cores[:1] * 2
        assert [(int(r["cpu"]), int(r["cpus"])) for r in said] == [(c[0], len(c)) for c in given]
    assert not leftovers(hosts)


@pytest.mark.parametrize("mpi", ["intelmpi", "mvapich"])
def test_without_binding_they_bind_nothing_either(hosts, tmp_path, mpi):
    study = where_study(
        tmp_path, {"baremetal": settings_for(mpi)}, entry=BUILD, threads=2, cluster=hosts.cluster(1)
    )
    cpus = str(sum(map(len, node_facts().cores)))
    assert [rank["cpus"] for rank in ranks_by_env(run(study))["baremetal"]] == [cpus] * 2


def test_the_probe_refuses_or_flags_a_library_that_overrules_the_study(hosts, tmp_path):
    require_mpich()
    require("ch-run")
    unruly = SOURCE.with_name("unruly.c")
    (tmp_path / unruly.name).write_bytes(unruly.read_bytes())
    sources = [SOURCE.name, unruly.name]
    entry = {"inputs": sources, "build": ["mpicc", *sources, "-o", "where"]}
    # Charliecloud's containers share an IPC namespace, and so can share memory.
    divided = {"runtime": "charliecloud", "mpi": "mpich", "containers": 2, "fabric": "tcp"}
    cpu = node_facts().cores[0][0]
    environments = {
        "plain": divided,
        "shared": divided | {"env": {"OWN_TRANSPORT": "sm,self"}},
        "meant": divided | {"env": {"UCX_TLS": "sm,self", "OWN_CPU": str(cpu)}},
    }
    study = {"threads": 2, "binding": "cores", "cluster": hosts.cluster(1), "entry": entry}
    store = run(where_study(tmp_path, environments, **study))
    trials = store.trials().set_index("env")
    assert dict(trials.status) == {"plain": "ok", "shared": "failed", "meant": "ok"}
    assert trials.reason["plain"] == ""
    assert trials.reason["shared"].startswith(
        "refused, since `fabric: tcp` is set, but instances talk through shared memory"
    )
    assert "remove UCX_TLS from `env:`" in trials.reason["meant"]
    assert "MPI_Init moves a rank from" in trials.reason["meant"]
    assert f"to CPU {cpu}." in trials.reason["meant"]
    assert not leftovers(hosts)
