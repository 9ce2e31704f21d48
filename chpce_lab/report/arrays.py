"""Trimming a metric to what a figure should show."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr


def without_holes(metric: xr.DataArray) -> xr.DataArray:
    """Drop the positions along each dimension that have no value at all."""
    present = metric.variable.notnull()
    kept = {dim: present.any([d for d in metric.dims if d != dim]).values for dim in metric.dims}
    return metric.isel(kept)


def at_headline(metric: xr.DataArray) -> xr.DataArray:
    """Keep the positions that the benchmark calls headline, such as its smallest message."""
    for dim in metric.dims:
        chosen = metric[dim].isin(metric.attrs.get(f"headline_{dim}", [])).to_numpy()
        if chosen.any():
            metric = metric.isel({dim: chosen})
    return metric
