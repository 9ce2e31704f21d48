"""Estimates from paired rounds, with the signed-rank intervals that `compare` has."""

import math
from typing import NamedTuple

import numpy as np

from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.analysis.stats.intervals import paired_shift
from chpce_lab.analysis.stats.rank_tests import paired_trim


class Estimate(NamedTuple):
    """A value and its interval. What is not known is NaN."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


UNKNOWN, WHOLE = Estimate(), Estimate(1.0, 1.0, 1.0)


def shift(differences: Floats, error_rate: float = 0.05) -> Estimate:
    """Return the centre of the rounds' differences. `error_rate` is for both ends together."""
    found = paired_shift(differences[None, :], np.array([[error_rate]]))
    return Estimate(found.estimate.item(), found.low.item(), found.high.item())


def share(effects: Floats, gaps: Floats, error_rate: float = 0.05) -> Estimate:
    """Return an effect as a share of the gap, allowing for the noise in both.

    The interval holds each share s for which the signed-rank test does not reject that
    `effects - s * gaps` is centred on 0. An end is NaN where the gap itself may be 0.

    Examples
    --------
    >>> share(np.array([1.0, 2, 2, 2, 2, 3]), np.full(6, 4.0))
    Estimate(value=0.5, low=0.25, high=0.75)
    """
    first, second = np.triu_indices(len(gaps))
    sums = gaps[first] + gaps[second]
    positive = sums > 0
    if 2 * positive.sum() <= len(sums):
        return UNKNOWN
    ratios = np.sort((effects[first] + effects[second])[positive] / sums[positive])
    # A pair of rounds without a gap may count against either end.
    trim = paired_trim(len(gaps), error_rate) - int((~positive).sum())
    if trim < 0:
        return Estimate(float(np.median(ratios)))
    return Estimate(float(np.median(ratios)), float(ratios[trim]), float(ratios[-1 - trim]))
