"""The MPIs that .ci/run installs beside Debian's Open MPI and this Python's MPICH."""

import os
from pathlib import Path

from support import missing

FOLDER = Path(os.environ.get("CHPCE_TEST_MPIS", "/opt/chpce-ci-mpi"))
# What their compiler wrappers need outside an activated environment.
MPICC = ["env", f"I_MPI_ROOT={FOLDER}/intelmpi", "OMPI_CC=gcc", "MPICH_CC=gcc", "mpicc"]
# Slurm sets these in every job since 23.11.
SLURM_VARIABLES = {
    **dict.fromkeys(["HYDRA_BOOTSTRAP", "I_MPI_HYDRA_BOOTSTRAP"], "slurm"),
    "HYDRA_LAUNCHER_EXTRA_ARGS": "--external-launcher",
    "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS": "--external-launcher",
    "OMPI_MCA_plm_slurm_args": "--external-launcher",
    "PRTE_MCA_plm_slurm_args": "--external-launcher",
}


def installation(name):
    """Return the folder of `intelmpi`, `mvapich` or `openmpi`."""
    if not (FOLDER / name / "bin/mpicc").exists():
        missing(f"{name} is not installed in {FOLDER}")
    return FOLDER / name


def settings_for(name):
    """Return an environment's settings that build and run with that MPI."""
    root = installation(name)
    paths = ["LD_LIBRARY_PATH", "FI_PROVIDER_PATH"] if name == "intelmpi" else []
    return {"mpi": f"{root}/bin/mpicc", "env": dict.fromkeys(paths, f"{root}/lib")}
