"""Clock reads that need a system call."""

from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import LIKELY, POSSIBLE, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.remedies import Remedy
from chpce_lab.diagnosis.sides import Side

_BEYOND_NOISE = 3


class Clock(Cause):
    """A slow clock source, or a process without the vDSO."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        ours, theirs = fast.system, slow.system
        usual, cost = ours.clock_nanoseconds or 0, theirs.clock_nanoseconds or 0
        is_dearer = 0 < _BEYOND_NOISE * usual < cost and not slow.observation.emulated
        evidence = f"reading the clock takes {cost:.0f} ns, against {usual:.0f} ns" * is_dearer
        if fast.main.vdso and slow.main.vdso is False and not slow.observation.emulated:
            yield Difference(
                what="vDSO, for reading the clock",
                fast="mapped",
                slow="missing",
                score=LIKELY - 0.1 if is_dearer else POSSIBLE,
                evidence=evidence,
                untestable="the kernel decides it when the program starts",
                remedy=Remedy("Use a kernel and a runtime that give programs the vDSO."),
            )
        elif ours.clock_source and theirs.clock_source not in ("", ours.clock_source):
            yield Difference(
                what="clock source",
                fast=ours.clock_source,
                slow=theirs.clock_source,
                score=LIKELY - 0.1 if is_dearer else UNLIKELY,
                evidence=evidence,
                untestable="switching it would affect the whole node",
                remedy=Remedy(f"Boot its kernel with `clocksource={ours.clock_source}`."),
            )
