"""Grouping rounds into independent replicates.

Rounds that ran in one boot of a VM are correlated, so together they count as one replicate. Boots
are given as integer codes, with NO_ID for a trial that had an instance to itself.
"""

import numpy as np

from chpce_lab.analysis.stats.arrays import Bools, Floats, Ints

NO_ID = -1


def shares_boots(boots: Ints) -> Bools:
    """Return the rows in which some boot served more than one round."""
    ordered = np.sort(boots, axis=1)
    return np.asarray(((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] != NO_ID)).any(axis=1))


def replicate_of_each_round(*sides: Ints) -> Ints:
    """Label one row's rounds, so that rounds which share a boot on any side have the same label.

    Examples
    --------
    >>> replicate_of_each_round(np.array([7, 7, -1, -1]), np.array([-1, 3, 3, -1])).tolist()
    [0, 0, 0, 3]
    """
    labels = np.arange(len(sides[0]), dtype=np.int64)
    for boots in sides:
        for boot in np.unique(boots[boots != NO_ID]):
            tied = labels[boots == boot]
            labels[np.isin(labels, tied)] = tied.min()
    return labels


def one_per_replicate(values: Floats, labels: Ints) -> Floats:
    """Return one row with the median of each replicate in place of its rounds."""
    merged = np.full_like(values, np.nan)
    present = ~np.isnan(values)
    for label in np.unique(labels[present]):
        merged[label] = np.median(values[present & (labels == label)])
    return merged
