"""Resource limits, as `ulimit` sets them."""

import math
from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import POSSIBLE, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side

_Limit = tuple[int | None, int | None]

# Programs close every possible descriptor, lock buffers, and size stacks and heaps by these.
_KNOWN = ("nofile", "memlock", "stack", "as")
# No workload comes near this, and runtimes lower the limit to the kernel's pid_max.
_AMPLE = {"nproc": 2**15}


class Rlimits(Cause):
    """Each soft limit is a difference of its own. A hard limit acts only through its soft one."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        for name in sorted(fast.main.rlimits.keys() & slow.main.rlimits.keys()):
            wanted, found = fast.main.rlimits[name], slow.main.rlimits[name]
            is_ample = min(_number(wanted[0]), _number(found[0])) >= _AMPLE.get(name, math.inf)
            if wanted[0] == found[0] or is_ample:
                continue
            value = f"{name}={':'.join('-1' if part is None else str(part) for part in wanted)}"
            inside = _setting(name, wanted, found)
            by_runtime = slow.changed("rlimit", value, f"{name}=")
            undo = inside or by_runtime
            is_longer = name == "nofile" and _number(found[0]) > 10 * _number(wanted[0])
            advice = f"Set the {name} limit to {_shown(wanted[0])}."
            yield Difference(
                what=f"rlimit {name}",
                fast=_shown(wanted[0]),
                slow=_shown(found[0]),
                score=POSSIBLE if is_longer else UNLIKELY + 0.1 * (name in _KNOWN),
                undo=undo,
                # One of the two directions lowers the limit, and any process may do that.
                impose=_setting(name, found, wanted),
                remedy=remedy(slow, advice, undo, "rlimit", value),
            )


def _setting(name: str, wanted: _Limit, present: _Limit) -> Change | None:
    """Return the change of a soft limit, unless it needs the privilege to raise the hard one."""
    if _number(wanted[0]) > _number(present[1]):
        return None
    hard = min(wanted[1], present[1], key=_number)
    return actions(f"rlimit {name}={_shown(wanted[0])}:{_shown(hard)}")


def _number(limit: int | None) -> float:
    return math.inf if limit is None else limit


def _shown(limit: int | None) -> str:
    return "unlimited" if limit is None else str(limit)
