"""Which part of a machine each metric stresses, as its tool declares."""

from collections.abc import Iterable, Mapping

from chpce_lab.analysis.traits import first_match, traits

START_UP, APPLICATION = "start-up", "applications"
SUBSYSTEMS = (START_UP, "compute", "memory", "interconnect", "disk", APPLICATION)


def subsystem(tool: str, metric: str = "") -> str:
    """Return a metric's subsystem. A tool that declares none is an application.

    >>> subsystem("hpcc", "StarSTREAM_Triad"), subsystem("command", "elapsed")
    ('memory', 'applications')
    """
    declared = traits(tool).subsystem
    if isinstance(declared, Mapping):
        return first_match(metric, declared, APPLICATION)
    return declared or APPLICATION


def subsystems(
    benchmarks: Iterable[str], metrics: Iterable[str], tools: Mapping[str, str]
) -> list[str]:
    """Return the subsystem of each row. A benchmark that `tools` lacks is its own tool."""
    pairs = zip(benchmarks, metrics, strict=True)
    return [subsystem(tools.get(benchmark, benchmark), metric) for benchmark, metric in pairs]


def in_display_order(names: Iterable[str]) -> list[str]:
    """Return the distinct subsystems: the usual ones in their order, then those of plug-ins.

    >>> in_display_order(["gpu", "disk", "memory", "disk"])
    ['memory', 'disk', 'gpu']
    """
    present = set(names)
    return [name for name in SUBSYSTEMS if name in present] + sorted(present - set(SUBSYSTEMS))
