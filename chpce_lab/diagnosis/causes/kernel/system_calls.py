"""System calls that are filtered or intercepted."""

from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import LIKELY, MEASURED, POSSIBLE, Cause, Difference
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.remedies import Remedy, remedy
from chpce_lab.diagnosis.sides import Side

# Between two trials on a busy node, the cost of a call varies by less than this factor.
_BEYOND_NOISE = 3
# The kernel limits the length of a process's filters.
_MOST_NANOSECONDS = 50_000


class SystemCalls(Cause):
    """A seccomp filter, a tracer such as PRoot, or a kernel in user space such as gVisor."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        if not (fast.main.seccomp and slow.main.seccomp):
            return
        usual, cost = fast.system.syscall_nanoseconds or 0, slow.system.syscall_nanoseconds or 0
        is_dearer = 0 < _BEYOND_NOISE * usual < cost
        is_traced = bool(slow.main.traced and not fast.main.traced)
        is_filtered = _filters(slow) > _filters(fast)
        if not (is_dearer or is_traced or is_filtered) or slow.observation.emulated:
            return
        in_kernel = slow.used("system_seconds") - fast.used("system_seconds")
        is_felt = in_kernel > 0.25 * max(slow.seconds - fast.seconds, 0.1 * slow.seconds)
        score = (POSSIBLE - 0.1, LIKELY - 0.1, MEASURED)[is_felt + (is_dearer or is_traced)]
        evidence = [f"a null system call takes {cost:.0f} ns, against {usual:.0f} ns"] * is_dearer
        evidence += [f"{in_kernel:.2f} s more system time"] * is_felt
        undo = None
        if is_traced:
            what, values = "system call tracer (ptrace)", ("none", "traced")
            cure = Remedy("Use a runtime that does not trace system calls.")
        elif is_filtered:
            what, values = "seccomp filter", (_shown(fast), _shown(slow))
            undo = slow.changed("seccomp", "unconfined")
            advice = "Run it without the seccomp filter, or with a shorter one."
            cure = remedy(slow, advice, undo, "seccomp", "unconfined")
        else:
            what, values = "cost of system calls", ("usual", "high")
            undo = slow.without("oci-runtime")
            advice = "Use a runtime whose system calls go straight to the node's kernel."
            cure = remedy(slow, advice, undo, "oci-runtime", "runc")
        # A filter that the probe does not feel is imitated by the shortest there is.
        impose = _imitation(cost - usual) if is_dearer or is_filtered else None
        yield Difference(
            what=what,
            fast=values[0],
            slow=values[1],
            score=score,
            evidence=", ".join(evidence),
            undo=undo,
            impose=impose,
            untestable="" if undo or impose else "the program starts its own tracer",
            remedy=cure,
        )


def _filters(side: Side) -> int:
    return side.main.seccomp_filters or int(side.main.seccomp != "disabled")


def _shown(side: Side) -> str:
    return {0: "none", 1: "1 filter"}.get(count := _filters(side), f"{count} filters")


def _imitation(nanoseconds: float) -> Change:
    cost = min(max(round(nanoseconds), 0), _MOST_NANOSECONDS)
    note = f"It was imitated, by a filter that adds {cost} ns to each system call."
    return actions(f"syscall-cost {cost}", note=note)
