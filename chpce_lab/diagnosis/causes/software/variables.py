"""Any environment variable that differs."""

import re
from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import LIKELY, POSSIBLE, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.observation import is_hidden, values_differ
from chpce_lab.diagnosis.remedies import Remedy, remedy
from chpce_lab.diagnosis.sides import Side
from chpce_runners.system.variables import is_secret

_ANY = re.compile(".*", re.DOTALL)
# Shells, launchers, schedulers and runtimes give these new values in each trial.
_BY_NATURE = re.compile(
    r"_|PWD|OLDPWD|SHLVL|HOSTNAME|HOST|INVOCATION_ID|JOURNAL_STREAM|SSH_(CLIENT|CONNECTION|TTY)"
    r"|(PMI|PMIX|PRTE|HYDRA|HYDI|SLURM|SLURMD|PBS|LSB|CHPCE|OMPI_COMM_WORLD)_\w+|HWLOC_XMLFILE"
    r"|OMPI_(?!MCA_)\w+|OMPI_MCA_(orte|ess|pmix|initial_wdir|shmem_RUNTIME|num_procs)\w*"
    r"|MPI_LOCAL\w+|MPIR_CVAR_CH3_INTERFACE_HOSTNAME|GFORTRAN_UNBUFFERED_PRECONNECTED"
)
# Each pattern, and a part of the name of the libraries that read it. Any process reads the last.
_KNOWN = {
    r"(OMP|GOMP|KMP)_\w+": "omp|blas|mkl|blis",
    r"(OPENBLAS|GOTO)_\w+": "blas",
    r"MKL_\w+": "mkl",
    r"(BLIS|FLEXIBLAS)\w*": "blis|blas",
    r"(OMPI_MCA|MPICH|MPIR_CVAR|I_MPI|MV2|UCX|FI|PSM\d?)_\w+": "mpi",
    r"(NCCL|RCCL|CUDA|HIP|ROCR|HSA)_\w+": "cuda|nccl|rccl|hip",
    r"MALLOC_\w+|GLIBC_TUNABLES|LD_(BIND_NOT|AUDIT|PROFILE|DEBUG)": "",
}
_SUGGESTIVE = re.compile(
    r"THREAD|DEBUG|TRACE|PROFIL|CHECK|CACHE|ALLOC|JIT|OPTIM|AFFINITY|DISABLE|SIMD|BUFFER"
    r"|^(PYTHON|JAVA_|_JAVA|JULIA_|NPY_|TF_|XLA_|HDF5_|GFORTRAN_|LC_|LANG$|LD_|TZ$|TMPDIR$|GO[GM])"
)


class Variables(Cause):
    """Each variable is a difference of its own."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        for name in differing_variables(fast, slow):
            yield variable_difference(name, fast, slow)


def differing_variables(fast: Side, slow: Side, names: re.Pattern[str] = _ANY) -> list[str]:
    """Return the environment variables that differ, among those whose names match."""
    ours, theirs = fast.main.variables, slow.main.variables
    if not (ours or fast.main.name) or not (theirs or slow.main.name):
        return []
    return [
        name
        for name in sorted({*ours, *theirs})
        if names.fullmatch(name) and not _BY_NATURE.fullmatch(name)
        if values_differ(ours.get(name), theirs.get(name))
    ]


def variable_difference(
    name: str, fast: Side, slow: Side, effect: str = "", score: float = 0, evidence: str = ""
) -> Difference:
    """Return the difference in one environment variable.

    A kind that has seen the variable's `effect`, such as a thread count, gives its own `score` and
    `evidence`. Its difference then replaces the plain one.
    """
    wanted, found = fast.main.variables.get(name), slow.main.variables.get(name)
    undo, impose = _setting(name, wanted), _setting(name, found)
    return Difference(
        what=f"{effect} ({name})" if effect else name,
        covers=(f"variable:{name}",) if effect else (),
        evidence=evidence,
        fast=_shown(wanted),
        slow=_shown(found),
        score=score or _score(name, slow),
        undo=undo,
        impose=impose,
        untestable="" if undo or impose else "its values may be secret, and so were not stored",
        remedy=_remedy(name, wanted, slow),
    )


def _setting(name: str, value: str | None) -> Change | None:
    if value is None:
        return actions(f"unset {name}")
    return None if is_hidden(value) or is_secret(name) else actions(f"set {name}={value}")


def _shown(value: str | None) -> str:
    return "unset" if value is None else "(not stored)" if is_hidden(value) else value or "empty"


def _score(name: str, slow: Side) -> float:
    loaded = " ".join(file.soname or file.path for file in slow.main.libraries)
    for pattern, readers in _KNOWN.items():
        if re.fullmatch(pattern, name):
            return LIKELY - 0.1 if re.search(readers, loaded) else POSSIBLE - 0.1
    return UNLIKELY + 0.15 if _SUGGESTIVE.search(name) else UNLIKELY


def _remedy(name: str, wanted: str | None, slow: Side) -> Remedy:
    if wanted is None:
        by_study = name in slow.settings.get("env", ())
        if by_study:
            return Remedy(f"Remove {name} from the environment's `env:`.")
        return remedy(slow, f"Unset {name}.", _setting(name, None), "unset", name)
    if is_hidden(wanted):
        return Remedy(f"Give {name} the value that it has on the fast side.")
    # `env:` loses against a wrapper that sets the variable, and `changes:` does not.
    wrapped = "prefix" in slow.settings or slow.settings.get("env", {}).keys() - {name}
    change = _setting(name, wanted) if wrapped else Change(settings={"env": {name: wanted}})
    return remedy(slow, f"Set {name} as on the fast side.", change, "set", f"{name}={wanted}")
