"""When a run must end: at its own budget, or before its allocation does."""

import math
from collections.abc import Hashable
from time import monotonic

_LEAST_MARGIN, _MOST_MARGIN = 3.0, 120.0
# A round may take this much longer than the last one did.
_SLACK = 1.2


class Deadline:
    """Keeps a round from starting that the end of the allocation would break."""

    def __init__(self, budget: float | None, allocation_ends: float) -> None:
        now = monotonic()
        self._budget_ends = now + (budget or math.inf)
        # Time to clean up and to write the datasets.
        margin = min(max((allocation_ends - now) / 20, _LEAST_MARGIN), _MOST_MARGIN)
        self._nodes_end = allocation_ends - margin
        self._round_seconds: dict[Hashable, float] = {}

    @property
    def budget_is_spent(self) -> bool:
        return monotonic() > self._budget_ends

    @property
    def allocation_is_over(self) -> bool:
        return monotonic() > self._nodes_end

    def note_round(self, comparison: Hashable, seconds: float) -> None:
        self._round_seconds[comparison] = seconds

    def allows_a_round(self, comparison: Hashable) -> bool:
        ends = monotonic() + _SLACK * self._round_seconds.get(comparison, 0)
        return ends < self._nodes_end and not self.budget_is_spent
