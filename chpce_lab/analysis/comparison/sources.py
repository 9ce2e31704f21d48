"""Loading the results that were passed to `compare`."""

import logging
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, TypeAlias

import xarray as xr

from chpce_lab.analysis.descriptive.selection import (
    SelectedValues,
    positions,
    require_known,
    select_from,
)
from chpce_lab.analysis.diagnostics.completeness import unfinished_cells
from chpce_lab.analysis.table.wording import COUNTS
from chpce_lab.errors import LabError
from chpce_lab.store import Store, open_store

ResultsLike: TypeAlias = Store | xr.Dataset | xr.DataArray | str | PathLike[str]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoadedResults:
    """The datasets to compare, their store, and a sentence for each kind of missing result."""

    datasets: list[xr.Dataset]
    store: Store | None = None
    missing: list[str] = field(default_factory=list)


def load(
    results: ResultsLike, select: SelectedValues, along: str, all_variants: bool
) -> LoadedResults:
    """Return the selected datasets. The dimension `along` stays whole, to keep its baseline."""
    if isinstance(results, xr.DataArray):
        results = results.to_dataset(name=results.name or "metric", promote_attrs=True)
    if isinstance(results, xr.Dataset):
        return LoadedResults(select_from([_checked(results)], select, along))

    store = open_store(results) if isinstance(results, str | PathLike) else results
    if not isinstance(store, Store):
        raise LabError(
            f"Cannot compare a {type(results).__name__}. Pass a store, its path or a Dataset."
        )
    names = store.benchmarks()
    require_known("benchmark", select.get("benchmark", []), names)

    def read(**by_store: list[Any]) -> list[xr.Dataset]:
        if "benchmark" not in select:
            found = store.datasets(all_variants=True, **by_store)
        else:
            chosen = (names[at] for at in positions(names, select["benchmark"]))
            found = [ds for n in chosen for ds in store.datasets(n, all_variants=True, **by_store)]
        if "variant" in by_store:
            return found
        found = store.by_study(found, **by_store)
        return [ds for ds in found if all_variants or not ds.attrs["variant_number"]]

    datasets = read()
    # The store selects by whatever is not a dimension: a fixed parameter, a binary or a variant.
    dims = {"benchmark", "metric"}.union(*(map(str, dataset.dims) for dataset in datasets))
    if by_store := {name: wanted for name, wanted in select.items() if name not in dims}:
        datasets = read(**by_store)
        select = {name: wanted for name, wanted in select.items() if name in dims}
    for dataset in datasets:
        sizes = ", ".join(f"{dim} {size}" for dim, size in dataset.sizes.items())
        log.info("Read the dataset %s (%s).", dataset.attrs.get("benchmark"), sizes)
    selected = [_without_tied_counts(ds, along) for ds in select_from(datasets, select, along)]
    return LoadedResults(selected, store, unfinished_cells(store, select))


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


def _without_tied_counts(dataset: xr.Dataset, along: str) -> xr.Dataset:
    """Drop the counts that only follow from `along`, such as 16 ranks for each of the nodes.

    An import has a dimension for each count, so its 4 and 8 nodes would never share a row.
    """
    counts = [dim for dim in COUNTS if dim in dataset.dims and dim != along]
    if along not in COUNTS or along not in dataset.dims or (dataset["round"] != "").any():
        return dataset
    present = dataset["cell"].variable != ""
    if (present.sum(along) > 1).any() or (present.sum(counts) > 1).any():
        return dataset
    at = {dim: present.any([d for d in counts if d != dim]).argmax(dim) for dim in counts}
    return dataset.isel(at).drop_vars(counts)
