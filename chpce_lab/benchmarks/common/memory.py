"""Fitting a problem's size to the caches and the memory of the nodes."""

from chpce_lab.errors import LabError
from chpce_runners.system.facts import NodeFacts

MIB = 2**20
_CACHE_IF_UNKNOWN = 64 * MIB


def beyond_cache(facts: NodeFacts, limit: float) -> int:
    """Return four times the last-level caches, as STREAM's rules ask, but at most `limit` bytes."""
    wanted = 4 * (facts.last_cache_total or _CACHE_IF_UNKNOWN)
    # Round to MiB, so that equal nodes get the same size although they differ by a few pages.
    return max(int(min(wanted, limit)) // MIB, 1) * MIB


def check_fits(needed: int, facts: NodeFacts, parameter: str) -> None:
    """Refuse a size that would end in swapping or in the kernel's out-of-memory killer."""
    if needed > facts.memory:
        raise LabError(
            f"`{parameter}` needs {needed // MIB} MiB of memory, and the node has "
            f"{facts.memory // MIB} MiB. Choose a smaller value."
        )
