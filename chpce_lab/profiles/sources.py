"""The source of a value: a hardware counter, the kernel, or a simulator."""

from collections.abc import Iterable

from chpce_runners.instruments.events import is_software

SOURCES = ("hardware", "software", "multiplexed", "simulated")
"""From the most direct to the least."""


def source_of(event: str, multiplexed: bool = False) -> str:
    """Return the source of a count that PAPI or perf made."""
    return "multiplexed" if multiplexed else "software" if is_software(event) else "hardware"


def weakest(sources: Iterable[str]) -> str:
    """Return the least direct of several sources. A value derived from them has that source."""
    return max(filter(None, sources), key=SOURCES.index, default="")
