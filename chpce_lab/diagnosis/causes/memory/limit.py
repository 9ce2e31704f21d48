"""A control group's limit on memory."""

import math
from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import MEASURED, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.causes.values import size
from chpce_lab.diagnosis.changes import actions
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side


class MemoryLimit(Cause):
    """A limit that makes the kernel drop the workload's cached files, or swap."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        wanted, found = _limit(fast), _limit(slow)
        if not (fast.main.cgroup.version and slow.main.cgroup.version) or wanted == found:
            return
        is_tighter = (found or math.inf) < (wanted or math.inf)
        events = slow.main.cgroup.memory_events or 0
        is_felt = is_tighter and events > 2 * (fast.main.cgroup.memory_events or 0)
        read = slow.moved("read_bytes")
        value = wanted and f"{math.ceil(wanted / 2**20)}m"
        undo = slow.changed("memory-limit", value)
        yield Difference(
            what="memory limit",
            fast=size(wanted),
            slow=size(found),
            score=MEASURED if is_felt else UNLIKELY + 0.1 * is_tighter,
            evidence=f"reached {events} times, with {size(read)} read from disk" * is_felt,
            undo=undo,
            impose=actions(f"memory-limit {found}") if is_tighter else None,
            untestable="" if undo or is_tighter else "the fast side's limit cannot be lifted",
            remedy=remedy(slow, "Raise or remove the memory limit.", undo, "memory-limit", value),
        )


def _limit(side: Side) -> int | None:
    group = side.main.cgroup
    return min(filter(None, [group.memory_limit, group.memory_high]), default=None)
