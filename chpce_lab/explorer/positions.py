"""Choosing a figure's horizontal axis, and a first value for each other dimension."""

from typing import Any

import pandas as pd
import xarray as xr

from chpce_lab.report.selection.arrays import without_holes


def positions(metric: xr.DataArray) -> list[str]:
    """Return the dimensions that say where a value was measured."""
    return [str(name) for name in metric.dims if name not in ("env", "rep")]


def axis_of(metric: xr.DataArray) -> str:
    """Return the longest dimension, which leaves the fewest panels, or "" for a single point."""
    several = [name for name in positions(metric) if name != "arch" and metric.sizes[name] > 1]
    return max(several, key=lambda name: metric.sizes[name], default="")


def first_position(metric: xr.DataArray, wished: dict[str, Any]) -> dict[str, Any]:
    """Choose a measured value of every dimension but the axis, so that a figure has one panel."""
    if not metric.count():
        return {}
    chosen, metric = {}, without_holes(metric)
    for name in positions(metric):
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
