"""From a dataset of counters or profiles to a tidy table."""

import numpy as np
import pandas as pd
import xarray as xr

from chpce_lab.errors import LabError

_OWN_DIMS = ("rep", "rank", "event", "function")
PROVENANCE = ["source", "emulated"]


def position(dataset: xr.Dataset, variable: str) -> list[str]:
    """Return the columns that identify a row: env, arch, threads, swept parameters and phase."""
    if variable not in dataset or "rep" not in dataset.coords:
        maker = "counters" if variable == "value" else "profile"
        raise LabError(f"This takes a dataset from chpce_lab.profiles.{maker}(store, benchmark).")
    dims, first = _restored(dataset)[variable].dims, ("env", "arch", "threads")
    swept = [str(dim) for dim in dims if dim not in (*first, "phase", *_OWN_DIMS)]
    return [*first, *swept, "phase"]


def tidy(dataset: xr.Dataset, array: xr.DataArray) -> pd.DataFrame:
    """Return one row for each value that is not NaN, with every coordinate that applies."""
    dataset = _restored(dataset)
    at = np.nonzero(array.notnull().to_numpy())
    index = {dim: xr.DataArray(own, dims="row") for dim, own in zip(array.dims, at, strict=True)}
    columns = {"value": array.to_numpy()[at]}
    for name, coordinate in dataset.coords.items():
        if set(coordinate.dims) <= index.keys():
            picked = coordinate.variable.isel({dim: index[dim].variable for dim in coordinate.dims})
            columns[str(name)] = np.broadcast_to(picked.to_numpy(), at[0].shape)
    return pd.DataFrame(columns)


def variable_of(dataset: xr.Dataset, name: str) -> xr.DataArray:
    """Return a variable with all its dimensions, or raise LabError for another kind of dataset."""
    position(dataset, name)
    return _restored(dataset)[name]


def median(array: xr.DataArray) -> xr.DataArray:
    """Return the median over repetitions, without a warning where there is none."""
    absent = array.isnull().all("rep")
    return array.where(~absent, 0).median("rep").where(~absent)


def _restored(dataset: xr.Dataset) -> xr.Dataset:
    """Turn what `.sel` made a scalar back into a dimension."""
    names = ("env", "arch", "threads", "phase", *_OWN_DIMS)
    lost = [name for name in names if name in dataset.coords and name not in dataset.dims]
    return dataset.expand_dims(lost) if lost else dataset
