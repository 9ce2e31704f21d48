"""Telling MPIs apart, and what each needs from Slurm and from its environment variables."""

import os
import subprocess

import pytest

from chpce_runners.errors import Unavailable
from chpce_runners.launchers import LAUNCHERS, find_launcher
from chpce_runners.launchers.base import library_variables
from chpce_runners.launchers.choice import using_mpi
from chpce_runners.launchers.discovery import launcher_on_node, linked_mpi
from chpce_runners.launchers.fabric import Link
from runners.execution.multinode.studies import require_mpich
from support import require
from support.mpis import SLURM_VARIABLES, installation

CURRENT = "MPI plugin types are...\n\tnone\n\tpmi2\n\tcray_shasta\nspecific pmix plugin: pmix_v4"
OLD = "srun: MPI types are...\nsrun: none\nsrun: pmi2\nsrun: pmix_v3\nsrun: pmix"


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """Return a function that puts a stand-in for srun on a PATH that has no mpiexec."""

    def install(listed):
        script = f"#!/bin/sh\n[ $1 = --version ] && echo slurm 25.05 || echo '{listed}' >&2\n"
        (tmp_path / "srun").write_text(script)
        (tmp_path / "srun").chmod(0o755)

    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("chpce_runners.system.variables.python_bin", lambda: str(tmp_path))
    return install


@pytest.mark.parametrize(
    ("title", "libraries"),
    [
        ("Cray MPICH", "libmpi_gnu_91.so.12 libmpi_gnu_123.so.12 libmpi_cray.so.12"),
        ("Cray MPICH", "libmpi_nvidia.so.12 libmpi_aocc.so.12 libmpich_intel.so.3"),
        ("MPICH", "libmpi.so.12 libmpich.so.12 libmpi.so.0"),
    ],
)
def test_a_library_is_known_by_its_name(title, libraries):
    assert {linked_mpi({name: ""}).title for name in libraries.split()} == {title}


@pytest.mark.parametrize(
    ("listed", "mpi", "chosen", "option"),
    [
        (CURRENT, "craympich", None, ["--mpi=cray_shasta"]),
        (OLD, "craympich", None, []),
        (CURRENT, "mpich", "srun", ["--mpi=pmi2"]),
        (OLD, "openmpi", "srun", ["--mpi=pmix"]),
        (CURRENT, "openmpi", "srun --mpi=pmix_v4", ["--mpi=pmix_v4"]),
        (OLD, None, "srun", []),
        (OLD, None, "srun --mpi=pmix_v3", ["--mpi=pmix_v3"]),
    ],
)
def test_srun_needs_no_mpiexec(slurm, listed, mpi, chosen, option):
    slurm(listed)
    launcher = launcher_on_node("solver", LAUNCHERS.get(mpi or ""), chosen)
    assert [word for word in launcher.command(2, None) if "--mpi" in word] == option
    assert str(launcher).endswith(" under srun 25.05")


@pytest.mark.parametrize(
    ("mpi", "chosen", "message"),
    [
        ("openmpi", "srun", r"lacks `--mpi=pmix`, which Open MPI needs.* none, pmi2, cray_shasta"),
        ("mpich", "srun --mpi=pmi", "lacks `--mpi=pmi`"),
        ("mpich", "srun -n 4", "cannot be given '-n 4'"),
        ("craympich", "mpiexec", "linked against Cray MPICH, but mpiexec is not its launcher"),
    ],
)
def test_what_srun_cannot_do(slurm, mpi, chosen, message):
    slurm(CURRENT)
    with pytest.raises(Unavailable, match=message):
        launcher_on_node("solver", LAUNCHERS[mpi], chosen)


def test_srun_gives_the_ranks_whole_nodes_whatever_shape_the_job_has(slurm):
    slurm(CURRENT)
    kept = {"SLURM_JOB_ID": "7", "SLURM_CLUSTER_NAME": "far", "SLURM_CPUS_ON_NODE": "64"}
    shape = {"SLURM_TRES_PER_TASK": "cpu=2", "SLURM_CPUS_PER_TASK": "2", "SRUN_CPUS_PER_TASK": "2"}
    site = {"SLURM_CLUSTERS": "near,far", "SLURM_EXACT": "1", "SLURM_LABELIO": "1"}
    assert launcher_on_node("solver", None, "srun").usable_variables(kept | shape | site) == kept


def test_a_cray_program_is_not_given_to_the_mpiexec_on_path(tmp_path, monkeypatch):
    require("gcc", "mpiexec")
    (tmp_path / "empty.c").write_text("int main(void) { return 0; }")
    for words in (
        ["-shared", "-o", "libmpi_gnu_91.so.12"],
        ["-o", "solver", "-Wl,--no-as-needed,-rpath,$ORIGIN", "-L.", "-l:libmpi_gnu_91.so.12"],
    ):
        subprocess.run(["gcc", "empty.c", *words], cwd=tmp_path, check=True)
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    with pytest.raises(Unavailable, match="only srun can start the ranks of Cray MPICH"):
        find_launcher(tmp_path / "solver")


@pytest.mark.parametrize("name", ["openmpi", "mpich", "intelmpi", "mvapich"])
def test_no_launcher_is_told_to_go_through_the_scheduler(name):
    kept = {"SLURM_JOB_ID": "7", "OMPI_MCA_btl": "self", "I_MPI_DEBUG": "1"}
    site = SLURM_VARIABLES | {"PRTE_MCA_plm": "slurm", "I_MPI_PMI_LIBRARY": "/lib/libpmi2.so"}
    assert LAUNCHERS[name]("mpiexec", "1").usable_variables(site | kept) == kept


@pytest.mark.parametrize("kind", ["tcp", "rdma"])
def test_ucx_keeps_gpus_and_shares_no_memory_between_containers(kind):
    apart, joined = (
        set(library_variables(Link("", "eth0", kind, shares_ipc=shares))["UCX_TLS"].split(","))
        for shares in (False, True)
    )
    assert {"sm", "cuda", "rocm"} <= apart
    assert joined - apart == {"cuda_copy", "rocm_copy"}
    assert joined.isdisjoint({"sm", "cuda", "rocm"})


@pytest.mark.slow
def test_each_name_finds_its_own_mpi_among_several_on_path(monkeypatch):
    require_mpich()
    folders = {name: installation(name) / "bin" for name in ("intelmpi", "mvapich")}
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders.values()), os.defpath]))
    for name in ("intelmpi", "mvapich", "mpich"):
        with using_mpi(name):
            found = [n for n, folder in folders.items() if str(folder) in os.environ["MPICC"]]
        assert found == [name] * (name in folders)
