"""An interim analysis: whether a comparison can stop, and if not, how far it is from a verdict.

The run loop and `compare` both take their intervals from `sequential_shift`. A comparison that
stopped because it was decided is therefore also reported as decided.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from chpce_lab.analysis.stats.arrays import count
from chpce_lab.analysis.stats.multiplicity import ERROR_RATE, confirmation_rates
from chpce_lab.analysis.stats.overhead import as_overhead, beyond, has_negatives, inside, logarithms
from chpce_lab.analysis.stats.replicates import NO_ID
from chpce_lab.analysis.stats.rounding import allow_for_rounding, widened
from chpce_lab.analysis.stats.rules import (
    MIN_ROUNDS,
    VERSION,
    StoppingRule,
    error_rate,
    interim_analyses,
    rate_of_range,
)
from chpce_lab.analysis.stats.sequential import sequential_shift, shrinkage_needed
from chpce_lab.analysis.stats.stalls import find_stalls
from chpce_lab.readers.precision import lower_median

__all__ = [
    "MIN_ROUNDS",
    "Assessment",
    "assess",
    "error_rate",
    "interim_analyses",
    "rounds_to_confirm",
    "settled",
]
# A difference is confirmed at a later analysis, which has about this many times the rounds.
_LEAST_GROWTH = 1.5


class Assessment(NamedTuple):
    """The result of an interim analysis.

    Attributes
    ----------
    settled : bool
        Every row is equivalent, or wholly beyond the margin and confirmed.
    rounds_needed : float
        The rounds in all that give the nearest undecided or unconfirmed row an even chance of a
        verdict. Infinite if there is no such row.
    can_stop : bool
        Every row is settled, or repeats digits that are too few for a verdict.
    differs : bool
        Some row is wholly beyond the margin and confirmed.
    """

    settled: bool = False
    rounds_needed: float = math.inf
    can_stop: bool = False
    differs: bool = False


def assess(
    baseline: ArrayLike,
    values: ArrayLike,
    *,
    lower_is_better: ArrayLike,
    margin: float,
    rule: StoppingRule,
    instances: Sequence[str] | Sequence[tuple[str, str]] | None = None,
    confirmation_rate: float | None = None,
    steps: ArrayLike | None = None,
) -> Assessment:
    """Analyse the headline rows of one treatment.

    Parameters
    ----------
    baseline, values : array_like
        [rounds, rows], paired and in time order. A row with no value on either side is ignored.
    lower_is_better : array_like of bool
        One for each row.
    margin : float
        The overhead that does not matter.
    rule : StoppingRule
        The treatment's rule.
    instances : sequence, optional
        Each round's instance id, or a pair of ids for its two sides. Rounds that share a non-empty
        id are one replicate.
    confirmation_rate : float, optional
        The error rate at which a difference must also be confirmed.
    steps : array_like, optional
        [2, rounds, rows], the printed precision of `baseline` and of `values`. NaN where unknown.

    Returns
    -------
    Assessment
    """
    base, other = (np.asarray(side, dtype=np.float64).T for side in (baseline, values))
    measured = (count(base) + count(other)) > 0
    if not measured.any() or has_negatives(base, other).any():
        return Assessment()
    budgets = [ERROR_RATE, confirmation_rate] if confirmation_rate else [ERROR_RATE]
    ids = np.asarray([""] * base.shape[1] if instances is None else instances, dtype=str)
    boots = np.where(ids == "", NO_ID, np.unique(ids, return_inverse=True)[1].reshape(ids.shape))
    each = np.full((2, 1, len(base)), np.nan) if steps is None else np.asarray(steps, np.float64)
    base, other, rounding = allow_for_rounding(base, other, lower_median(each.transpose(2, 0, 1)))
    differences = logarithms(other) - logarithms(base)
    log_ratio, replicates = sequential_shift(
        differences,
        [np.broadcast_to(side, base.shape) for side in np.atleast_2d(boots.T)],
        [rule] * len(base),
        np.tile(budgets, (len(base), 1)),
    )
    lower = np.asarray(lower_is_better, dtype=np.bool_)
    overhead, lows, highs = as_overhead(widened(log_ratio, rounding), lower)
    low, high = lows[:, 0], highs[:, 0]
    base, other = (np.where(np.isnan(differences), np.nan, side) for side in (base, other))
    fits = inside(low, high, margin)
    stalls = find_stalls(base, other, measured, lower, margin, fits=fits, rounding=rounding)
    equivalent = fits & ~stalls.matter
    differs = beyond(low, high, margin) & beyond(lows, highs, 0).all(axis=1)
    differs &= ~(stalls.matter & (stalls.mean_overhead * overhead < 0))

    undecided = (replicates > 0) & ~fits & ~beyond(low, high, 0)
    to_shrink = shrinkage_needed(overhead, low, high, margin, rounding) ** 2
    growth = np.where(np.isnan(low), MIN_ROUNDS / np.maximum(replicates, 1), to_shrink)
    unconfirmed = ~fits & beyond(low, high, 0) & ~beyond(lows[:, -1], highs[:, -1], 0)
    to_confirm = shrinkage_needed(overhead, lows[:, -1], highs[:, -1], 0, rounding) ** 2
    growth = np.where(unconfirmed, np.fmax(to_confirm, _LEAST_GROWTH), growth)
    needed = np.fmin.reduce((count(differences) * growth)[undecided | unconfirmed], initial=np.inf)
    decided = (equivalent | differs)[measured]
    is_steady = log_ratio.low[:, 0] == log_ratio.high[:, 0]
    too_coarse = (is_steady & ~fits & ~beyond(low, high, 0))[measured]
    can_stop = bool((decided | too_coarse).all())
    return Assessment(bool(decided.all()), float(needed), can_stop, bool(differs[measured].any()))


def settled(
    baseline: ArrayLike,
    values: ArrayLike,
    *,
    min_rounds: int,
    max_rounds: int,
    table_rows: int | None = None,
    **options: Any,
) -> bool:
    """Return whether a new study with `table_rows` headline rows can stop. See `assess`."""
    rule = StoppingRule(min_rounds, max_rounds, VERSION)
    rate = confirmation_rates(table_rows, 0)[0] if table_rows else None
    return assess(baseline, values, rule=rule, confirmation_rate=rate, **options).settled


def rounds_to_confirm(rows: int, min_rounds: int, max_rounds: int) -> int:
    """Return the fewest rounds with which a new study's rank test can confirm a headline row.

    `rows` counts those, as `confirmation_rates` does. A result above `max_rounds` means that the
    study can confirm only large differences.

    >>> rounds_to_confirm(12, 10, 10), rounds_to_confirm(12, 6, 40), rounds_to_confirm(200, 6, 10)
    (10, 10, 14)
    """
    rule = StoppingRule(min_rounds, max_rounds, VERSION)
    budget = confirmation_rates(rows, 1)[0]
    for rounds in rule.analyses[:-1]:
        if rule.rate(rounds, budget, confirming=True) >= rate_of_range(rounds):
            return rounds
    if len(rule.analyses) == 1:
        return math.ceil(math.log2(2 / (budget * rule.share(0))))
    while rule.rate(rule.max_rounds, budget, confirming=True) < rate_of_range(rule.max_rounds):
        rule = rule._replace(max_rounds=rule.max_rounds + 1)
    return rule.max_rounds
