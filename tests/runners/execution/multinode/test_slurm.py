"""Ranks in a real two-node allocation, where mpiexec must not use Slurm and srun must."""

import pytest

import chpce_lab as lab
from runners.execution.multinode.studies import groups, leftovers, require_mpich, where_study
from support.commands import CHPCE
from support.slurm import private_slurm

pytestmark = pytest.mark.slow


def test_srun_and_mpiexec_in_one_allocation():
    require_mpich()
    with private_slurm(2) as slurm:
        folder = slurm.hosts.shared
        environments = {"baremetal": {"mpi": "openmpi"}, "chpce": {"mpi": "mpich"}}
        entry = {"launcher": ["srun", "mpiexec"]}
        study = where_study(
            folder, environments, entry=entry, threads=4, nodes=2, cluster={"allocation": True}
        )
        slurm.run(
            "salloc", "--nodes=2", "--exclusive", CHPCE, "run", study, "--store", folder / "s"
        )
        store = lab.open_store(folder / "s")
        trials = store.trials()
        assert list(trials.status) == ["ok"] * 4, list(trials.reason)
        assert sum("under srun" in name for name in trials.mpi) == 2
        for trial in trials.itertuples():
            lines = store.output(trial.trial)["stdout"].splitlines()[:4]
            said = [dict(word.split("=") for word in line.split()) for line in lines]
            assert groups(said, "net") == groups(said, "mnt") == [0, 0, 1, 1]
            assert {rank["near"] for rank in said} == {"2"}
            assert {rank["host"][:5] == "chpce" for rank in said} == {trial.env == "chpce"}
        assert not leftovers(slurm.hosts)
