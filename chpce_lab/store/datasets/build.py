"""A benchmark's datasets, built from the journal."""

import logging
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import xarray as xr

from chpce_lab.errors import SelectionError, suggest
from chpce_lab.store.datasets import dense
from chpce_lab.store.datasets.study_rows import study_sizes, with_study_rows
from chpce_lab.store.datasets.variants import (
    matching,
    select_cells,
    selectable_names,
    split_variants,
)
from chpce_lab.store.records import Cell, StudyRun
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.store.studies import dropped_cells, replaced_cells

_MAX_UNSPLIT = 5 * dense.MAX_VALUES

log = logging.getLogger(__name__)


def build_datasets(
    results: BenchmarkResults,
    runs: Sequence[StudyRun],
    select: Mapping[str, Any],
    only: Collection[str] | None = None,
) -> list[xr.Dataset]:
    """Return one dataset per variant, newest first; several where one would be too large.

    `only` limits them to these cells, to which `select` has been applied.
    """
    cells = _newest_first(results, runs)
    if (
        only is None and "cell" not in select
    ):  # Earlier nights are for `history`, and would each be a variant.
        replaced = replaced_cells(runs)
        cells = [cell for cell in cells if cell.id not in replaced]
    known = selectable_names(cells)
    if only is None:
        cells = select_cells(cells, {name: v for name, v in select.items() if name in known})
    else:
        cells = [cell for cell in cells if cell.id in only]
    variants = split_variants(cells, results.swept, dropped_cells(runs))
    order = {planned.env: None for run in reversed(runs) for planned in run.wants}
    env_rank = {env: rank for rank, env in enumerate(order)}
    datasets, settings = [], study_settings(runs[-1], results) if runs else {}
    sizes = study_sizes(results, runs)
    for number, variant in enumerate(variants):
        variant.cells.sort(key=lambda cell: (env_rank.get(cell.env, len(order)), cell.env))
        for part in _parts(results, variant.cells):
            dataset = _with_peaks(with_study_rows(part.dataset(), sizes), runs)
            dataset.attrs |= {
                **settings,
                "benchmark": results.benchmark,
                "tool": variant.cells[0].tool,
                "variant": variant.label,
                "variant_number": number,
                "older_variants": len(variants) - 1 - number,
            }
            datasets.append(dataset)
    for name, wanted in select.items():
        if name not in known:
            datasets = _select_along(datasets, name, wanted, known)
    return datasets


def _newest_first(results: BenchmarkResults, runs: Sequence[StudyRun]) -> list[Cell]:
    """Sort the cells by when a study last planned them, or else by their last trial."""
    asked = {planned.cell: run.place for run in runs for planned in run.wants}
    recency: dict[str, float] = {
        key: asked.get(key, float(trials[-1]["started"])) for key, trials in results.counted.items()
    }
    return [results.cells[key] for key in sorted(recency, key=lambda key: -recency[key])]


def _parts(
    results: BenchmarkResults, cells: Sequence[Cell], halved: bool = False
) -> Iterator[dense.DenseGrid]:
    """Split cells into grids that are small enough, by halving the longest dimension but `env`.

    Once a grid has been split, its parts are split further while they are mostly NaN. Otherwise
    the parts together could still exhaust the memory.
    """
    whole = dense.DenseGrid(results, cells)
    name, axis = max(list(whole.axes.items())[1:], key=lambda item: len(item[1]))
    if len(axis) == 1 and whole.size > _MAX_UNSPLIT and whole.is_sparse:
        log.warning(
            "%s is left out: it would need %s values, most of them empty. `chpce export` writes "
            "its rows; import them again without the column that differs from run to run.",
            *(results.benchmark, f"{whole.size:,}"),
        )
        return
    if len(axis) == 1 or (whole.size <= dense.MAX_VALUES and not (halved and whole.is_sparse)):
        yield whole
        return
    for upper in (False, True):
        half = [c for c in cells if (axis.place[c.value_of(name)] >= len(axis) // 2) == upper]
        yield from _parts(results, half, halved=True)


def study_settings(run: StudyRun, results: BenchmarkResults) -> dict[str, Any]:
    """Return the attrs by which a study's cells are compared."""
    own = {"baseline": run.baseline, "margin": run.margin, "control": run.control}
    return own | _sweep_of(run, results)


def _with_peaks(dataset: xr.Dataset, runs: Sequence[StudyRun]) -> xr.Dataset:
    peaks = {arch: peak for run in runs for arch, peak in run.peak_gflops.items()}
    per_arch = [float(peaks.get(arch, math.nan)) for arch in dataset["arch"].to_numpy()]
    return dataset.assign_coords(peak_gflops=("arch", per_arch))


def _sweep_of(run: StudyRun, results: BenchmarkResults) -> dict[str, str]:
    """Return the swept dimension and its baseline value, if the study had one environment."""
    if len({planned.env for planned in run.wants}) > 1:
        return {}
    cells = results.cells
    wants = [
        planned for planned in run.wants if planned.cell in cells and planned.baseline_cell in cells
    ]
    paired = [(w.baseline_cell, w.cell) for w in wants if w.baseline_cell != w.cell]
    pairs = paired or [(wants[0].cell, planned.cell) for planned in wants]
    for name in (*(name for name in results.swept if name != "nodes"), "threads", "nodes"):
        for first, other in pairs:
            if (value := cells[first].value_of(name)) != cells[other].value_of(name):
                return {"sweep": name, "sweep_baseline": dense.as_label(value)}
    return {}


def _select_along(
    datasets: list[xr.Dataset], name: str, wanted: Any, known: set[str]
) -> list[xr.Dataset]:
    if name == "variant":
        keep = matching(name, wanted, [ds.attrs["variant_number"] for ds in datasets])
        return [ds for ds, chosen in zip(datasets, keep, strict=True) if chosen]
    having = [ds for ds in datasets if name in ds.dims]
    if not having:
        valid = {*known, "variant", *(dim for ds in datasets for dim in ds.dims)}
        raise SelectionError(f"There is no {name!r} to select by. {suggest(name, valid)}")
    labels = list(dict.fromkeys(label for ds in having for label in ds[name].to_numpy().tolist()))
    chosen = [x for x, hit in zip(labels, matching(name, wanted, labels), strict=True) if hit]
    selected = [ds.isel({name: ds[name].isin(chosen).to_numpy()}) for ds in having]
    return [ds for ds in selected if ds.sizes[name]]
