"""When a run must end: when its budget is spent, or before its batch job ends."""

import math
from collections import defaultdict
from collections.abc import Hashable
from time import monotonic

_LEAST_CLEANUP_SECONDS, _MOST_CLEANUP_SECONDS = 3.0, 120.0
# A round may take this much longer than the last one did.
_ROUND_TOLERANCE = 1.2


class Deadline:
    """Decides whether there is time for another round.

    `budget` is in seconds, and `job_ends` is the batch job's end on the monotonic clock.
    """

    def __init__(self, budget: float | None, job_ends: float) -> None:
        now = monotonic()
        self._budget_ends = now + (budget or math.inf)
        # Time to clean up and to write the datasets.
        cleanup_seconds = min(
            max((job_ends - now) / 20, _LEAST_CLEANUP_SECONDS), _MOST_CLEANUP_SECONDS
        )
        self._trials_end = job_ends - cleanup_seconds
        self._round_seconds: dict[Hashable, float] = {}
        self._used_seconds: defaultdict[Hashable, float] = defaultdict(float)

    @property
    def budget_is_spent(self) -> bool:
        """Whether the study's time budget has passed."""
        return monotonic() > self._budget_ends

    @property
    def job_is_ending(self) -> bool:
        """Whether the batch job has only the time for cleaning up left."""
        return monotonic() > self._trials_end

    def record_round(self, comparison: Hashable, seconds: float) -> None:
        """Remember how long a comparison's latest round took."""
        self._round_seconds[comparison] = seconds
        self._used_seconds[comparison] += seconds

    def times(self, comparison: Hashable) -> tuple[float, float, float]:
        """Return the seconds of its last round (0 if unknown), of all its rounds, and left."""
        left = self._budget_ends - monotonic()
        return self._round_seconds.get(comparison, 0), self._used_seconds[comparison], left

    def end_of_share(self, comparisons: int, nodes: int) -> float:
        """Return when a block that starts now has had an even share of the budget that is left."""
        now = monotonic()
        return now + (self._budget_ends - now) * nodes / max(comparisons, 1)

    def allows_a_round(self, comparison: Hashable) -> bool:
        """Tell whether a comparison may start another round."""
        ends = monotonic() + _ROUND_TOLERANCE * self._round_seconds.get(comparison, 0)
        return ends < self._trials_end and not self.budget_is_spent
