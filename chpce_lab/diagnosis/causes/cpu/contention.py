"""Other processes that take the workload's CPUs."""

from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import POSSIBLE, Cause, Difference
from chpce_lab.diagnosis.remedies import Remedy
from chpce_lab.diagnosis.sides import Side

_WHAT = "competition for CPUs"
WAITING = f"contention:{_WHAT}"
"""The key of this difference, which a kind covers if it explains the waiting."""

_LEAST_SECONDS, _LEAST_SHARE, _LEAST_RATIO = 0.05, 0.25, 4


class Contention(Cause):
    """Time in the run queue. One trial cannot tell a neighbour that stays from one that passed."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        if fast.main.usage.wait_seconds is None or slow.main.usage.wait_seconds is None:
            return
        usual, waited = fast.used("wait_seconds"), slow.used("wait_seconds")
        least = _LEAST_SECONDS, _LEAST_SHARE * slow.used("cpu_seconds"), _LEAST_RATIO * usual
        if waited > max(least):
            yield Difference(
                what=_WHAT,
                fast="little",
                slow="much",
                score=POSSIBLE + 0.1,
                evidence=f"waited {waited:.2f} s for a CPU, against {usual:.2f} s",
                untestable="an experiment leaves other processes alone",
                remedy=Remedy("Give the workload CPUs that no other process or guest uses."),
            )
