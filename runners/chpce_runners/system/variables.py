"""The environment variables that a trial gets, and the few of them that may be stored."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS")
_BINDING = ("OMP_PLACES", "OMP_PROC_BIND", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
CONTROLLED = (*_THREAD_COUNTS, *_BINDING, "PWD", "TMPDIR")
"""Set, or left unset, equally in every environment. An image's ENV does not change them."""
# Any other value was chosen by the user, and stays.
_SET_BY_DASK = {"MALLOC_TRIM_THRESHOLD_": "65536", "PYTHONHASHSEED": "6640"}

_ALLOWED = re.compile(
    r"(OMP|GOMP|KMP|MKL|OPENBLAS|BLIS|OMPI_MCA|MPICH|MPIR_CVAR|I_MPI|MV2|MVP|UCX|FI|MALLOC)_\w+"
    r"|GLIBC_TUNABLES|LD_PRELOAD|LD_LIBRARY_PATH|LOADEDMODULES|CUDA_VISIBLE_DEVICES|SLURM_JOB_ID"
)
_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL|LICEN[CS]E|PRECONDITION", re.I)


def python_bin() -> str:
    """Return the folder of the programs that were installed together with this Python."""
    return str(Path(sys.executable).parent)


def user_variables() -> dict[str, str]:
    """Return the user's environment variables without Dask's, and this Python last on PATH."""
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("DASK_") and _SET_BY_DASK.get(name) != value
    }
    folders = variables.get("PATH", os.defpath).split(os.pathsep)
    variables["PATH"] = os.pathsep.join(dict.fromkeys([*folders, python_bin()]))
    return variables


def trial_variables(threads_per_rank: int, bind: bool) -> dict[str, str]:
    """Return the user's environment variables, with thread counts and OpenMP's binding set."""
    variables = {name: value for name, value in user_variables().items() if name not in _BINDING}
    variables |= dict.fromkeys(_THREAD_COUNTS, str(threads_per_rank))
    if bind:
        return variables | {"OMP_PLACES": "cores", "OMP_PROC_BIND": "close"}
    return variables | {"OMP_PROC_BIND": "false"}


def is_secret(name: str) -> bool:
    """Tell whether an environment variable's name suggests a key, token or password."""
    return bool(_SECRET.search(name))


def storable(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the environment variables that are known to affect speed and to hold no secret."""
    return {
        name: value
        for name, value in sorted(variables.items())
        if _ALLOWED.fullmatch(name) and not is_secret(name)
    }
