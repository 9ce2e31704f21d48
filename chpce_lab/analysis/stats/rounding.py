"""Widening an interval by what rounding can do to the ratio of two printed numbers.

More rounds do not average rounding out: a steady 1.99 prints as 1 every time. A value's *step* is
the worth of its last digit. It is 0 for an exact value, and NaN where it is unknown.
"""

from typing import NamedTuple

import numpy as np

from chpce_lab.analysis.stats.arrays import Bools, Floats, count
from chpce_lab.analysis.stats.intervals import Shift
from chpce_lab.readers.precision import NEGLIGIBLE_STEP, lower_median, step_of_float

# What is left of a bound that is exactly "no change", such as 2 against 1.999...
# The values may have been held in single precision.
_FLOAT_ERROR = 2e-7


class Rounding(NamedTuple):
    """How far the true log ratio of each row can lie below and above that of the printed values."""

    below: Floats
    above: Floats


def allow_for_rounding(
    baseline: Floats, values: Floats, steps: Floats
) -> tuple[Floats, Floats, Rounding]:
    """Return both sides with half a step for each printed 0, and their rounding.

    Parameters
    ----------
    baseline, values : ndarray
        [rows, rep].
    steps : ndarray
        [rows, 2], the step of each side.

    Examples
    --------
    A time printed as 2 against one printed as 1 is between 1 and 5 times as long.

    >>> *_, rounding = allow_for_rounding(np.ones((1, 6)), np.full((1, 6), 2.0), np.ones((1, 2)))
    >>> (2 * np.exp([-rounding.below, rounding.above])).round(6).ravel().tolist()
    [1.0, 5.0]
    """
    sides = baseline, values
    centres = np.column_stack([lower_median(side) for side in sides])
    steps = _with_inferred(steps, sides, centres)
    steps = np.where(steps > NEGLIGIBLE_STEP * centres, steps, 0)
    baseline, values = (
        np.where(side == 0, step[:, None] / 2, side)
        for side, step in zip(sides, steps.T, strict=True)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        used = np.where(centres == 0, steps / 2, centres)
        # A program rounds to the nearest step or cuts digits off, and does so on both sides.
        least = np.stack([np.maximum(centres - steps / 2, 0), centres])
        most = np.stack([centres + steps / 2, centres + steps])
        down, up = (np.where(steps > 0, np.log(r), 0) for r in (used / least, most / used))
    below, above = (down[..., 1] + up[..., 0]).max(axis=0), (up[..., 1] + down[..., 0]).max(axis=0)
    return baseline, values, Rounding(below, above)


def widened(log_ratio: Shift, rounding: Rounding) -> Shift:
    """Return intervals that hold whatever the digits were that were not printed."""
    ends = log_ratio.low - rounding.below[:, None], log_ratio.high + rounding.above[:, None]
    low, high = (np.where(np.abs(end) < _FLOAT_ERROR, 0, end) for end in ends)
    return Shift(log_ratio.estimate, low, high)


def dominates(log_ratio: Shift, rounding: Rounding) -> Bools:
    """Return in which rows rounding adds more than the first interval's own width."""
    own = log_ratio.high[:, 0] - log_ratio.low[:, 0]
    return np.asarray(rounding.below + rounding.above > own)


def _with_inferred(steps: Floats, sides: tuple[Floats, Floats], centres: Floats) -> Floats:
    """Take an unknown step from the values' own decimals, where they show that they are rounded.

    Measurements show that by a 0, or by repeating one value in most runs on both sides.
    """
    repeats = [
        (side == centre[:, None]).sum(axis=1) > np.maximum(count(side) / 2, 1)
        for side, centre in zip(sides, centres.T, strict=True)
    ]
    both, steps = np.hstack(sides), steps.copy()
    suspect = np.isnan(steps).any(axis=1) & (np.all(repeats, axis=0) | (both == 0).any(axis=1))
    for row in np.flatnonzero(suspect):
        distinct = np.unique(both[row][both[row] > 0])
        with np.errstate(over="ignore"):
            single = distinct.astype(np.float32)
        if (single == distinct).all():
            # In single precision, 0.02 is 0.019999999552965164. Its shortest text restores it.
            distinct = single.astype(str).astype(np.float64)
        finest = min(map(step_of_float, distinct.tolist()), default=0)
        if finest > NEGLIGIBLE_STEP * distinct.max(initial=0):
            steps[row, np.isnan(steps[row])] = finest
    return steps
