"""The size of the study behind each cell, by which `compare` corrects its confirmations."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from chpce_lab.store.records import (
    HEADLINE_ROWS,
    OTHER_ROWS,
    StudyRun,
    compared_cells,
    count_compared,
)
from chpce_lab.store.results import BenchmarkResults


def study_sizes(results: BenchmarkResults, runs: Sequence[StudyRun]) -> dict[str, int]:
    """Return, for each cell, how many cells the study that first asked for it compares.

    A study that grows counts at its largest. A benchmark's imported cells count as one study.
    """
    owners: dict[str, str] = {}
    sizes: dict[str, int] = {}
    for run in runs:
        size = compared_cells(run.wants)
        for cell in (planned.cell for planned in run.wants):
            if owners.setdefault(cell, run.name) == run.name:
                sizes[cell] = max(sizes.get(cell, 0), size)
    imported = [key for key in results.counted if key not in sizes]
    size = count_compared(results.cells[key].workload for key in imported)
    return sizes | dict.fromkeys(imported, size)


def with_study_rows(dataset: xr.Dataset, sizes: Mapping[str, int]) -> xr.Dataset:
    """Add each cell's rows of both kinds, times the size of its study, as coordinates."""
    cells = dataset["cell"].variable
    rows = {name: np.zeros(cells.shape, dtype=np.int64) for name in (HEADLINE_ROWS, OTHER_ROWS)}
    for name in dataset.data_vars:
        metric = dataset.variables[name]
        measured = ~np.isnan(metric.data).all(axis=-1)
        keys = tuple(range(cells.ndim, measured.ndim))
        headline = measured & bool(metric.attrs["headline"])
        for axis in keys:
            if (chosen := metric.attrs.get(f"headline_{metric.dims[axis]}")) is not None:
                at = np.isin(dataset.variables[metric.dims[axis]].to_numpy(), chosen)
                headline &= at.reshape(-1, *[1] * (measured.ndim - axis - 1))
        rows[HEADLINE_ROWS] += headline.sum(axis=keys)
        rows[OTHER_ROWS] += (measured & ~headline).sum(axis=keys)
    size = np.reshape([sizes.get(cell, 0) for cell in cells.data.ravel().tolist()], cells.shape)
    return dataset.assign_coords({name: (cells.dims, n * size) for name, n in rows.items()})
