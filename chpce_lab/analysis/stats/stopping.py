"""Early stopping: when the interim analyses are, and how they share the 5% error rate.

The run loop and `compare` both take their intervals from `sequential_shift`. A comparison that
stopped because it was decided is therefore also reported as decided.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from chpce_lab.analysis.stats.arrays import Floats, Ints, count
from chpce_lab.analysis.stats.intervals import Shift, paired_shift
from chpce_lab.analysis.stats.multiplicity import ERROR_RATE, HEADLINE_SHARE
from chpce_lab.analysis.stats.overhead import as_overhead, beyond, has_negatives, inside, logarithms
from chpce_lab.analysis.stats.rank_tests import (
    EXACT_ROUNDS,
    NO_INTERVAL,
    paired_trim,
    signed_rank_error_rates,
)
from chpce_lab.analysis.stats.replicates import (
    NO_ID,
    one_per_replicate,
    replicate_of_each_round,
    shares_boots,
)

# Five rounds all fall on one side of the true value 6.25% of the time, so give no 95% interval.
MIN_ROUNDS = 6
# Each analysis spends some of the error rate, so the next needs this many times the rounds.
_MIN_SPACING = 1.3
# An interim analysis spends at most this share of what is left.
_MAX_SPENT_AT_ONCE = 0.8


@cache
def interim_analyses(min_rounds: int, max_rounds: int) -> tuple[int, ...]:
    """Return the numbers of rounds after which a comparison is analysed. The last is the final one.

    Examples
    --------
    >>> interim_analyses(6, 40), interim_analyses(20, 20)
    ((6, 10, 20, 40), (20,))
    """
    first = max(min_rounds, MIN_ROUNDS)
    if first >= max_rounds:
        return (max_rounds,)
    doublings = (10 * 2**step for step in range(int(max_rounds).bit_length()))
    between = (n for n in doublings if first * _MIN_SPACING <= n <= max_rounds / _MIN_SPACING)
    return (first, *between, max_rounds)


def settled(
    baseline: ArrayLike,
    values: ArrayLike,
    *,
    lower_is_better: ArrayLike,
    margin: float,
    min_rounds: int,
    max_rounds: int,
    instances: Sequence[str] | Sequence[tuple[str, str]] | None = None,
    table_rows: int | None = None,
) -> bool:
    """Return whether a comparison can stop: every interval is inside the margin or beyond it.

    Parameters
    ----------
    baseline, values : array_like
        [rounds, rows], paired and in time order. A row with no value on either side is ignored.
    lower_is_better : array_like of bool
        One for each row.
    margin : float
        The overhead that does not matter.
    min_rounds, max_rounds : int
        The study's `repeats`.
    instances : sequence, optional
        Each round's instance id, or a pair of ids for its two sides. Rounds that share a non-empty
        id are one replicate.
    table_rows : int, optional
        The number of headline rows in the whole study. With it, a difference must also be
        confirmed. Without it, a large difference stops at 6 rounds, too few to confirm it.

    Returns
    -------
    bool
    """
    base, other = (np.asarray(side, dtype=np.float64).T for side in (baseline, values))
    measured = (count(base) + count(other)) > 0
    if not measured.any() or has_negatives(base, other).any():
        return False
    budgets = [ERROR_RATE]
    if table_rows and rounds_to_confirm(table_rows, min_rounds, max_rounds) <= max_rounds:
        # The budget depends on whether the table has rows other than headline rows. Both budgets
        # are checked, because the larger may be spent sooner and leave less for this analysis.
        budgets += [_headline_budget(table_rows), ERROR_RATE / table_rows]
    ids = np.asarray([""] * base.shape[1] if instances is None else instances, dtype=str)
    boots = np.where(ids == "", NO_ID, np.unique(ids, return_inverse=True)[1].reshape(ids.shape))
    log_ratio, _ = sequential_shift(
        logarithms(other) - logarithms(base),
        [np.broadcast_to(side, base.shape) for side in np.atleast_2d(boots.T)],
        np.tile((min_rounds, max_rounds), (len(base), 1)),
        np.tile(budgets, (len(base), 1)),
    )
    _, low, high = as_overhead(log_ratio, np.asarray(lower_is_better, dtype=np.bool_))
    differs = beyond(low[:, 0], high[:, 0], margin) & beyond(low, high, 0).all(axis=1)
    return bool((inside(low[:, 0], high[:, 0], margin) | differs)[measured].all())


def rounds_to_confirm(rows: int, min_rounds: int, max_rounds: int) -> int:
    """Return the fewest rounds that can confirm a difference among this many headline rows.

    A result above `max_rounds` means that the study can confirm nothing.

    >>> rounds_to_confirm(12, 10, 10), rounds_to_confirm(12, 6, 40), rounds_to_confirm(200, 6, 10)
    (10, 10, 14)
    """
    budget = _headline_budget(rows)
    schedule = interim_analyses(min_rounds, max_rounds)
    for taken, rounds in enumerate(schedule[:-1], start=1):
        if paired_trim(rounds, error_rate(schedule[:taken], len(schedule), budget)) != NO_INTERVAL:
            return rounds
    fewest = math.ceil(math.log2(2 / budget))
    return fewest if len(schedule) == 1 else max(fewest, max_rounds)


@cache
def error_rate(sizes: tuple[int, ...], planned: int, budget: float) -> float:
    """Return the error rate that the latest analysis may spend.

    Rank tests attain only certain rates. Each interim analysis takes the one nearest to an even
    share of the remaining budget, and the final analysis takes the rest.

    Parameters
    ----------
    sizes : tuple of int
        The number of replicates at each analysis so far.
    planned : int
        The number of analyses in all.
    budget : float
        The error rate that they share.

    Notes
    -----
    This is alpha spending with the rates simply added. That is more cautious than the boundaries
    of Lan and DeMets, which use the correlation between analyses.

    References
    ----------
    Lan, K. K. G. and DeMets, D. L. (1983). Discrete sequential boundaries for clinical trials.
    Biometrika 70(3), 659-663.

    Examples
    --------
    >>> [round(error_rate((6, 10, 20)[:k], 3, 0.05), 5) for k in (1, 2, 3)]
    [0.03125, 0.00977, 0.00898]
    """
    left = budget
    for taken, size in enumerate(sizes[:-1]):
        left -= _rate_to_spend(size, left, planned - taken)
    rate = _rate_to_spend(sizes[-1], left, planned - len(sizes) + 1)
    # The interval from the smallest to the largest value contains every earlier interval. Once
    # an earlier analysis has spent something, that interval adds no error and is always allowed.
    return max(rate, 2.0 ** (1 - sizes[-1])) if left < budget else rate


def sequential_shift(
    differences: Floats, boots: Sequence[Ints], rules: Ints, budgets: Floats
) -> tuple[Shift, Ints]:
    """Return intervals that allow for each row's stopping rule, and each row's replicate count.

    A row that ended between two analyses gets the error rate of the later one.

    Parameters
    ----------
    differences : ndarray
        Log ratios, as [rows, rounds].
    boots : sequence of ndarray
        For each side, the boot of each trial, as [rows, rounds].
    rules : ndarray
        Each row's `min_rounds` and `max_rounds`, as [rows, 2].
    budgets : ndarray
        The error rate of each interval, as [rows, levels].
    """
    differences = differences.copy()
    rates = np.empty_like(budgets)
    rounds = count(differences).tolist()
    shared = np.any([shares_boots(side) for side in boots], axis=0)
    for row, (rule, levels) in enumerate(zip(rules.tolist(), budgets.tolist(), strict=True)):
        schedule = interim_analyses(*rule)
        sizes = (*(n for n in schedule[:-1] if n < rounds[row]), rounds[row])
        if shared[row]:
            labels = replicate_of_each_round(*(side[row] for side in boots))
            in_order = labels[~np.isnan(differences[row])].tolist()
            sizes = tuple(len(set(in_order[:n])) for n in sizes)
            differences[row] = one_per_replicate(differences[row], labels)
        rates[row] = [error_rate(sizes, len(schedule), budget) for budget in levels]
    return paired_shift(differences, rates), count(differences)


def _rate_to_spend(size: int, left: float, analyses_left: int) -> float:
    even = left / analyses_left
    if analyses_left == 1 or size > EXACT_ROUNDS:
        return even
    rates = signed_rank_error_rates(size)
    rates = rates[rates <= left * _MAX_SPENT_AT_ONCE]
    return float(rates[np.abs(rates - even).argmin()]) if len(rates) else 0.0


def _headline_budget(rows: int) -> float:
    return ERROR_RATE * HEADLINE_SHARE / max(rows, 1)
