"""Tests for drift and for two modes in a series of measurements.

Both take logarithms as [rows, rep], in time order. They return the size of the pattern in each row
as a fraction, or 0 where it is not significant at `error_rate`.
"""

from statistics import NormalDist

import numpy as np

from chpce_lab.analysis.stats.arrays import Floats, count, packed

_MIN_VALUES = 8
# The trend test compares every pair of values, so a longer series is sampled evenly.
_MAX_FOR_TREND = 200
# A smaller group is a few outliers, not a mode.
_SMALLEST_MODE = 0.2
_MIN_IN_MODE = 3


def drift(series: Floats, error_rate: float) -> Floats:
    """Return the change from the first third to the last, where Mann-Kendall finds a trend.

    References
    ----------
    Mann, H. B. (1945). Nonparametric tests against trend. Econometrica 13(3), 245-259.
    """
    found = np.zeros(len(series))
    threshold = -NormalDist().inv_cdf(error_rate / 2)
    for rows, values in _by_length(series):
        values = values[:, :: -(-values.shape[1] // _MAX_FOR_TREND)]
        n = values.shape[1]
        rises = sum(np.sign(values[:, lag:] - values[:, :-lag]).sum(axis=1) for lag in range(1, n))
        trending = np.abs(rises) > threshold * np.sqrt(n * (n - 1) * (2 * n + 5) / 18)
        change = np.median(values[:, -(n // 3) :], axis=1) - np.median(values[:, : n // 3], axis=1)
        found[rows] = np.where(trending, _as_fraction(change), 0)
    return found


def mode_gap(series: Floats, error_rate: float) -> Floats:
    """Return the width of an empty gap that splits the values into two sizeable groups."""
    found = np.zeros(len(series))
    for rows, values in _by_length(series):
        n = values.shape[1]
        steps = np.diff(np.sort(values, axis=1), axis=1)
        smallest = max(_MIN_IN_MODE, int(np.ceil(_SMALLEST_MODE * n)))
        candidates = steps[:, smallest - 1 : n - smallest]
        gap, span = candidates.max(axis=1), steps.sum(axis=1)
        # The null hypothesis is a uniform distribution, the unimodal one that is closest to having
        # two modes. Equal values count once, so that the steps of a coarse timer are no modes.
        free_values = np.maximum((steps > 0).sum(axis=1) - 1, 0)
        rest = 1 - np.divide(gap, span, out=np.zeros_like(gap), where=span > 0)
        chance = candidates.shape[1] * rest**free_values
        found[rows] = np.where(chance < error_rate, _as_fraction(gap), 0)
    return found


def _by_length(series: Floats) -> list[tuple[list[int], Floats]]:
    series, sizes = packed(series), count(series)
    return [
        (np.flatnonzero(sizes == n).tolist(), series[sizes == n, :n])
        for n in np.unique(sizes[sizes >= _MIN_VALUES])
    ]


def _as_fraction(log_change: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(np.expm1(np.abs(log_change)))
