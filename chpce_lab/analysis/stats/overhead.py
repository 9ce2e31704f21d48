"""From measurements to log ratios, and from log ratios to overheads."""

import numpy as np

from chpce_lab.analysis.stats.arrays import Bools, Floats
from chpce_lab.analysis.stats.intervals import Shift

# Finite, so that 0 against 0 is no change, and below the logarithm of any positive float.
_LOG_OF_ZERO = -1e4


def logarithms(values: Floats) -> Floats:
    """Return logarithms, with NaN for what is missing, infinite or negative."""
    positive = np.isfinite(values) & (values > 0)
    return np.log(values, out=np.where(values == 0, _LOG_OF_ZERO, np.nan), where=positive)


def has_negatives(baseline: Floats, values: Floats) -> Bools:
    """Return which rows have a negative value, and so no ratio.

    The whole row is given up, since dropping only its negative values would bias the result.
    """
    return np.asarray((baseline < 0).any(axis=1) | (values < 0).any(axis=1))


def as_overhead(log_ratio: Shift, lower_is_better: Bools) -> Shift:
    """Return `env/base - 1` for times and `1 - env/base` for rates."""
    with np.errstate(over="ignore"):
        estimate, low, high = (np.expm1(part) for part in log_ratio)
    lower = lower_is_better[:, None]
    # Subtracting from zero, unlike negating, gives no "-0.0%".
    return Shift(
        np.where(lower_is_better, estimate, 0 - estimate),
        np.where(lower, low, 0 - high),
        np.where(lower, high, 0 - low),
    )


def inside(low: Floats, high: Floats, margin: float) -> Bools:
    """Return which intervals lie wholly inside the margin."""
    return (low > -margin) & (high < margin)


def beyond(low: Floats, high: Floats, margin: float) -> Bools:
    """Return which intervals lie wholly past the margin, on either side."""
    return (low > margin) | (high < -margin)
