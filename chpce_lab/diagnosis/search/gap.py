"""Whether there is a gap, how large it is, and how much of it lies outside the program."""

import math
from dataclasses import dataclass, replace

import numpy as np

from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.analysis.stats.stalls import find_stalls
from chpce_lab.diagnosis.search.arms import (
    EMPTY_FAST,
    EMPTY_SLOW,
    FAST,
    SLOW,
    ArmFailed,
    Ending,
    Oracle,
    OutOfBudget,
    Rounds,
)
from chpce_lab.diagnosis.search.estimates import UNKNOWN, Estimate, shift

FEWEST_ROUNDS = 6
# The error rate of each look. The rounds double from one to the next.
_LOOKS = (0.032, 0.011, 0.004, 0.003)
_MOST_ADDED_ROUNDS = 48
_ROUNDS_TO_GIVE_UP = 12


@dataclass(frozen=True)
class Gap:
    """The costs of the two sides in paired rounds."""

    fast: Floats
    slow: Floats
    log_ratio: Estimate
    exists: bool
    """The slow side is surely slower, and probably by more than the margin."""
    ending: Ending = "finished"
    stall_factor: float = 0.0
    """How many times as long the slow side's stalls take, if they are the only gap."""

    @property
    def levels(self) -> tuple[float, float]:
        """The typical cost of the fast side, and of the slow side."""
        fast = float(np.median(self.fast))
        return fast, fast * math.exp(self.log_ratio.value)


def establish_gap(
    oracle: Oracle, fast: Floats, slow: Floats, margin: float, rounding: float = 0
) -> Gap:
    """Judge the study's rounds, and add some while they leave open whether there is a gap.

    `rounding` is how far the printed digits may have moved a log ratio.
    """
    limit, added = math.log1p(margin), Rounds(oracle, [FAST, SLOW], "measuring the gap")
    gap, wanted = Gap(fast, slow, UNKNOWN, False), max(len(fast), FEWEST_ROUNDS)
    if len(fast):
        gap = Gap(fast, slow, shift(np.log(slow / fast)), False)
    try:
        for error_rate in _LOOKS:
            added.fill(min(wanted - len(fast), _MOST_ADDED_ROUNDS))
            costs = np.append(fast, added[FAST]), np.append(slow, added[SLOW])
            found = shift(np.log(costs[1] / costs[0]), error_rate)
            found = Estimate(found.value, found.low - rounding, found.high + rounding)
            gap = Gap(*costs, found, found.low > 0 and found.value > limit)
            is_unlikely = found.value < max(limit, rounding) and wanted >= _ROUNDS_TO_GIVE_UP
            if gap.exists or found.high < limit or is_unlikely:
                break
            wanted *= 2
    except OutOfBudget:
        return replace(gap, ending="budget")
    except ArmFailed:
        return replace(gap, ending="failure")
    yes = np.array([True])
    stalls = find_stalls(gap.fast[None], gap.slow[None], yes, yes, margin)
    if not gap.exists and stalls.matter.item() and stalls.mean_overhead.item() > 0:
        return replace(gap, stall_factor=stalls.factor.item())
    return gap


def time_startup(oracle: Oracle) -> tuple[Estimate, tuple[float, float]]:
    """Return how much longer the slow side takes to run nothing, and both sides' times."""
    rounds = Rounds(oracle, [EMPTY_FAST, EMPTY_SLOW], "timing start-up")
    try:
        rounds.fill(FEWEST_ROUNDS)
    except ArmFailed:
        return UNKNOWN, (math.nan, math.nan)
    fast, slow = rounds[EMPTY_FAST], rounds[EMPTY_SLOW]
    return shift(slow - fast), (float(np.median(fast)), float(np.median(slow)))
