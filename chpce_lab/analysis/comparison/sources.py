"""Whatever was passed to `compare`, as selected datasets and a list of what is missing."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import xarray as xr

from chpce_lab.analysis.table.wording import counted, describe, label, some_of
from chpce_lab.errors import LabError, suggest

if TYPE_CHECKING:
    from chpce_lab.store import Store

ResultsLike: TypeAlias = "Store | xr.Dataset | xr.DataArray | str | PathLike[str]"
SelectedValues: TypeAlias = Mapping[str, list[Any]]


@dataclass(frozen=True)
class LoadedResults:
    """The datasets to compare. `missing` has a sentence for each kind of result that is absent."""

    datasets: list[xr.Dataset]
    store: "Store | None" = None
    missing: list[str] = field(default_factory=list)


def as_selection(select: Mapping[str, object] | None) -> SelectedValues:
    """Return the selection with a list of values for every name."""
    return {
        name: np.ravel(np.array(v, dtype=object)).tolist() for name, v in (select or {}).items()
    }


def load(
    results: ResultsLike, select: SelectedValues, along: str, all_variants: bool
) -> LoadedResults:
    """Return the selected datasets. Selecting `along` is left to the caller, to keep a baseline."""
    if isinstance(results, xr.DataArray):
        results = results.to_dataset(name=results.name or "metric", promote_attrs=True)
    if isinstance(results, xr.Dataset):
        return LoadedResults(_selected([_checked(results)], select, along))

    from chpce_lab.store import Store, open_store

    store = open_store(results) if isinstance(results, str | PathLike) else results
    if not isinstance(store, Store):
        raise LabError(
            f"Cannot compare a {type(results).__name__}. Pass a store, its path or a Dataset."
        )
    names = store.benchmarks()
    require_known("benchmark", select.get("benchmark", []), names)

    def read(**by_store: list[Any]) -> list[xr.Dataset]:
        if "benchmark" not in select:
            return store.datasets(all_variants=all_variants, **by_store)
        chosen = (names[at] for at in positions(names, select["benchmark"]))
        return [
            ds for n in chosen for ds in store.datasets(n, all_variants=all_variants, **by_store)
        ]

    datasets = read()
    # Only the store knows what never became a dimension: a fixed parameter, a binary, a variant.
    dims = {"benchmark", "metric"}.union(*(map(str, dataset.dims) for dataset in datasets))
    if by_store := {name: wanted for name, wanted in select.items() if name not in dims}:
        datasets = read(**by_store)
        select = {name: wanted for name, wanted in select.items() if name in dims}
    return LoadedResults(_selected(datasets, select, along), store, _missing(store, select))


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


def _checked(dataset: xr.Dataset) -> xr.Dataset:
    metrics = [
        name
        for name, variable in dataset.data_vars.items()
        if "rep" in variable.dims and variable.dtype.kind in "iuf" and variable.size
    ]
    if not metrics:
        raise LabError(
            "The dataset has no numbers along a dimension 'rep'. Pass every repetition, not a "
            "summary, and name their dimension 'rep'."
        )
    for dim, index in dataset.indexes.items():
        if dim != "rep" and dim in dataset.dims and not index.is_unique:
            raise LabError(f"The dataset has the same {dim} twice. Give each its own label.")
    return dataset.drop_vars(set(dataset.data_vars) - set(metrics))


def _selected(datasets: list[xr.Dataset], select: SelectedValues, along: str) -> list[xr.Dataset]:
    for name, wanted in select.items() if datasets else ():
        known = [value for dataset in datasets for value in values_of(dataset, name)]
        if not known:
            names = {"benchmark", "metric"}.union(*(map(str, ds.dims) for ds in datasets))
            raise LabError(f"There is no dimension {name!r} to select. {suggest(name, names)}")
        require_known(name, wanted, known)
    for name, wanted in select.items():
        if name != along:
            datasets = [part for ds in datasets if (part := _narrowed(ds, name, wanted))]
    return datasets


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


def _missing(store: "Store", select: SelectedValues) -> list[str]:
    missing = []
    if damage := list(store.damage):
        missing.append(f"The store has {counted(len(damage), 'unreadable record')}: {damage[0]}")
    cells = store.progress()
    places = [name for name in ("benchmark", "env", "arch", "threads", "nodes") if name in cells]
    telling = places[:2] + [name for name in places[2:] if cells[name].nunique() > 1]
    for name in select.keys() & places:
        cells = cells.iloc[positions(cells[name], select[name])]
    for state, text in {"incomplete": "Unfinished", "skipped": "Skipped"}.items():
        if rows := cells[cells["state"] == state].to_dict("records"):
            names = (describe(row, telling) for row in rows)
            missing.append(f"{text}: {some_of(names)}. chpce status says why.")
    return missing
