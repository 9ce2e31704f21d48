"""Trimming a metric to what a figure should show."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr

OF_THE_DATASET = ("benchmark", "tool", "variant", "baseline", "margin", "control")
"""The attrs that a metric takes from its dataset, so that it can be compared by itself."""


def without_holes(metric: xr.DataArray) -> xr.DataArray:
    """Drop the positions that have no value at all. `rep` stays whole, so that metrics line up."""
    present, places = metric.variable.notnull(), [dim for dim in metric.dims if dim != "rep"]
    kept = {dim: present.any([d for d in metric.dims if d != dim]).values for dim in places}
    return metric.isel({dim: has for dim, has in kept.items() if not has.all()})


def at_headline(metric: xr.DataArray) -> xr.DataArray:
    """Keep the positions that the benchmark calls headline, such as its smallest message."""
    for dim in metric.dims:
        chosen = metric[dim].isin(metric.attrs.get(f"headline_{dim}", [])).to_numpy()
        if chosen.any():
            metric = metric.isel({dim: chosen})
    return metric


def at_last(metric: xr.DataArray, dimensions: Sequence[str]) -> xr.DataArray:
    """Keep each arch's last measured position along each of these dimensions in turn."""
    for dim in (name for name in dimensions if name in metric.dims):
        present = metric.variable.notnull().any([d for d in metric.dims if d not in (dim, "arch")])
        is_last = present & (present.cumsum(dim) == present.sum(dim))
        metric = without_holes(metric.where(is_last).assign_attrs(metric.attrs))
    return metric


def beside_baseline(metric: xr.DataArray, envs: Sequence[str]) -> xr.DataArray:
    """Keep these environments, and the baseline at the positions where they were measured."""
    chosen = metric["env"].isin(envs).to_numpy()
    present = metric.isel(env=chosen).variable.notnull()
    places = [dim for dim in metric.dims if dim not in ("env", "rep")]
    kept = {dim: present.any([d for d in metric.dims if d != dim]).values for dim in places}
    shown = chosen | (metric["env"] == metric.attrs["baseline"]).to_numpy()
    return without_holes(metric.isel({"env": shown, **kept}))


def as_datasets(metrics: Sequence[xr.DataArray], *alike: str) -> list[xr.Dataset]:
    """Join the metrics that have the same cells and positions, and agree in the attrs `alike`."""
    import xarray as xr

    groups: dict[object, list[xr.DataArray]] = {}
    for metric in metrics:
        positions = tuple((dim, *metric.get_index(dim)) for dim in metric.dims)
        about = [metric.attrs[name] for name in ("benchmark", "baseline", *alike)]
        key = *about, positions, metric["cell"].to_numpy().tobytes()
        groups.setdefault(key, []).append(metric)
    return [
        xr.Dataset(
            {metric.name: metric.variable for metric in group},
            {name: own for metric in group for name, own in metric.coords.variables.items()},
            {name: group[0].attrs[name] for name in OF_THE_DATASET},
        )
        for group in groups.values()
    ]


def side_by_side(dataset: xr.Dataset, noun: str) -> xr.DataArray:
    """Return a dataset's metrics as one, along a new dimension."""
    import xarray as xr

    from chpce_lab.analysis.names import in_words, metric_name

    metrics = list(dataset.data_vars.values())
    names = [str(metric.name) for metric in metrics]
    shared = "".join(os.path.commonprefix(names).rpartition("_")[:2]) if len(names) > 1 else ""
    axis = xr.Variable(noun, [name.removeprefix(shared) for name in names])
    whole = xr.concat(metrics, axis, join="outer", coords="minimal", compat="override")
    # The words that all names end with, such as "bandwidth per rank", name the quantity.
    ends = [metric_name(dataset.attrs["tool"], name).split()[::-1] for name in names]
    same = takewhile(lambda words: len(set(words)) == 1, zip(*ends, strict=False))
    title = in_words(" ".join(words[0] for words in reversed([*same])) or f"each {noun}")
    return whole.rename(f"{shared}{noun}s").assign_attrs(metrics[0].attrs, long_name=title)
