"""Fitting a problem's size to the caches and the memory of the nodes."""

from dataclasses import replace

from pydantic import Field

from chpce_lab.benchmarks.base import Parameters
from chpce_lab.errors import LabError
from chpce_lab.model import Reading
from chpce_runners.system.facts import NodeFacts

MIB = 2**20
_CACHE_IF_UNKNOWN = 64 * MIB


class MemoryParameters(Parameters):
    """The entry of a benchmark whose data must be far larger than the caches."""

    last_cache_total: int = Field(default=0, exclude=True)
    """Set by `resolve`. It only leads to a warning, so it is no part of a cell."""


def beyond_cache(facts: NodeFacts, limit: float) -> int:
    """Return four times the last-level caches, as STREAM's rules ask, but at most `limit` bytes."""
    wanted = 4 * (facts.last_cache_total or _CACHE_IF_UNKNOWN)
    # Round to MiB, so that equal nodes get the same size although they differ by a few pages.
    return max(int(min(wanted, limit)) // MIB, 1) * MIB


def warn_if_cached(reading: Reading, what: str, size: int, cache: int, remedy: str) -> Reading:
    """Add a warning to a valid run whose data of `size` bytes is under four times the caches."""
    if reading.problem or not 0 < size < 4 * cache // MIB * MIB:
        return reading
    warning = (
        f"{what} has {size / MIB:.4g} MiB, under 4 times the {cache / MIB:.4g} MiB of last-level "
        f"cache, so this may time the cache and not memory; {remedy}"
    )
    return replace(reading, note="; ".join(filter(None, (reading.note, warning))))


def check_fits(needed: int, facts: NodeFacts, parameter: str) -> None:
    """Refuse a size that would end in swapping or in the kernel's out-of-memory killer."""
    if needed > facts.memory:
        raise LabError(
            f"`{parameter}` needs {needed // MIB} MiB of memory, and the node has "
            f"{facts.memory // MIB} MiB. Choose a smaller value."
        )
