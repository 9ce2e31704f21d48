"""A control group's limit on CPU time."""

import math
from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import MEASURED, POSSIBLE, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.causes.cpu.contention import WAITING
from chpce_lab.diagnosis.causes.values import counted
from chpce_lab.diagnosis.changes import actions
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side

_NOTICEABLE = 0.02


class Quota(Cause):
    """The tightest quota of the workload's cgroup and those above it."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        ours, theirs = fast.main.cgroup, slow.main.cgroup
        wanted, found = ours.cpu_quota, theirs.cpu_quota
        if not (ours.version and theirs.version) or wanted == found:
            return
        is_tighter = (found or math.inf) < (wanted or math.inf)
        throttled = theirs.throttled_seconds or 0
        is_felt = is_tighter and throttled > _NOTICEABLE * slow.seconds
        threads = sum(worker.threads or 1 for worker in slow.workers)
        evidence = f"throttled in {theirs.throttled_periods} of {theirs.periods} periods"
        advice = "Raise or remove the CPU quota."
        if found and threads > math.ceil(found):
            evidence += f", with {threads} threads"
            advice += f" Or run at most {counted(max(int(found), 1), 'thread')} under it."
        undo = slow.changed("cpu-quota", wanted)
        yield Difference(
            what="CPU quota",
            fast=counted(wanted, "core") if wanted else "none",
            slow=counted(found, "core") if found else "none",
            score=MEASURED + 0.05 if is_felt else POSSIBLE - 0.1 if is_tighter else UNLIKELY,
            evidence=evidence if is_felt else "",
            undo=undo,
            impose=actions(f"cpu-quota {found:.3f}") if found and is_tighter else None,
            untestable="" if undo or is_tighter else "the fast side's quota cannot be lifted",
            remedy=remedy(slow, advice, undo, "cpu-quota", wanted),
            covers=(WAITING,) if is_felt else (),
        )
