"""Finding, in a group of differences, those that move the cost, or that make the program fail.

References
----------
Junker, U. (2004). QuickXplain: preferred explanations and relaxations for over-constrained
problems. Proceedings of AAAI-04, 167-172.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from chpce_lab.diagnosis.search.arms import Arm, Oracle, fails
from chpce_lab.diagnosis.search.screening import Screening

_VERBS = {"undo": "undoing", "impose": "imposing"}


class Halving:
    """Searches groups of differences. `ranking` has all of them, the likeliest first."""

    def __init__(self, screening: Screening, ranking: Sequence[str]) -> None:
        self._screening = screening
        # The chance of each, by Zipf's law. A useless ranking costs about two steps.
        self._weights = {key: 1 / (rank + 1) for rank, key in enumerate(ranking)}

    def find(self, base: Arm, group: Sequence[str], size: float) -> list[str]:
        """Return one difference with an effect of about `size`, or a few that have it together."""
        if not group:
            return []
        return self._narrow(base, group, size, self._effect(base, group, size))

    def _effect(self, base: Arm, group: Sequence[str], size: float) -> float:
        what = group[0] if len(group) == 1 else f"{len(group)} differences"
        purpose = f"{_VERBS[base.direction]} {what}"
        effect = self._screening.effect(base, base.plus(group), size, purpose)
        return effect.size if effect.sign > 0 else 0

    def _narrow(self, base: Arm, group: Sequence[str], least: float, size: float) -> list[str]:
        """Search a group that seems to have an effect of `size`. `least` is the smallest sought."""
        if not size:
            return []
        size = max(size, least)
        if len(group) == 1:
            return list(group) if self._effect(base, group, least) else []
        first, second = self._halves(group)
        purpose = f"halving {len(group)} differences"
        # The halves are compared with each other, which needs no third trial in a round.
        lead = self._screening.effect(base.plus(second), base.plus(first), size, purpose)
        if lead.sign:
            better, worse = (first, second) if lead.sign > 0 else (second, first)
            found = self._narrow(base, better, least, min(abs(lead.size), size))
            return found or self.find(base, worse, least)
        if alone := self._effect(base, first, max(size / 2, least)):
            return self._narrow(base, first, least, alone) or self.find(base, second, least)
        if not self._effect(base, group, least):
            return []
        # Neither half has the effect without the other.
        found = self.find(base.plus(second), first, least)
        return found + self.find(base.plus(found), second, least)

    def _halves(self, group: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
        """Split a group into two that are about equally likely to hold the cause."""
        sums = list(accumulate(self._weights[key] for key in group))
        cut = min(range(1, len(group)), key=lambda cut: abs(sums[cut - 1] - sums[-1] / 2))
        return group[:cut], group[cut:]


def failing_change(oracle: Oracle, arm: Arm, ranking: Sequence[str]) -> str:
    """Return the change with which an arm begins to fail, as they are made in this order."""
    keys, base = [key for key in ranking if key in arm.changed], Arm(arm.direction)
    counts = range(1, len(keys))
    return keys[bisect_left(counts, True, key=lambda n: fails(oracle, base.plus(keys[:n])))]
