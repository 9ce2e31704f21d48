"""Which part of a machine each metric stresses."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

START_UP, APPLICATION = "start-up", "applications"

# Patterns for `tool:metric`. A tool that matches none is an application.
_PATTERNS = {
    START_UP: ("startup:*",),
    "compute": (
        "hpl:*",
        "linpack:*",
        "hpcg:*",
        "micro-dgemm:*",
        "hpcc:HPL*",
        "hpcc:*DGEMM*",
        "hpcc:*FFT*",
    ),
    "memory": ("stream:*", "micro-stream:*", "micro-gups:*", "hpcc:*STREAM*", "hpcc:*RandomAcc*"),
    "interconnect": ("osu-*", "imb-*", "micro-p2p:*", "micro-alltoallv:*", "hpcc:*"),
    "disk": ("iozone*", "fio:*", "micro-io:*"),
}
SUBSYSTEMS = (*_PATTERNS, APPLICATION)


def subsystem(tool: str, metric: str = "") -> str:
    """Return one of `SUBSYSTEMS`.

    >>> subsystem("hpcc", "StarSTREAM_Triad"), subsystem("command", "elapsed")
    ('memory', 'applications')
    """
    for name, patterns in _PATTERNS.items():
        if any(fnmatchcase(f"{tool}:{metric}", pattern) for pattern in patterns):
            return name
    return APPLICATION


def subsystems(
    benchmarks: Iterable[str], metrics: Iterable[str], tools: Mapping[str, str]
) -> list[str]:
    """Return the subsystem of each row. A benchmark that `tools` lacks is its own tool."""
    pairs = zip(benchmarks, metrics, strict=True)
    return [subsystem(tools.get(benchmark, benchmark), metric) for benchmark, metric in pairs]
