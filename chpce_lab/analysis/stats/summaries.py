"""A centre and a spread of repeated measurements, in the three forms that HPC papers use."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from chpce_lab.analysis.stats.arrays import Floats, Ints, count


class SummaryArrays(NamedTuple):
    """A summary of the last axis. `kept` and `dropped` are numbers of values."""

    center: Floats
    spread: Floats
    kept: Ints
    dropped: Ints


def summarize_array(values: ArrayLike, summary: str) -> SummaryArrays:
    """Return the named summary of the last axis, leaving out NaN."""
    with warnings.catch_warnings():
        # numpy warns of rows with too few values; NaN is the answer that is wanted for them.
        warnings.simplefilter("ignore", RuntimeWarning)
        return SUMMARIES[summary](np.asarray(values, dtype=np.float64))


def _median(values: Floats) -> SummaryArrays:
    center = np.nanmedian(values, axis=-1, keepdims=True)
    kept = count(values)
    deviation = np.nanmedian(np.abs(values - center), axis=-1)
    return SummaryArrays(center[..., 0], deviation, kept, np.zeros_like(kept))


def _median_without_outliers(values: Floats) -> SummaryArrays:
    first, third = np.nanquantile(values, [0.25, 0.75], axis=-1, keepdims=True)
    fence = 1.5 * (third - first)
    inliers = np.where((values >= first - fence) & (values <= third + fence), values, np.nan)
    deviation = np.nanstd(inliers, axis=-1, ddof=1)
    kept = count(inliers)
    return SummaryArrays(np.nanmedian(inliers, axis=-1), deviation, kept, count(values) - kept)


def _mean(values: Floats) -> SummaryArrays:
    from scipy.special import stdtrit

    kept = count(values)
    half_width = stdtrit(kept - 1, 0.975) * np.nanstd(values, axis=-1, ddof=1) / np.sqrt(kept)
    return SummaryArrays(np.nanmean(values, axis=-1), half_width, kept, np.zeros_like(kept))


SUMMARIES: dict[str, Callable[[Floats], SummaryArrays]] = {
    "median": _median,
    "iqr": _median_without_outliers,
    "mean": _mean,
}
