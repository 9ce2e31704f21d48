"""Datasets of each study's own cells, for a benchmark whose newest variant would leave some out."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import xarray as xr

from chpce_lab.errors import SelectionError
from chpce_lab.store.datasets.build import build_datasets, study_settings
from chpce_lab.store.datasets.variants import select_cells, selectable_names
from chpce_lab.store.records import StudyRun
from chpce_lab.store.results import BenchmarkResults

_SETTINGS = ("baseline", "margin", "control", "sweep", "sweep_baseline")


def by_study(
    datasets: list[xr.Dataset],
    results: BenchmarkResults,
    runs: Sequence[StudyRun],
    current: Sequence[StudyRun],
    select: Mapping[str, Any],
) -> list[xr.Dataset]:
    """Return one benchmark's `datasets`, split by study unless they suit each `current` run.

    The newest variant suits a run if it has all of the run's cells, and its baseline and margin.
    """
    wanted = {run.id: _selected(run, results, select) for run in current}
    current = [run for run in current if wanted[run.id]]
    newest = [ds for ds in datasets if ds.attrs["variant_number"] == 0]
    if all(_suits(newest, wanted[run.id], study_settings(run, results)) for run in current):
        return datasets

    own: dict[object, list[xr.Dataset]] = {}
    for run in current:
        cells, settings = frozenset(wanted[run.id]), study_settings(run, results)
        if (key := (cells, *settings.items())) not in own:
            last = [*(other for other in runs if other is not run), run]
            own[key] = build_datasets(results, last, select, only=cells)
            is_twice = sum(other.name == run.name for other in current) > 1
            name = f"{run.name} on {_machine(cells, results, run)}" if is_twice else run.name
            for dataset in own[key]:
                _as_current(dataset, f"study={name}")
    found = [dataset for of_run in own.values() for dataset in of_run]

    judged = _cells_of(found)
    workloads = {results.cells[cell].workload for cell in judged}
    # Such as imports. A dropped env of a judged workload would have no baseline here.
    if rest := {c for c in _cells_of(newest) if results.cells[c].workload not in workloads}:
        found += build_datasets(results, runs, select, only=rest)
    older = [ds for ds in datasets if ds.attrs["variant_number"] and _cells_of([ds]) - judged]
    for dataset in found:
        dataset.attrs |= {"variant_number": 0, "older_variants": 0}
    found[0].attrs["older_variants"] = len({ds.attrs["variant_number"] for ds in older})
    return found + older


def _selected(run: StudyRun, results: BenchmarkResults, select: Mapping[str, Any]) -> set[str]:
    cells = [results.cells[each.cell] for each in run.wants if each.cell in results.counted]
    known = selectable_names(list(results.cells.values())) if select else set()
    if not (by_cell := {name: value for name, value in select.items() if name in known}):
        return {cell.id for cell in cells}
    try:
        chosen = select_cells(list(results.cells.values()), by_cell)
    except SelectionError:
        return set()
    return {cell.id for cell in cells} & {cell.id for cell in chosen}


def _suits(datasets: list[xr.Dataset], cells: set[str], settings: Mapping[str, Any]) -> bool:
    alike = (ds for ds in datasets if all(ds.attrs.get(k) == settings.get(k) for k in _SETTINGS))
    return cells <= _cells_of(list(alike))


def _cells_of(datasets: list[xr.Dataset]) -> set[str]:
    return {cell for ds in datasets for cell in ds.variables["cell"].data.ravel().tolist()} - {""}


def _machine(cells: Collection[str], results: BenchmarkResults, run: StudyRun) -> str:
    trial = results.counted[min(cells)][-1]
    host = results.contexts[trial["context"]].node.get("host")
    return f"{host or results.cells[trial['cell']].arch} ({run.id[-4:]})"


def _as_current(dataset: xr.Dataset, label: str) -> None:
    dataset.attrs["variant"] = ", ".join(filter(None, [label, dataset.attrs["variant"]]))
