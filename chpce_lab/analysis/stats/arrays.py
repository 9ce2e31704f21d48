"""Array types, and helpers for rows in which NaN is a missing value."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def count(values: Floats) -> Ints:
    """Return the number of values in each row."""
    return np.asarray((~np.isnan(values)).sum(axis=-1), dtype=np.int64)


def packed(values: Floats) -> Floats:
    """Return each row with its values first, in their order, and its NaNs last."""
    order = np.argsort(np.isnan(values), axis=1, kind="stable")
    return np.take_along_axis(values, order, axis=1)
