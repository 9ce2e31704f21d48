"""Choosing a figure's horizontal axis, and a first value for each other dimension."""

from typing import Any

import pandas as pd
import xarray as xr

from chpce_lab.report.selection.arrays import without_holes


def positions(metric: xr.DataArray) -> list[str]:
    """Return the dimensions that say where a value was measured, and can be chosen freely."""
    fixed = ("env", "rep", "threads") if threads_follow_nodes(metric) else ("env", "rep")
    return [str(name) for name in metric.dims if name not in fixed]


def threads_follow_nodes(metric: xr.DataArray) -> bool:
    """Tell whether each count of nodes has its own single count of threads, as full nodes do."""
    if min(metric.sizes.get(name, 0) for name in ("threads", "nodes")) < 2:
        return False
    return bool(metric.variable.notnull().any(other_dimensions(metric)).sum("threads").max() == 1)


def other_dimensions(metric: xr.DataArray) -> list[str]:
    """Return all dimensions but `threads` and `nodes`."""
    return [str(dim) for dim in metric.dims if dim not in ("threads", "nodes")]


def axis_of(metric: xr.DataArray) -> str:
    """Return the longest dimension, which leaves the fewest panels, or "" for a single point."""
    several = [name for name in positions(metric) if name != "arch" and metric.sizes[name] > 1]
    return max(several, key=lambda name: metric.sizes[name], default="")


def first_position(metric: xr.DataArray, wished: dict[str, Any]) -> dict[str, Any]:
    """Choose a measured value of every dimension but the axis, so that a figure has one panel."""
    if not metric.count():
        return {}
    chosen, metric = {}, without_holes(metric)
    names = positions(metric)
    if "threads" not in names and wished.get("threads") in metric["threads"].to_numpy().tolist():
        metric = without_holes(metric.sel(threads=[wished["threads"]]))
    for name in names:
        values = metric[name].to_numpy().tolist()
        if wished.get(name) in values:
            chosen[name] = wished[name]
        elif name == "arch":
            counts = metric.count([dim for dim in metric.dims if dim != name])
            chosen[name] = values[int(counts.to_numpy().argmax())]
        elif name != axis_of(metric):
            headline = pd.Series(metric.attrs.get(f"headline_{name}", [])).tolist()
            chosen[name] = ([value for value in values if value in headline] or values)[-1]
        else:
            continue
        metric = without_holes(metric.sel({name: [chosen[name]]}))
    return chosen
