"""Paired intervals that allow for a stopping rule, and the rounds that would decide a row."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from chpce_lab.analysis.stats.arrays import Floats, Ints, count
from chpce_lab.analysis.stats.intervals import Shift, paired_shift
from chpce_lab.analysis.stats.large_differences import large_difference_p
from chpce_lab.analysis.stats.replicates import (
    one_per_replicate,
    replicate_of_each_round,
    shares_boots,
)
from chpce_lab.analysis.stats.rounding import Rounding
from chpce_lab.analysis.stats.rules import (
    MIN_ROUNDS,
    VERSION,
    StoppingRule,
    narrowest_analysis,
    rate_of_range,
)

# At the rounds where the interval is expected to just fit, half of all rows are decided. With this
# many standard errors to spare, four in five are.
_SPARE = 0.81


def sequential_shift(
    differences: Floats, boots: Sequence[Ints], rules: Sequence[StoppingRule], budgets: Floats
) -> tuple[Shift, Ints]:
    """Return intervals that allow for each row's stopping rule, and each row's replicate count.

    Parameters
    ----------
    differences : ndarray
        Log ratios, as [rows, rounds].
    boots : sequence of ndarray
        For each side, the boot of each trial, as [rows, rounds].
    rules : sequence of StoppingRule
        One for each row.
    budgets : ndarray
        The error rate of each interval, as [rows, levels]. The first level is reported. The others
        confirm, and fall back on `large_difference_p` where the rank test has too few rounds.
    """
    shift, replicates = _latest_shift(differences, boots, rules, budgets)
    rounds = count(differences)
    best = np.array(list(map(narrowest_analysis, rules, rounds.tolist())), dtype=np.int64)
    if len(rows := np.flatnonzero(best < rounds)):
        # The intervals of all analyses hold together, so what an earlier one ruled out stays out.
        position = np.cumsum(~np.isnan(differences[rows]), axis=1)
        earlier, _ = _latest_shift(
            np.where(position <= best[rows, None], differences[rows], np.nan),
            [side[rows] for side in boots],
            [rules[row] for row in rows.tolist()],
            budgets[rows],
        )
        estimate = shift.estimate[rows, None]
        agrees = (earlier.low <= estimate) & (estimate <= earlier.high)
        shift.low[rows] = np.fmax(shift.low[rows], np.where(agrees, earlier.low, np.nan))
        shift.high[rows] = np.fmin(shift.high[rows], np.where(agrees, earlier.high, np.nan))
    return shift, replicates


def shrinkage_needed(
    overhead: Floats, low: Floats, high: Floats, margin: float, rounding: Rounding
) -> Floats:
    """Return by what factor each interval must shrink to exclude zero or fit the margin.

    The part that is due to rounding never shrinks. If it leaves no room, the factor is infinite.
    """
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        room = np.maximum(np.abs(overhead), margin - np.abs(overhead))
        lasting = np.expm1((rounding.below + rounding.above) / 2)
        shrinkage = np.maximum((high - low) / 2 - lasting, 0) / (room - lasting)
        return np.where((lasting < room) | np.isnan(low), shrinkage, np.inf)


def rounds_to_decide(rule: StoppingRule, rounds: int, shrinkage: float) -> float:
    """Estimate the total rounds at which a row that goes on is decided, or NaN if none would do."""
    if not shrinkage < 1e100:
        return math.nan
    best = narrowest_analysis(rule, rounds)
    critical = rule.critical_value(best)
    scale = best * (shrinkage / critical) ** 2
    needed = max(math.ceil(scale * (critical + _SPARE) ** 2), rounds + 1)
    while rule.max_rounds:
        critical = rule.continued(rounds, needed, needed).critical_value(needed)
        if needed >= scale * (critical + _SPARE) ** 2:
            break
        needed = math.ceil(1.05 * needed)
    return float(needed)


@cache
def rounds_to_confirm_from(rule: StoppingRule, rounds: int, rate: float) -> int:
    """Return the fewest rounds in all with which the rank test reaches `rate`, if a row goes on."""
    needed = max(rounds + 1, MIN_ROUNDS)
    while True:
        if rule.max_rounds and rounds < MIN_ROUNDS:
            final = StoppingRule(needed, needed, VERSION)
        else:
            final = rule.continued(rounds, needed, needed) if rule.max_rounds else rule
        if final.rate(needed, rate, confirming=True) >= rate_of_range(needed):
            return needed
        needed += 1


def _latest_shift(
    differences: Floats, boots: Sequence[Ints], rules: Sequence[StoppingRule], budgets: Floats
) -> tuple[Shift, Ints]:
    differences = differences.copy()
    rates = np.empty_like(budgets)
    rounds = count(differences).tolist()
    shared = np.any([shares_boots(side) for side in boots], axis=0)
    for row, (rule, levels) in enumerate(zip(rules, budgets.tolist(), strict=True)):
        sizes: tuple[int, ...] = ()
        if shared[row]:
            labels = replicate_of_each_round(*(side[row] for side in boots))
            in_order = labels[~np.isnan(differences[row])].tolist()
            analyses = (*rule.first_analyses(rounds[row]), rounds[row])
            sizes = tuple(len(set(in_order[:n])) for n in analyses)
            differences[row] = one_per_replicate(differences[row], labels)
        rates[row] = _rates(rule, rounds[row], tuple(levels), sizes)
    shift = paired_shift(differences, rates)
    replicates = count(differences)
    large = np.isnan(shift.low) & (large_difference_p(differences)[:, None] <= rates)
    large[:, 0] = large[replicates < MIN_ROUNDS] = False
    for bound, end in ((shift.low, np.fmin), (shift.high, np.fmax)):
        np.copyto(bound, end.reduce(differences, axis=1, initial=np.nan)[:, None], where=large)
    return shift, replicates


@cache
def _rates(
    rule: StoppingRule, rounds: int, budgets: tuple[float, ...], sizes: tuple[int, ...]
) -> list[float]:
    return [rule.rate(rounds, budget, level > 0, sizes) for level, budget in enumerate(budgets)]
