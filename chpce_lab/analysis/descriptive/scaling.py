"""Peak values, share of theoretical peak, speed-up and parallel efficiency."""

import re

import numpy as np
import xarray as xr

from chpce_lab.analysis.descriptive.summaries import better_of, summarize
from chpce_lab.analysis.descriptive.uncertainty import half_step, log_median_error
from chpce_lab.errors import LabError, suggest

_FLOP_RATE = re.compile(r"([kmgtp]?)flops?(?:/s)?", re.IGNORECASE)
_NORMAL_95 = 1.959964


def peak(metric: xr.DataArray, over: str = "threads", summary: str = "median") -> xr.Dataset:
    """Find a metric's best value along a dimension.

    Parameters
    ----------
    metric : xarray.DataArray
        Values with the dimension `rep` and the attr `better`.
    over : str
        The dimension to search.
    summary : str
        How repetitions are summarized first. See `summarize`.

    Returns
    -------
    xarray.Dataset
        The best value as `peak`, and its position along `over` as `at`.
    """
    center = _center_along(metric, over, summary)
    if better_of(metric) == "higher":
        best, position = center.max(over), center.idxmax(over)
    else:
        best, position = center.min(over), center.idxmin(over)
    return xr.Dataset({"peak": best.assign_attrs(metric.attrs), "at": position.drop_attrs()})


def share_of_peak(
    metric: xr.DataArray, peak_gflops: float | None = None, summary: str = "median"
) -> xr.DataArray:
    """Return a job's FLOP rate as a fraction of its nodes' theoretical peak.

    Parameters
    ----------
    metric : xarray.DataArray
        Values with the dimension `rep`, and `units` such as GFLOP/s.
    peak_gflops : float, optional
        The peak of one node. By default, the coordinate of that name. It is multiplied by the
        coordinate `nodes`, if there is one.
    summary : str
        How repetitions are summarized first. See `summarize`.

    Returns
    -------
    xarray.DataArray
        NaN where the peak is unknown.
    """
    units = str(metric.attrs.get("units", ""))
    if not (match := _FLOP_RATE.fullmatch(units)):
        raise LabError(f"{metric.name!r} is in {units!r}. Pass a FLOP rate, such as GFLOP/s.")
    per_node = metric.coords.get("peak_gflops") if peak_gflops is None else peak_gflops
    if per_node is None or (peak_gflops is not None and not peak_gflops > 0):
        raise LabError("The theoretical peak is unknown. Pass peak_gflops, a node's, above zero.")
    to_gflops = 1000.0 ** (["", "k", "m", "g", "t", "p"].index(match[1].lower()) - 3)
    gflops = summarize(metric, summary)["center"] * to_gflops
    return _ratio(gflops / (per_node * metric.coords.get("nodes", 1)), "share_of_peak")


def speedup(metric: xr.DataArray, over: str = "threads", summary: str = "median") -> xr.DataArray:
    """Return how many times better a metric is than with the fewest threads or nodes measured.

    Parameters
    ----------
    metric : xarray.DataArray
        Values with the dimension `rep` and the attr `better`.
    over : str
        A numeric dimension, such as `threads` or `nodes`.
    summary : str
        How repetitions are summarized first. See `summarize`.

    Returns
    -------
    xarray.DataArray

    Examples
    --------
    >>> seconds = xr.DataArray([[12.0], [4.0]], {"threads": [1, 4]}, ("threads", "rep"))
    >>> seconds.attrs["better"] = "lower"
    >>> speedup(seconds).values.tolist(), efficiency(seconds).values.tolist()
    ([1.0, 3.0], [1.0, 0.75])
    """
    return _ratio(_scaling(metric, over, summary)[0], "speedup")


def efficiency(
    metric: xr.DataArray, over: str = "threads", summary: str = "median"
) -> xr.DataArray:
    """Return the speed-up divided by the growth in threads or nodes.

    Parameters
    ----------
    metric, over, summary
        As for `speedup`.

    Returns
    -------
    xarray.DataArray
        1 is perfect strong scaling.
    """
    gain, growth = _scaling(metric, over, summary)
    return _ratio(gain / growth, "efficiency")


