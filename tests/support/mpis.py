"""The MPIs that .ci/run installs beside Debian's Open MPI and this Python's MPICH."""

import os
from pathlib import Path

from support import missing

FOLDER = Path(os.environ.get("CHPCE_TEST_MPIS", "/opt/chpce-ci-mpi"))
TITLES = {"intelmpi": "Intel MPI 20", "mvapich": "MVAPICH 4", "openmpi": "Open MPI 5"}


def module_of(name):
    """Return the environment variables that a site's module for this MPI would set."""
    root = FOLDER / name
    if not (root / "bin/mpicc").exists():
        missing(f"{name} is not installed in {FOLDER}")
    variables = {"PATH": f"{root}/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
    if name == "intelmpi":
        libraries = dict.fromkeys(["LD_LIBRARY_PATH", "FI_PROVIDER_PATH"], f"{root}/lib")
        return variables | libraries | {"I_MPI_ROOT": str(root)}
    return variables | {"OMPI_CC": "gcc", "MPICH_CC": "gcc"}
