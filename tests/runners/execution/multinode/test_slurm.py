"""Ranks in a real two-node allocation, where mpiexec must not use Slurm and srun must."""

import subprocess

import pytest

import chpce_lab as lab
from runners.execution.multinode.studies import groups, leftovers, require_mpich, where_study
from support.commands import CHPCE
from support.mpis import MPICC, settings_for
from support.slurm import private_slurm

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def slurm():
    require_mpich()
    with private_slurm(2) as started:
        yield started


def trials_in_a_job(slurm, name, environments, entry, nodes, **variables):
    folder = slurm.hosts.shared / name
    folder.mkdir()
    cluster = {"allocation": True}
    study = where_study(folder, environments, entry=entry, threads=2, nodes=nodes, cluster=cluster)
    job = [
        "salloc",
        f"--nodes={nodes}",
        "--exclusive",
        CHPCE,
        "run",
        study,
        "--store",
        folder / "s",
    ]
    done = subprocess.run(slurm.command(*job, **variables), capture_output=True, text=True)
    assert (folder / "s").exists(), done.stdout + done.stderr
    return lab.open_store(folder / "s").trials().set_index("env")


def test_srun_and_mpiexec_in_one_allocation(slurm):
    folder = slurm.hosts.shared
    environments = {"baremetal": {"mpi": "openmpi"}, "chpce": {"mpi": "mpich"}}
    entry = {"launcher": ["srun", "mpiexec"]}
    study = where_study(
        folder, environments, entry=entry, threads=4, nodes=2, cluster={"allocation": True}
    )
    slurm.run("salloc", "--nodes=2", "--exclusive", CHPCE, "run", study, "--store", folder / "s")
    store = lab.open_store(folder / "s")
    trials = store.trials()
    assert list(trials.status) == ["ok"] * 4, list(trials.reason)
    assert set(trials.reason) == {""}
    assert sum("under srun" in name for name in trials.mpi) == 2
    for trial in trials.itertuples():
        lines = store.output(trial.trial)["stdout"].splitlines()[:4]
        said = [dict(word.split("=") for word in line.split()) for line in lines]
        assert groups(said, "net") == groups(said, "mnt") == [0, 0, 1, 1]
        assert {rank["near"] for rank in said} == {"2"}
        assert {rank["host"][:5] == "chpce" for rank in said} == {trial.env == "chpce"}
    assert not leftovers(slurm.hosts)


def test_hydra_does_not_leave_the_environment_through_srun(slurm):
    apart = {"runtime": "command", "prefix": ["unshare", "--mount"], "mpi": "mpich"}
    told = {"HYDRA_BOOTSTRAP": "slurm", "HYDRA_LAUNCHER_EXTRA_ARGS": "--overlap"}
    environments = {"inherits": apart, "insists": apart | {"env": told}}
    trials = trials_in_a_job(slurm, "hydra", environments, {}, 1, **told)
    assert (trials.status["inherits"], trials.reason["inherits"]) == ("ok", "")
    assert trials.reason["insists"].startswith("refused, since 2 of 2 ranks run on the node")


def test_other_mpis_under_srun(slurm):
    names = ["intelmpi", "mvapich"]
    environments = {n: {"runtime": "chpce", "fabric": "tcp", **settings_for(n)} for n in names}
    entry = {"launcher": "srun --mpi=pmi2", "build": [*MPICC, "where.c", "-o", "where"]}
    trials = trials_in_a_job(slurm, "others", environments, entry, 2)
    assert list(zip(trials.status, trials.reason, strict=True)) == [("ok", "")] * 2
    assert sorted(name[:5] for name in trials.mpi) == ["Intel", "MVAPI"]
