"""Namespaces that keep the ranks of one node apart."""

from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import LIKELY, POSSIBLE, Cause, Difference
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side

# What ranks lose when each has a namespace of the kind.
_LOSSES = {
    "user": "single-copy transfers (CMA)",
    "pid": "single-copy transfers (CMA)",
    "ipc": "System V shared memory",
    "net": "the loopback interface",
}


class Namespaces(Cause):
    """A container or a wrapper for each rank."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        apart = [kind for kind in _LOSSES if _count(slow, kind) > _count(fast, kind) > 0]
        if not apart:
            return
        shared = {"containers": 1, "structure": "inside"}
        by_study = {name: value for name, value in shared.items() if name in slow.settings}
        undo = Change(settings=by_study) if by_study else None
        # A user namespace takes CMA away as a PID namespace does, and needs no new parent.
        kinds = sorted({"user" if kind == "pid" else kind for kind in apart} - {"net"})
        note = "PID namespaces were imitated by user namespaces." * ("pid" in apart)
        impose = actions(f"unshare {','.join(kinds)}", note=note) if kinds else None
        losses = dict.fromkeys(_LOSSES[kind] for kind in apart)
        advice = "Start the ranks of a node in one container, or let them share these namespaces."
        yield Difference(
            what="namespaces between ranks",
            fast="shared",
            slow=f"separate ({', '.join(apart)})",
            score=LIKELY if apart != ["ipc"] else POSSIBLE + 0.1,
            evidence=f"the ranks lose {' and '.join(losses)}",
            undo=undo,
            impose=impose,
            untestable="" if undo or impose else "ranks without a common network cannot start",
            remedy=remedy(slow, advice, undo, "share-namespaces"),
        )


def _count(side: Side, kind: str) -> int:
    return len({worker.namespaces[kind] for worker in side.workers if kind in worker.namespaces})
