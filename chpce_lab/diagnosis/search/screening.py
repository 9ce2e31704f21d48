"""Quick comparisons of two arms, which steer the search and prove nothing.

Each is a sequential probability ratio test between no effect and one of the expected size, so a
large effect takes one or two rounds, and a small one in much noise takes many.

References
----------
Wald, A. (1945). Sequential tests of statistical hypotheses. Annals of Mathematical Statistics
16(2), 117-186.
"""

import logging
import math
from typing import NamedTuple

import numpy as np

from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.diagnosis.search.arms import FAST, SLOW, Arm, Oracle, Rounds
from chpce_lab.diagnosis.search.gap import Gap

_LOG_ODDS = 3.0
_MOST_ROUNDS = 24
_LEAST_VARIANCE = 0.02**2
# The noise of earlier comparisons counts as this many rounds of a new one.
_PRIOR_ROUNDS = 3
# One round is trusted only where the expected effect is this many standard deviations.
_OBVIOUS = 8

log = logging.getLogger(__name__)


class Effect(NamedTuple):
    """A log ratio of costs, and its sign, which is 0 if it is nearer 0 than the expected size."""

    size: float
    sign: int


class Screening:
    """Compares arms, and remembers their rounds.

    Attributes
    ----------
    care : float
        A factor on the evidence that a decision needs.
    """

    def __init__(self, oracle: Oracle, gap: Gap) -> None:
        self._oracle, self.care = oracle, 1.0
        self._rounds: dict[frozenset[Arm], Rounds] = {}
        self._log_ratios: dict[frozenset[Arm], Floats] = {frozenset(): np.log(gap.slow / gap.fast)}
        self._levels = dict(zip((FAST, SLOW), gap.levels, strict=True))

    def level(self, arm: Arm) -> float:
        """Return an arm's typical cost, from one round if it has had none."""
        if arm not in self._levels:
            rounds = Rounds(self._oracle, [arm], "measuring what is left of the gap")
            rounds.fill(1)
            self._levels[arm] = float(rounds[arm][0])
        return self._levels[arm]

    def effect(self, before: Arm, after: Arm, size: float, purpose: str) -> Effect:
        """Return how far `after` lies from `before`, towards the other side of the gap."""
        low, high = (before, after) if before.sign > 0 else (after, before)
        return self.excess(low, high, size, purpose)

    def excess(self, low: Arm, high: Arm, size: float, purpose: str, known: float = 0) -> Effect:
        """Return by how much `high` costs more than `low` and a `known` cost together."""
        pair = frozenset((low, high))
        rounds = self._rounds.setdefault(pair, Rounds(self._oracle, [low, high], purpose))
        log_odds, most = _LOG_ODDS * self.care, _MOST_ROUNDS * self.care
        is_obvious = size > _OBVIOUS * self.care * math.sqrt(self._pooled_variance())
        rounds.fill(1 if is_obvious else 2)
        while True:
            self._log_ratios[pair] = ratios = np.log(rounds[high] / (rounds[low] + known))
            count, found = len(ratios), float(np.median(ratios))
            squares = _PRIOR_ROUNDS * self._pooled_variance() + count * float(ratios.var())
            variance = squares / (_PRIOR_ROUNDS + count - 1)
            # A lone round far from what was expected may be a disturbance.
            is_odd = count == 1 and min(abs(found), abs(abs(found) - size)) > size / 4
            is_clear = abs(abs(found) - size / 2) * count * size > log_odds * variance
            # An effect of half the size would never be decided, and either answer suits it.
            is_enough = count * size**2 > 6 * log_odds * variance and count > 1
            if (is_clear and not is_odd) or is_enough or count >= most:
                break
            rounds.fill(count + max(count // 2, 1))
        for arm in pair - {FAST, SLOW}:
            self._levels[arm] = float(np.median(rounds[arm]))
        log.info("%s: log ratio %.3f in %d rounds; %.3f was expected.", purpose, found, count, size)
        return Effect(found, int(np.sign(found)) if abs(found) > size / 2 else 0)

    def _pooled_variance(self) -> float:
        samples = self._log_ratios.values()
        squares = sum(len(each) * float(each.var()) for each in samples)
        return max(squares / sum(len(each) - 1 for each in samples), _LEAST_VARIANCE)
