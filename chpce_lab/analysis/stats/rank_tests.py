"""The null distributions of the signed-rank and rank-sum tests, for confidence intervals.

An interval is found by sorting all pairwise values and trimming k of them at each end. This module
finds k for a given error rate. SciPy has these tests' p-values, but not their quantiles.

References
----------
Bauer, D. F. (1972). Constructing confidence sets using rank statistics. Journal of the American
Statistical Association 67(339), 687-690.
"""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from chpce_lab.analysis.stats.arrays import Floats

NO_INTERVAL = -1
# Beyond these sizes the normal approximation is used. Its intervals err on the wide side.
EXACT_ROUNDS = 200
EXACT_PAIRS = 2500
# Fewer values do not show a side's spread, however many the other side has.
MIN_UNPAIRED = 3


@cache
def signed_rank_error_rates(n: int) -> Floats:
    """Return the signed-rank interval's error rate for n values, for each number k trimmed.

    The interval trims Walsh averages, which are the means of all pairs of values.

    References
    ----------
    Wilcoxon, F. (1945). Individual comparisons by ranking methods. Biometrics Bulletin 1(6), 80-83.

    Examples
    --------
    >>> signed_rank_error_rates(6)[:2].tolist()
    [0.03125, 0.0625]
    """
    chance = np.zeros(n * (n + 1) // 2 + 1)
    chance[0] = 1.0
    for rank in range(1, n + 1):
        chance[rank:] += chance[:-rank].copy()
        chance /= 2
    return 2 * np.cumsum(chance)


@cache
def rank_sum_error_rates(n: int, m: int) -> Floats:
    """Return the rank-sum interval's error rate for n and m values, for each number k trimmed.

    References
    ----------
    Mann, H. B. and Whitney, D. R. (1947). On a test of whether one of two random variables is
    stochastically larger than the other. Annals of Mathematical Statistics 18(1), 50-60.
    """
    n, m = sorted((n, m))
    # The Gaussian binomial coefficient, in Python's integers because floats lose its digits.
    ways = np.zeros(n * m + 1, dtype=object)
    ways[0] = 1
    for i in range(1, n + 1):
        ways[m + i :] -= ways[: -(m + i)].copy()
        for start in range(i):
            ways[start::i] = np.cumsum(ways[start::i])
    return (2 * np.cumsum(ways) / math.comb(n + m, n)).astype(np.float64)


@cache
def paired_trim(n: int, error_rate: float) -> int:
    """Return how many Walsh averages to trim at each end, or NO_INTERVAL for too few rounds."""
    if n <= EXACT_ROUNDS:
        return _exact_trim(signed_rank_error_rates(n), error_rate)
    return _normal_trim(n * (n + 1) / 4, n * (n + 1) * (2 * n + 1) / 24, error_rate)


@cache
def unpaired_trim(n: int, m: int, error_rate: float) -> int:
    """Return how many differences to trim at each end, or NO_INTERVAL for too few values."""
    if min(n, m) < MIN_UNPAIRED:
        return NO_INTERVAL
    if n * m <= EXACT_PAIRS:
        return _exact_trim(rank_sum_error_rates(n, m), error_rate)
    return _normal_trim(n * m / 2, n * m * (n + m + 1) / 12, error_rate)


def _exact_trim(error_rates: Floats, allowed: float) -> int:
    return int(np.searchsorted(error_rates, allowed * (1 + 1e-12), side="right")) - 1


def _normal_trim(mean: float, variance: float, allowed: float) -> int:
    if allowed <= 0:
        return NO_INTERVAL
    trim = mean + NormalDist().inv_cdf(allowed / 2) * math.sqrt(variance) - 0.5
    return max(math.floor(trim), NO_INTERVAL)
