"""95% intervals for the centre of repeated runs, and for the ratio of two medians."""

import math
from statistics import NormalDist

import numpy as np
import xarray as xr

from chpce_lab.analysis.stats.arrays import Floats, count
from chpce_lab.analysis.stats.intervals import median_interval
from chpce_lab.analysis.stats.replicates import NO_ID, one_per_replicate, replicate_of_each_round
from chpce_lab.analysis.stats.summaries import summarize_array
from chpce_lab.store.datasets.steps import STEP, step_coordinate

# With fewer runs, not even their whole range holds the median with 95% confidence.
FEWEST_RUNS = 6


def center_interval(metric: xr.DataArray, summary: str) -> tuple[xr.Variable, xr.Variable]:
    """Return the ends of the 95% interval of the mean if that is the summary, else of the median.

    They are NaN for too few runs, and are widened by the rounding of the printed values.
    """
    runs = _independent_runs(metric)
    if summary == "mean":
        center, spread, *_ = summarize_array(runs, summary)
        low, high = center - spread, center + spread
    else:
        low, high = median_interval(runs, 0.05)
    half = half_step(metric)
    return _shaped_like(low, metric) - half, _shaped_like(high, metric) + half


def log_median_error(metric: xr.DataArray) -> xr.Variable:
    """Return the standard error of the median's logarithm, or NaN for too few or negative runs.

    It comes from the distance between two order statistics, and so assumes no distribution.
    """
    runs = _independent_runs(metric)
    sizes, errors = count(runs), np.full(len(runs), np.nan)
    usable = (sizes >= FEWEST_RUNS) & ~(runs <= 0).any(axis=1)
    for n in np.unique(sizes[usable]).tolist():
        rows = usable & (sizes == n)
        ordered = np.sort(np.log(runs[rows]), axis=1)
        trim = round((n - 1) / 2 - math.sqrt(n))
        tail = sum(math.comb(n, k) for k in range(trim + 1)) / 2**n
        width = ordered[:, n - 1 - trim] - ordered[:, trim]
        errors[rows] = width / (-2 * NormalDist().inv_cdf(tail))
    return _shaped_like(errors, metric)


def half_step(metric: xr.DataArray) -> "xr.Variable | float":
    """Return how far a printed value may lie from the measured one, or 0 if that is unknown."""
    if (name := step_coordinate(metric.name)) in metric.coords:
        return (metric[name].fillna(0) / 2).variable
    return float(metric.attrs.get(STEP, 0)) / 2


def _independent_runs(metric: xr.DataArray) -> Floats:
    """Return [positions, rep]. The runs in one boot of a VM count as one, as in `compare`."""
    values = metric.variable.transpose(..., "rep")
    runs = np.array(values, dtype=np.float64).reshape(-1, metric.sizes["rep"])
    runs[~np.isfinite(runs)] = np.nan
    if "instance" in metric.coords and (metric["instance"].variable != "").any():
        ids = metric["instance"].broadcast_like(metric).transpose(*values.dims).to_numpy()
        ids = ids.reshape(runs.shape)
        for row in np.flatnonzero((ids != "").any(axis=1)):
            codes = np.unique(ids[row].astype(str), return_inverse=True)[1]
            boots = np.where(ids[row] == "", NO_ID, codes)
            runs[row] = one_per_replicate(runs[row], replicate_of_each_round(boots))
    return runs


def _shaped_like(values: Floats, metric: xr.DataArray) -> xr.Variable:
    sizes = {dim: size for dim, size in metric.sizes.items() if dim != "rep"}
    return xr.Variable(list(sizes), values.reshape(list(sizes.values())))
