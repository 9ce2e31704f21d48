"""Hodges-Lehmann estimates with distribution-free intervals, for many rows at once.

Values are [rows, repetitions], and NaN is a missing value. `error_rates` is [rows, levels], so
that one sort of a row's pairwise values gives its intervals at several confidence levels.

References
----------
Hodges, J. L. and Lehmann, E. L. (1963). Estimates of location based on rank tests. Annals of
Mathematical Statistics 34(2), 598-611.
"""

import math
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from chpce_lab.analysis.stats.arrays import Floats, Ints, count, packed
from chpce_lab.analysis.stats.rank_tests import paired_trim, unpaired_trim

# The number of pairs grows with the square of a row's length, so longer rows are thinned evenly.
MAX_VALUES = 2000
_PAIRS_AT_ONCE = 4_000_000


class Shift(NamedTuple):
    """An estimate [rows] and its intervals [rows, levels]. NaN where there are too few values."""

    estimate: Floats
    low: Floats
    high: Floats


def paired_shift(differences: Floats, error_rates: Floats) -> Shift:
    """Return the median of each row's pairwise averages, with signed-rank intervals.

    Examples
    --------
    >>> shift = paired_shift(np.array([[1.0, 2.0, 3.0, 4.0, 5.0, 60.0]]), np.array([[0.05]]))
    >>> shift.estimate.item(), shift.low.item(), shift.high.item()
    (3.5, 1.0, 60.0)
    """
    shift = _all_nan(error_rates)
    differences = _thinned(differences)
    sizes = count(differences)
    for n in np.unique(sizes[sizes > 0]).tolist():
        for rows in _batches(np.flatnonzero(sizes == n), n * (n + 1) // 2):
            halves = differences[rows, :n] / 2
            averages = np.hstack([halves[:, first, None] + halves[:, first:] for first in range(n)])
            trims = [[paired_trim(n, rate) for rate in row] for row in error_rates[rows].tolist()]
            _fill_rows(shift, rows, averages, np.array(trims))
    return shift


def unpaired_shift(baseline: Floats, values: Floats, error_rates: Floats) -> Shift:
    """Return the median of each row's differences from its baseline, with rank-sum intervals."""
    shift = _all_nan(error_rates)
    baseline, values = _thinned(baseline), _thinned(values)
    sizes = np.column_stack([count(baseline), count(values)])
    for n, m in np.unique(sizes[sizes.all(axis=1)], axis=0).tolist():
        for rows in _batches(np.flatnonzero((sizes == (n, m)).all(axis=1)), n * m):
            pairwise = values[rows, :m, None] - baseline[rows, None, :n]
            rates = error_rates[rows].tolist()
            trims = [[unpaired_trim(n, m, rate) for rate in row] for row in rates]
            _fill_rows(shift, rows, pairwise.reshape(len(rows), -1), np.array(trims))
    return shift


def median_interval(values: Floats, error_rate: float) -> tuple[Floats, Floats]:
    """Return the ends of the sign test's interval for each row's median, or NaN for too few values.

    Examples
    --------
    >>> [end.item() for end in median_interval(np.arange(1.0, 21.0)[None], 0.05)]
    [6.0, 15.0]
    """
    ordered, sizes = np.sort(values, axis=1), count(values)
    low, high = np.full((2, len(values)), np.nan)
    for n in np.unique(sizes).tolist():
        tails = accumulate(math.comb(n, k) / 2**n for k in range(n // 2))
        if (trim := sum(2 * tail <= error_rate for tail in tails) - 1) >= 0:
            rows = sizes == n
            low[rows], high[rows] = ordered[rows, trim], ordered[rows, n - 1 - trim]
    return low, high


def _thinned(values: Floats) -> Floats:
    values = packed(values)
    sizes = count(values)
    for row in np.flatnonzero(sizes > MAX_VALUES):
        kept = np.linspace(0, sizes[row] - 1, MAX_VALUES).astype(int)
        values[row, :MAX_VALUES] = values[row, kept]
    return values[:, :MAX_VALUES]


def _all_nan(error_rates: Floats) -> Shift:
    shape = error_rates.shape
    return Shift(np.full(shape[0], np.nan), np.full(shape, np.nan), np.full(shape, np.nan))


def _batches(rows: Ints, pairs_per_row: int) -> Iterator[Ints]:
    step = max(_PAIRS_AT_ONCE // pairs_per_row, 1)
    return (rows[start : start + step] for start in range(0, len(rows), step))


def _fill_rows(shift: Shift, rows: Ints, pairwise: Floats, trims: Ints) -> None:
    pairwise.sort(axis=1)
    last = pairwise.shape[1] - 1
    shift.estimate[rows] = (pairwise[:, last // 2] + pairwise[:, (last + 1) // 2]) / 2
    for bound, position in ((shift.low, trims), (shift.high, last - trims)):
        found = np.take_along_axis(pairwise, position.clip(0, last), axis=1)
        bound[rows] = np.where(trims < 0, np.nan, found)
