"""The size of /dev/shm."""

from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import LIKELY, POSSIBLE, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.causes.values import size
from chpce_lab.diagnosis.changes import actions
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side

_SMALL = 2**30


class Shm(Cause):
    """A /dev/shm so small that the workload falls back on sockets or files."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        wanted, found = fast.main.shm.size, slow.main.shm.size
        if not wanted or not found or found > 0.9 * wanted:
            return
        usual, now = _uses_it(fast), _uses_it(slow)
        fell_back = (usual and not now) or (
            fast.observation.mpi_transport == "shared memory" != slow.observation.mpi_transport
        )
        undo = slow.changed("shm-size", wanted) or actions(f"shm-size {wanted}")
        score = LIKELY + 0.1 if fell_back else POSSIBLE + 0.1 if usual else UNLIKELY + 0.15
        yield Difference(
            what="size of /dev/shm",
            fast=size(wanted),
            slow=size(found),
            score=score if found < _SMALL or fell_back else UNLIKELY,
            evidence=f"only {fast.name} uses shared memory" if fell_back else "",
            undo=undo,
            impose=actions(f"shm-size {found}"),
            remedy=remedy(slow, f"Give it a /dev/shm of {size(wanted)}.", undo, "shm-size", wanted),
        )


def _uses_it(side: Side) -> bool:
    return any(
        path.startswith("/dev/shm/")
        for process in side.processes
        for path in (*process.shared_memory, *(file.path for file in process.open_files))
    )
