"""Stalls: runs far slower than their side's others, which a rank method passes over."""

import math
import warnings
from typing import NamedTuple

import numpy as np

from chpce_lab.analysis.stats.arrays import Bools, Floats, Ints, count
from chpce_lab.analysis.stats.rounding import Rounding

# A stall is this many standard deviations slow. They are estimated from the median deviation.
_DEVIATIONS, _TAIL_DEVIATIONS, _PER_MEDIAN_DEVIATION = 3.5, 1.5, 1.4826


class Stalls(NamedTuple):
    """The stalls of each row.

    Attributes
    ----------
    of_baseline, of_values : ndarray
        How many runs stalled on each side.
    mean_overhead : ndarray
        The overhead of the mean time. A rate counts as the inverse of a time.
    factor : ndarray
        How many times as long a typical stall takes, on the side with the longer mean time.
    matter : ndarray
        Whether that side's stalls cost more than the margin, and explain most of a mean overhead
        that is past it.
    """

    of_baseline: Ints
    of_values: Ints
    mean_overhead: Floats
    factor: Floats
    matter: Bools


def find_stalls(
    baseline: Floats,
    values: Floats,
    paired: Bools,
    lower_is_better: Bools,
    margin: float,
    *,
    fits: Bools | bool = False,
    rounding: Rounding | None = None,
) -> Stalls:
    """Return the stalls in [rows, rep] of measurements. A paired row has whole rounds only.

    `fits` tells the rows whose interval is inside the margin. Their stalls matter whenever the
    mean is past it. With `rounding`, a run that only flips the last printed digit is no stall.

    Examples
    --------
    >>> steady, stalling = np.array([[1.0] * 8]), np.array([[1.0] * 7 + [9.0]])
    >>> found = find_stalls(steady, stalling, np.array([True]), np.array([True]), 0.03)
    >>> found.of_values.item(), found.mean_overhead.item(), found.matter.item()
    (1, 1.0, True)
    """
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # A row without values, or with a zero or negative centre, gets NaN and so has no stall.
        warnings.simplefilter("ignore", RuntimeWarning)
        times = np.stack([baseline, values])
        times = np.where(lower_is_better[:, None], times, 1 / times)
        logs = np.log(times)
        excess = logs - _median(logs)
        slack = (rounding.below + rounding.above)[:, None] if rounding else 0
        stalled = excess > _threshold(excess, margin) + slack
        # What slows both trials of a round hides smaller stalls, so their ratio is searched too.
        ratio = logs[1] - logs[0] - _median(logs[1] - logs[0])
        apart = paired[:, None] & (np.stack([-ratio, ratio]) > _threshold(ratio, margin) + slack)
        stalled |= apart & (excess > -excess[::-1])

        means = np.nanmean(times, axis=-1)
        overhead = _overhead(means, lower_is_better)
        slower = np.stack([overhead <= 0, overhead > 0])[..., None]
        # A tail can move the mean with no run standing out. Its slowest runs then count.
        smooth = fits & (np.abs(overhead) > margin) & ~(stalled & slower).any(axis=(0, 2))
        stalled |= smooth[:, None] & (excess > _threshold(excess, margin, _TAIL_DEVIATIONS) + slack)
        blamed = stalled & slower
        factor = np.exp(_median(np.hstack(list(np.where(blamed, excess, np.nan))))[:, 0])
        past_margin = blamed.any(axis=(0, 2)) & (np.abs(overhead) > margin)
        unstalled = np.nanmean(np.where(blamed, np.nan, times), axis=-1)
        cost, gap = np.log(means / unstalled).max(axis=0), np.abs(np.log(means[1] / means[0]))
        matter = past_margin & (fits | (cost >= np.maximum(math.log1p(margin), gap / 2)))
    of_baseline, of_values = stalled.sum(axis=-1)
    return Stalls(of_baseline, of_values, overhead, factor, matter)


def more_stalls_p(stalls: int, runs: int, baseline_stalls: int, baseline_runs: int) -> float:
    """Return the chance of so many of all stalls on one side, if both sides stall alike.

    This is Fisher's exact test, one-sided.

    Examples
    --------
    >>> round(more_stalls_p(6, 40, 0, 40), 3)
    0.013
    """
    total = stalls + baseline_stalls
    ways = sum(
        math.comb(runs, k) * math.comb(baseline_runs, total - k) for k in range(stalls, total + 1)
    )
    return ways / math.comb(runs + baseline_runs, total)


def _overhead(mean_times: Floats, lower_is_better: Bools) -> Floats:
    baseline, values = mean_times[0], mean_times[1]
    return np.asarray(np.where(lower_is_better, values / baseline - 1, 1 - baseline / values))


def _threshold(deviations: Floats, margin: float, multiple: float = _DEVIATIONS) -> Floats:
    spread = _PER_MEDIAN_DEVIATION * _median(np.abs(deviations))
    return np.asarray(np.maximum(multiple * spread, math.log1p(margin)))


def _median(values: Floats) -> Floats:
    """Like `np.nanmedian` with `keepdims`, which is several times slower."""
    ordered, last = np.sort(values, axis=-1), np.maximum(count(values)[..., None] - 1, 0)
    lower, upper = (np.take_along_axis(ordered, at, -1) for at in (last // 2, (last + 1) // 2))
    return np.asarray((lower + upper) / 2)
