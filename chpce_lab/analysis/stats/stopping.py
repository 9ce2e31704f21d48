"""Early stopping: when to look, and how the looks share the 5% chance of being wrong.

The run loop and `compare` take their intervals from the same function here, so a comparison that
stopped as decided is reported as decided.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from chpce_lab.analysis.stats.arrays import Floats, Ints, count
from chpce_lab.analysis.stats.intervals import Shift, paired_shift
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

ERROR_RATE = 0.05
# The part of ERROR_RATE that confirms headline rows, in a table that also has other rows.
HEADLINE_SHARE = 0.8
# Five rounds all fall on one side of the truth 6.25% of the time.
MIN_ROUNDS = 6
# Every look costs some of the error rate, and one close to another tells little that is new.
_LOOK_SPACING = 1.3
_MOST_FOR_ONE_LOOK = 0.8


@cache
def interim_analyses(min_rounds: int, max_rounds: int) -> tuple[int, ...]:
    """Return the round counts at which to ask whether a comparison is settled.

    >>> interim_analyses(6, 40), interim_analyses(20, 20)
    ((6, 10, 20, 40), (20,))
    """
    first = max(min_rounds, MIN_ROUNDS)
    if first >= max_rounds:
        return (max_rounds,)
    ladder = (10 * 2**step for step in range(int(max_rounds).bit_length()))
    between = (n for n in ladder if first * _LOOK_SPACING <= n <= max_rounds / _LOOK_SPACING)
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
    """Return whether every row's interval lies wholly inside or wholly beyond the margin.

    `baseline` and `values` are [rounds, rows], paired and in time order. `instances` has each
    round's id, or the ids of its two sides; rounds that share a non-empty one are one replicate.
    A row with no value on either side is ignored.

    Pass `table_rows`, the number of headline rows in the whole study. A difference then runs on
    until it is also confirmed; otherwise a large one stops at 6 rounds, which confirm nothing.
    """
    base, other = (np.asarray(side, dtype=np.float64).T for side in (baseline, values))
    measured = (count(base) + count(other)) > 0
    if not measured.any() or has_negatives(base, other).any():
        return False
    budgets = [ERROR_RATE]
    if table_rows and rounds_to_confirm(table_rows, min_rounds, max_rounds) <= max_rounds:
        # The table may or may not have other rows. A larger budget can leave a look less, when
        # it lets an earlier look take a share, so both must confirm.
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
def error_rate(sizes: tuple[int, ...], planned_looks: int, budget: float) -> float:
    """Return the error rate of the latest look, given the replicates at each look so far.

    A look takes the attainable rate nearest to an even share of what is left, and the last
    takes the rest, so the rates of all looks never add up to more than the budget.

    >>> [round(error_rate((6, 10, 20)[:k], 3, 0.05), 5) for k in (1, 2, 3)]
    [0.03125, 0.00977, 0.00898]
    """
    left = budget
    for taken, size in enumerate(sizes[:-1]):
        left -= _share(size, left, planned_looks - taken)
    rate = _share(sizes[-1], left, planned_looks - len(sizes) + 1)
    # The range of all values holds every earlier interval, so after one it costs nothing.
    return max(rate, 2.0 ** (1 - sizes[-1])) if left < budget else rate


def sequential_shift(
    differences: Floats, boots: Sequence[Ints], rules: Ints, budgets: Floats
) -> tuple[Shift, Ints]:
    """Return intervals that honour each row's stopping rule, and each row's replicate count.

    `rules` is [rows, (min_rounds, max_rounds)], `budgets` is [rows, levels], and `boots` has
    one array like `differences` for each side. A row cut short counts as at its next look.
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


def _share(size: int, left: float, looks_left: int) -> float:
    even = left / looks_left
    if looks_left == 1 or size > EXACT_ROUNDS:
        return even
    rates = signed_rank_error_rates(size)
    rates = rates[rates <= left * _MOST_FOR_ONE_LOOK]
    return float(rates[np.abs(rates - even).argmin()]) if len(rates) else 0.0


def _headline_budget(rows: int) -> float:
    return ERROR_RATE * HEADLINE_SHARE / max(rows, 1)
