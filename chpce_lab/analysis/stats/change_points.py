"""Steps in a series of measurements: PELT proposes them, and a t test confirms each.

References
----------
Killick, R., Fearnhead, P. and Eckley, I. A. (2012). Optimal detection of changepoints with a
linear computational cost. Journal of the American Statistical Association 107(500), 1590-1598.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from chpce_lab.analysis.stats.arrays import Floats, Ints

# PELT proposes a step from this many standard errors on.
_PROPOSED_FROM = 3.0
# The standard deviation of normal values, over the median distance between neighbours.
_PER_MEDIAN_JUMP = 1.048
_SMALLEST_ERROR = 1e-7
# A drifting series starts from the scatter of single runs, which counts as so many measurements.
_PRIOR_WEIGHT = 3
# In a drifting series, so many neighbours count as one measurement.
_SHARING_NOISE = 3


@dataclass(frozen=True)
class Series:
    """Measurements of one quantity, in order.

    Attributes
    ----------
    values, errors, rounds : ndarray
        Each measurement's logarithm, the standard error of that, and its independent rounds.
    error_rate : float
        The chance of any false step in the series.
    drifts : bool
        Whether neighbours share their noise, as a machine's own speed does for days. Averaging
        them then gains little, and a step must stand out from their whole scatter.
    smallest : float
        No smaller step is confirmed.
    """

    values: Floats
    errors: Floats
    rounds: Ints
    error_rate: float
    drifts: bool = False
    smallest: float = 0.0


@dataclass(frozen=True)
class Levels:
    """A series cut into stretches without a step.

    Attributes
    ----------
    edges : ndarray
        Where each stretch starts, and last the length of the series.
    means, variances : ndarray
        Each stretch's level, and the variance of that.
    critical : float
        How many standard errors apart two levels must be.
    """

    edges: Ints
    means: Floats
    variances: Floats
    critical: float

    def least_difference(self, first: int | slice, second: int | slice) -> Floats:
        """Return the smallest difference between two levels that is confirmed."""
        return np.asarray(self.critical * np.sqrt(self.variances[first] + self.variances[second]))


def find_levels(series: Series) -> Levels:
    """Return the stretches between a series' confirmed steps.

    Examples
    --------
    >>> values = np.array([0.0, 0.01, -0.01, 0.0, 0.2, 0.21])
    >>> find_levels(Series(values, np.full(6, 0.01), np.full(6, 10), 0.05)).edges.tolist()
    [0, 4, 6]
    """
    edges = _proposed(series)
    while True:
        levels = _levels(series, edges)
        needed = levels.least_difference(slice(None, -1), slice(1, None))
        strength = np.abs(np.diff(levels.means)) / np.maximum(needed, series.smallest)
        if (strength > 1).all():
            return levels
        edges = np.delete(edges, 1 + strength.argmin())


def _proposed(series: Series) -> Ints:
    from ruptures import KernelCPD

    values, count = series.values, len(series.values)
    if count < 4:
        return np.arange(count + 1)
    jump = _PER_MEDIAN_JUMP * np.median(np.abs(np.diff(values)))
    noise = max(np.median(series.errors), jump if count > 8 else 0, _SMALLEST_ERROR)
    search = KernelCPD(kernel="linear", min_size=1).fit((values - values.mean()) / noise)
    return np.array([0, *search.predict(pen=_PROPOSED_FROM**2)], dtype=np.int64)


def _levels(series: Series, edges: Ints) -> Levels:
    from scipy.special import stdtrit

    values, sizes, count = series.values, np.diff(edges), len(series.values)
    own = np.maximum(series.errors, _SMALLEST_ERROR) ** 2
    within, within_freedom = own.mean(), float((series.rounds - 1).sum())
    freedom = count - len(sizes)
    squares = sum(values[a:b].var() * (b - a) for a, b in pairwise(edges.tolist()))
    of_one_round = (own * series.rounds).mean()
    if series.drifts:
        variance = max((_PRIOR_WEIGHT * of_one_round + squares) / (_PRIOR_WEIGHT + freedom), within)
        degrees = float(series.rounds.mean() - 1 + freedom)
    else:
        # What the measurements scatter beyond their own errors, with Satterthwaite's degrees.
        between = max(squares / freedom - within, 0) if freedom else 0
        variance = within + between
        degrees = variance**2 / (within**2 / within_freedom + between**2 / max(freedom, 1))
    # A measurement stops early when its rounds agree by chance, so its own error may be too small.
    weights = 1 / (np.maximum(own, of_one_round / series.rounds) + variance - within)
    totals = np.add.reduceat(weights, edges[:-1])
    means = np.add.reduceat(weights * values, edges[:-1]) / totals
    independent = np.maximum(sizes / _SHARING_NOISE, 2)
    variances = np.maximum(1 / totals, variance / independent if series.drifts else 0)
    # Bonferroni's correction for both directions, and for every place where a step could be.
    critical = -stdtrit(degrees, series.error_rate / (2 * max(count - 1, 1)))
    return Levels(edges, means, variances, float(critical))
