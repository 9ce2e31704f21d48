"""A control group's limit on reading and writing a disk."""

from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import LIKELY, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.causes.values import size
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side


class IoLimit(Cause):
    """Bytes or operations a second, for a block device."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        wanted, found = fast.main.cgroup.io_limits, slow.main.cgroup.io_limits
        if not fast.main.cgroup.version or found in ("", wanted):
            return
        moved = slow.moved("read_bytes") + slow.moved("write_bytes")
        undo = slow.without("io-limit")
        yield Difference(
            what="I/O limit",
            fast=wanted or "none",
            slow=found,
            score=LIKELY + 0.1 if moved > 2**16 else UNLIKELY,
            evidence=f"it moved {size(moved)} to or from a disk" if moved else "",
            undo=undo,
            untestable="" if undo else "the study does not set it",
            remedy=remedy(slow, "Raise or remove its cgroup's I/O limit.", undo),
        )
