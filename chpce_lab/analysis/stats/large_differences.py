"""A test for differences so large that few rounds can confirm them.

A rank test sees only that all n rounds agree, so its p-value is never below 2^(1-n).
"""

import math

import numpy as np

from chpce_lab.analysis.stats.arrays import Floats, count

# Running first or second in a round can shift every round alike, but hardly by this factor.
MIN_FACTOR = 1.5


def large_difference_p(differences: Floats) -> Floats:
    """Return a p-value for each row of log ratios, or 1 unless every round shows MIN_FACTOR.

    It is the sum of two chances. One is an upper bound on the p-value of Student's t-test, which
    heavy tails only make cautious. Noise with two modes misleads that test when one side lands in
    the slow mode in every round and the other in the fast one. That has a chance of 2/4^n at most.

    Examples
    --------
    >>> tenfold = np.log([[9.0, 10, 11, 10, 12, 9, 10, 11], [9.0, 10, 11, 10, 12, 9, 10, 1.1]])
    >>> large_difference_p(tenfold).round(5).tolist()
    [3e-05, 1.0]
    """
    sizes = count(differences)
    least, most = (end.reduce(differences, axis=1, initial=np.nan) for end in (np.fmin, np.fmax))
    large = (least > math.log(MIN_FACTOR)) | (most < -math.log(MIN_FACTOR))
    values, n = differences[large], sizes[large]
    centred = values - np.nansum(values, axis=1, keepdims=True) / n[:, None]
    unexplained = np.nansum(centred**2, axis=1) / np.nansum(values**2, axis=1)
    p = np.ones(len(differences))
    p[large] = unexplained ** ((n - 1) / 2) + 2 * 0.25**n
    return p