def speedup_interval(metric: xr.DataArray, over: str = "threads") -> xr.Dataset:
    """Return the speed-up of the medians with its 95% interval.

    The interval covers the spread of the runs at both counts, and the rounding of printed values.
    Runs at different counts share no round, so it does not cover a drift of the machine between
    them. The runs in one boot of a VM count as one.

    Parameters
    ----------
    metric : xarray.DataArray
        Values with the dimension `rep` and the attr `better`.
    over : str
        A numeric dimension, such as `threads` or `nodes`.

    Returns
    -------
    xarray.Dataset
        `value`, which is `speedup`; `low` and `high`, which are NaN unless both counts have six
        runs; `ideal`, the value under perfect scaling; and `rounds`, the number of runs.

    Examples
    --------
    >>> runs = np.outer([12, 4], [0.97, 0.98, 0.99, 1, 1.01, 1.02, 1.03])
    >>> seconds = xr.DataArray(runs, {"threads": [1, 4]}, ("threads", "rep"))
    >>> found = speedup_interval(seconds.assign_attrs(better="lower")).sel(threads=4)
    >>> [round(float(found[name]), 2) for name in ("low", "value", "high", "ideal")]
    [2.9, 3.0, 3.11, 4.0]
    """
    gain, growth = _scaling(metric, over, "median")
    center = _center_along(metric, over, "median")
    error = center.copy(data=log_median_error(metric).to_numpy())
    half = half_step(metric)
    rounding = xr.apply_ufunc(np.log, center / (center - half).where(center > half))
    error_before, rounding_before = (
        part.where(growth == 1).max(over) for part in (error, rounding)
    )
    reach = _NORMAL_95 * np.hypot(error, error_before) + rounding + rounding_before
    factor = np.exp(reach.where(growth != 1, 0))
    found = {"value": gain, "low": gain / factor, "high": gain * factor, "ideal": growth}
    ratios = {name: _ratio(part, name).transpose(*gain.dims) for name, part in found.items()}
    return xr.Dataset({**ratios, "rounds": metric.count("rep").drop_attrs()})


def efficiency_interval(metric: xr.DataArray, over: str = "threads") -> xr.Dataset:
    """Return the parallel efficiency of the medians with its 95% interval.

    Parameters
    ----------
    metric, over
        As for `speedup_interval`.

    Returns
    -------
    xarray.Dataset
        As for `speedup_interval`, divided by the growth in threads or nodes.
    """
    found = speedup_interval(metric, over)
    names = ("value", "low", "high", "ideal")
    return found.assign({name: _ratio(found[name] / found["ideal"], name) for name in names})


def _scaling(metric: xr.DataArray, over: str, summary: str) -> tuple[xr.DataArray, xr.DataArray]:
    center = _center_along(metric, over, summary)
    if center[over].dtype.kind not in "iuf":
        raise LabError(
            f"{over!r} is not a number, so nothing scales with it. Use threads or nodes."
        )
    # An imported run with an unknown thread count has 0, and cannot be the reference.
    resources = center[over].where((center[over] > 0) & center.notnull())
    smallest = resources.min(over)
    reference = center.where(resources == smallest).max(over)
    center = center.where(resources.notnull())
    gain = center / reference if better_of(metric) == "higher" else reference / center
    return gain.transpose(*center.dims), resources / smallest


def _center_along(metric: xr.DataArray, over: str, summary: str) -> xr.DataArray:
    center = summarize(metric, summary)["center"]
    if over not in center.dims:
        raise LabError(f"{metric.name!r} has no dimension {over!r}. {suggest(over, center.dims)}")
    return center


def _ratio(values: xr.DataArray, name: str) -> xr.DataArray:
    return values.rename(name).drop_attrs().assign_attrs(units="1", better="higher")
