"""Mitigations of speculative execution that are on for one process."""

import re
from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import LIKELY, POSSIBLE, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side

# Each field of a process, its name in `mitigate`, its name for a reader, and its score.
_MITIGATIONS = (
    ("store_bypass", "store-bypass", "speculative store bypass mitigation (SSBD)", LIKELY - 0.05),
    ("indirect_branch", "indirect-branch", "indirect branch mitigation (STIBP)", POSSIBLE + 0.1),
)
_IS_ON = re.compile("mitigated|disabled")
_IS_FREE = re.compile("(thread|conditional) (?!force)")


class Speculation(Cause):
    """SSBD and STIBP, which prctl turns on, and seccomp too before Linux 5.16."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        for field, action, what, score in _MITIGATIONS:
            wanted, found = getattr(fast.main, field), getattr(slow.main, field)
            is_on = bool(_IS_ON.search(found))
            if not wanted or not found or is_on == bool(_IS_ON.search(wanted)):
                continue
            undo, impose = _switch(action, found, not is_on), _switch(action, wanted, is_on)
            cure = remedy(slow, "Leave the mitigation off, where the code is trusted.", undo)
            if not undo and slow.main.seccomp == "filter":
                advice = (
                    "Run it without seccomp, or give the profile SECCOMP_FILTER_FLAG_SPEC_ALLOW."
                )
                cure = remedy(slow, advice, slow.changed("seccomp", "unconfined"))
            yield Difference(
                what=what,
                fast=wanted,
                slow=found,
                score=score if is_on else UNLIKELY,
                undo=undo,
                impose=impose,
                untestable="" if undo or impose else "no process may switch it on either side",
                remedy=cure,
            )


def _switch(action: str, state: str, on: bool) -> Change | None:
    return actions(f"mitigate {action}={'on' if on else 'off'}") if _IS_FREE.match(state) else None
