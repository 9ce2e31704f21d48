"""Transparent huge pages."""

from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import MEASURED, POSSIBLE, Cause, Difference
from chpce_lab.diagnosis.causes.values import size
from chpce_lab.diagnosis.changes import actions
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side

_OFF = "off for the process"
_GENEROSITY = {_OFF: 0, "never": 0, "madvise": 1, "always": 2}


class HugePages(Cause):
    """The kernel's setting, and the switch that a process hands down."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        wanted, found = _state(fast), _state(slow)
        if not (wanted and found) or _GENEROSITY[wanted] == _GENEROSITY[found]:
            return
        usual, got = fast.main.huge_pages or 0, slow.main.huge_pages or 0
        undo = actions("thp on") if found == _OFF else None
        if _GENEROSITY[wanted] < _GENEROSITY[found]:
            undo, impose = actions("thp off"), actions("thp on") if wanted == _OFF else None
            advice = "Turn transparent huge pages off."
        elif found == _OFF:
            impose, advice = actions("thp off"), "Do not start it with PR_SET_THP_DISABLE."
        else:
            note = "The kernel's setting was imitated, by turning huge pages off for the process."
            impose = actions("thp off", note=note) if not (found == "madvise" and got) else None
            advice = f"Write `{wanted}` to its /sys/kernel/mm/transparent_hugepage/enabled."
        yield Difference(
            what="transparent huge pages",
            fast=wanted,
            slow=found,
            score=MEASURED - 0.1 if usual > 2 * got else POSSIBLE - 0.1,
            evidence=f"{size(got)} in huge pages, against {size(usual)}" if usual or got else "",
            undo=undo,
            impose=impose,
            untestable="" if undo or impose else "the setting is for the whole node",
            remedy=remedy(slow, advice, undo),
        )


def _state(side: Side) -> str:
    if side.main.thp_enabled is False:
        return _OFF
    return side.system.thp if side.system.thp in _GENEROSITY else ""
