"""Selecting from datasets by benchmark, metric or dimension, with values that may be text."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import xarray as xr

from chpce_lab.analysis.table.wording import label
from chpce_lab.errors import LabError, suggest

SelectedValues: TypeAlias = Mapping[str, list[Any]]


def as_selection(select: Mapping[str, object] | None) -> SelectedValues:
    """Return the selection with a list of values for every name."""
    return {
        name: np.ravel(np.array(v, dtype=object)).tolist() for name, v in (select or {}).items()
    }


def select_from(datasets: list[xr.Dataset], select: SelectedValues, along: str) -> list[xr.Dataset]:
    """Return the selected parts of the datasets. The dimension `along` is kept whole."""
    if not datasets:
        return []
    for name, wanted in select.items():
        known = [value for dataset in datasets for value in values_of(dataset, name)]
        if not known:
            names = {"benchmark", "metric"}.union(*(map(str, ds.dims) for ds in datasets))
            raise LabError(f"There is no dimension {name!r} to select. {suggest(name, names)}")
        require_known(name, wanted, known)
    for name, wanted in select.items():
        if name != along:
            datasets = [part for ds in datasets if (part := _narrowed(ds, name, wanted))]
    return datasets


def positions(values: Iterable[object], wanted: Iterable[object]) -> list[int]:
    """Return where the wanted values are. Text from a command line matches numbers too."""
    keys = {_key(value) for value in wanted}
    return [at for at, value in enumerate(values) if _key(value) in keys]


def require_known(noun: str, wanted: Iterable[object], known: Iterable[object]) -> None:
    """Refuse a wanted value that is not known, and name the nearest that is."""
    known = list(known)
    for value in wanted:
        if not positions(known, [value]):
            raise LabError(
                f"The results have no {noun} {value!r}. {suggest(str(value), map(label, known))}"
            )


def values_of(dataset: xr.Dataset, name: str) -> list[Hashable]:
    """Return the values that a selection by this name can take."""
    if name == "metric":
        return list(dataset.data_vars)
    if name == "benchmark":
        return [dataset.attrs.get(name, "")]
    known = name in dataset.dims or (name in dataset.coords and dataset[name].ndim == 0)
    return list(dataset[name].to_numpy().ravel().tolist()) if known else []


def _key(value: object) -> object:
    try:
        number = float(str(value))
    except ValueError:
        return str(value).lower() if str(value) in ("True", "False") else str(value)
    return number if np.isfinite(number) else str(value)


def _narrowed(dataset: xr.Dataset, name: str, wanted: list[Any]) -> xr.Dataset | None:
    values = values_of(dataset, name)
    if not (found := positions(values, wanted)):
        return None
    if name == "metric":
        unwanted = [metric for at, metric in enumerate(values) if at not in found]
    elif name in dataset.dims:
        unwanted = [metric for metric, data in dataset.data_vars.items() if name not in data.dims]
        dataset = dataset.isel({name: found})
    else:
        unwanted = []
    return dataset.drop_vars(unwanted)
