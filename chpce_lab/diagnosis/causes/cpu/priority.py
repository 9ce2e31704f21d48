"""How the scheduler ranks the workload, and how exactly it wakes it."""

from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import LIKELY, POSSIBLE, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side

_SETTABLE = ("other", "batch", "idle")
_SHARES_PER_WEIGHT = 10.24


class Priority(Cause):
    """The nice value, the scheduling policy, the cgroup's CPU weight and the timer slack."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        ours, theirs = fast.main, slow.main
        # A low priority costs nothing unless somebody else wants the CPU.
        waited = slow.used("wait_seconds")
        is_felt = waited > 2 * fast.used("wait_seconds") + 0.1 * slow.seconds
        score = LIKELY - 0.1 if is_felt else UNLIKELY + 0.05
        evidence = f"waited {waited:.2f} s for a CPU" if is_felt else ""
        if ours.nice is not None and theirs.nice is not None and ours.nice != theirs.nice:
            undo = actions(f"nice {ours.nice}")
            yield Difference(
                what="nice value",
                fast=str(ours.nice),
                slow=str(theirs.nice),
                score=score if theirs.nice > ours.nice else UNLIKELY,
                evidence=evidence,
                # Only a privileged process may lower it.
                undo=undo if ours.nice > theirs.nice else None,
                impose=actions(f"nice {theirs.nice}"),
                remedy=remedy(slow, f"Start it with the nice value {ours.nice}."),
            )
        if ours.policy and theirs.policy and ours.policy != theirs.policy:
            back = _policy(ours.policy) if theirs.policy != "idle" else None
            yield Difference(
                what="scheduling policy",
                fast=ours.policy,
                slow=theirs.policy,
                score=score,
                evidence=evidence,
                undo=back,
                impose=_policy(theirs.policy),
                untestable="" if back or _policy(theirs.policy) else "both are real-time policies",
                remedy=remedy(slow, f"Start it with `chrt --{ours.policy}`.", back),
            )
        wanted, found = ours.cgroup.cpu_weight, theirs.cgroup.cpu_weight
        if wanted and found and found < wanted:
            lifted = slow.without("cpu-weight")
            shares = round(wanted * _SHARES_PER_WEIGHT)
            yield Difference(
                what="CPU weight",
                fast=str(wanted),
                slow=str(found),
                score=score,
                evidence=evidence,
                undo=lifted,
                untestable="" if lifted else "the study does not set it",
                remedy=remedy(slow, "Raise its cgroup's CPU weight.", lifted, "cpu-weight", shares),
            )
        yield from _timer_slack(fast, slow)


def _policy(name: str) -> Change | None:
    return actions(f"policy {name}") if name in _SETTABLE else None


def _timer_slack(fast: Side, slow: Side) -> Iterator[Difference]:
    wanted, found = fast.main.timer_slack, slow.main.timer_slack
    if wanted and found and wanted != found:
        sleeps = slow.used("voluntary_switches")
        is_felt = sleeps * (found - wanted) / 1e9 > 0.1 * slow.seconds
        undo = actions(f"timer-slack {wanted}")
        yield Difference(
            what="timer slack",
            fast=f"{wanted} ns",
            slow=f"{found} ns",
            score=POSSIBLE + 0.2 if is_felt else UNLIKELY,
            evidence=f"it slept {sleeps:.0f} times" if is_felt else "",
            undo=undo,
            impose=actions(f"timer-slack {found}"),
            remedy=remedy(slow, f"Start it with a timer slack of {wanted} ns.", undo),
        )
