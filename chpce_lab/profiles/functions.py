"""Normalising function names, and classifying functions by their kind of work."""

import re
from collections.abc import Collection
from itertools import product
from pathlib import PurePath

COMPUTE, COMMUNICATION, SYNCHRONISATION = "compute", "communication", "synchronisation"
CATEGORIES = (COMPUTE, COMMUNICATION, SYNCHRONISATION)
START_UP, SCHEDULER, PROFILER = "start-up", "scheduler", "profiler"
"""These categories are not the program's own work, so time shares leave them out."""

PREEMPTED, WAITING = "[preempted]", "[waiting]"
MPI_LIBRARY = "[MPI library]"

_MPI_LIBRARIES = re.compile(
    r"(lib(p?mpi|open-(pal|rte)|pmix|uc[mpst]|fabric|psm|ibverbs|mlx\d|mca_|hcoll)|mca_)"
)
_THREAD_LIBRARIES = re.compile(r"lib(gomp|omp|iomp5)\b")
_WAITS = re.compile(
    r"barrier|wait|probe|fence|progress|poll|spin|lock|MPI_Test|Collective Sync", re.IGNORECASE
)
_CLONE = re.compile(r"(\.(_omp_fn|constprop|isra|part|cold|lto_priv)(\.\d+)?)+$|@.*")


def from_symbol(symbol: str, library: str) -> tuple[str, str]:
    """Return a sampled function's name and category. Without a symbol, use its file's name.

    >>> from_symbol("triad._omp_fn.0", "/bin/stream"), from_symbol("[unknown]", "/lib/libmpi.so.40")
    (('triad', 'compute'), ('[libmpi.so]', 'communication'))
    """
    file = re.sub(r"(?<=\.so)[.\d]+$", "", PurePath(library).name.strip("[]"))
    name = _CLONE.sub("", symbol) if symbol not in ("", "[unknown]", "???") else f"[{file}]"
    if file.startswith("libTAU"):
        return name, PROFILER
    if _MPI_LIBRARIES.match(file):
        return name, SYNCHRONISATION if _WAITS.search(name) else COMMUNICATION
    if _THREAD_LIBRARIES.match(file) or name in (WAITING, "sched_yield", "__sched_yield"):
        return name, SYNCHRONISATION
    return name, SCHEDULER if name == PREEMPTED else COMPUTE


def library_name(path: str) -> str:
    """Return the name of a program's or library's file. It is empty for anything else.

    >>> [library_name(path) for path in ("/lib/libm.so.6 (deleted)", "[vdso]", "[unknown]")]
    ['libm.so.6', '[vdso]', '']
    """
    return "" if path == "[unknown]" else PurePath(path.removesuffix(" (deleted)")).name


def library_column(dimensions: Collection[str]) -> str:
    """Return the name under which functions' libraries stand, since a study may sweep `library`."""
    return "function-library" if "library" in dimensions else "library"


def with_library(function: str, library: str, before: str = "") -> str:
    """Return a function's name with its library, and the baseline's if that is another.

    >>> with_library("malloc", "libjemalloc.so.2", "libc.so.6"), with_library("[sh]", "sh")
    ('malloc (libjemalloc.so.2, was libc.so.6)', '[sh]')
    >>> with_library("exp", "libm.so.6", "libm.so.6.1")
    'exp (libm.so.6)'
    """
    pairs = product(library.split(", "), before.split(", "))
    # libm.so.6 and libm.so.6.1 may be two names of one file.
    if library and before and not any(_is_version(*sorted(pair)) for pair in pairs):
        return f"{function} ({library}, was {before})"
    is_named = not library or (
        function[:1] == "[" and library.strip("[").startswith(function[1:-1])
    )
    return function if is_named else f"{function} ({library})"


def _is_version(short: str, long: str) -> bool:
    return short == long or (".so" in short and long.startswith(f"{short}."))


def from_timer(written: str) -> tuple[str, str]:
    """Return the name and category of one of TAU's timers.

    >>> from_timer("double area(double) C [{shapes.c} {12,1}-{25,1}]"), from_timer("MPI_Wait()")
    (('area', 'compute'), ('MPI_Wait', 'synchronisation'))
    """
    name = re.sub(r"(?: C)? +\[\{.*", "", written).strip()
    if call := re.fullmatch(r"(?:[\w:<>,*& ]*[ *&])?([\w:~]+)\([^()]*\)(?: const| C)?", name):
        name = call[1]
    if re.match(r"MPI_(Init(_thread)?|Finalize)$", name):
        return name, START_UP
    if name.startswith(("MPI_", "MPI Collective")):
        return name, SYNCHRONISATION if _WAITS.search(name.replace("block", "")) else COMMUNICATION
    waits = re.search(r"\(barrier |OpenMP_\w*(Sync|BARRIER|WAIT)|^pthread_(join|barrier)", name)
    return name, SYNCHRONISATION if waits else COMPUTE
