"""Selecting a store's instrumented trials, and arranging their values in arrays."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from chpce_lab.errors import LabError, SelectionError, suggest
from chpce_lab.profiles.datasets.trials import (
    InstrumentedTrial,
    StoreLike,
    as_store,
    failures,
    instrumented,
    why_none,
)
from chpce_lab.profiles.measured import WHOLE, Measured, Spot
from chpce_lab.store.datasets.dense import MAX_VALUES, Axis
from chpce_lab.store.datasets.variants import (
    matching,
    select_cells,
    selectable_names,
    split_variants,
)
from chpce_lab.store.records import Cell


@dataclass
class RepSeries:
    """The repetitions of one measurement of one cell."""

    cell: Cell
    instrument: str
    reps: list[Measured] = field(default_factory=list)


@dataclass
class Selection:
    """The measurements of the selected cells. `series` is ordered from the oldest to the newest."""

    benchmark: str
    baseline: str
    axes: dict[str, Axis]
    series: list[RepSeries]
    problems: list[str]
    phases: Any = None

    def place(self, cell: Cell) -> tuple[int, ...]:
        """Return a cell's index on each axis."""
        return tuple(axis.place[cell.value_of(name)] for name, axis in self.axes.items())

    def per_cell(self, values: Iterable[tuple[Cell, Any]], absent: Any) -> xr.Variable:
        """Return a variable over the cells' axes, with `absent` for the cells without a value."""
        array = np.full([len(axis) for axis in self.axes.values()], absent, dtype=object)
        for cell, value in values:
            array[self.place(cell)] = value
        return xr.Variable(list(self.axes), array.astype(type(absent)))

    def dataset(
        self,
        dim: str,
        variables: Mapping[str, Sequence[tuple[Cell, int, Spot, float]]],
        label: Callable[[Spot], str],
        used: Sequence[RepSeries],
    ) -> xr.Dataset:
        """Build a dataset from (cell, rep, spot, value) rows. Values at one index are summed."""
        first = next(iter(variables.values()))
        phases = list(dict.fromkeys([WHOLE, *(spot.phase for _, _, spot, _ in first)]))
        if self.phases is not None:
            keep = matching("phase", self.phases, phases)
            phases = [phase for phase, kept in zip(phases, keep, strict=True) if kept]
        own = {
            "phase": Axis(phases),
            "rep": Axis(rep for _, rep, _, _ in first),
            "rank": Axis(spot.rank for _, _, spot, _ in first),
            dim: Axis(label(spot) for _, _, spot, _ in first),
        }
        axes = self.axes | own
        shape = [len(axis) for axis in axes.values()]
        if (size := int(np.prod(shape, dtype=float))) > MAX_VALUES:
            raise SelectionError(
                f"{self.benchmark} would need {size:,} values, and the limit is {MAX_VALUES:,}. "
                "Select some, as in threads=64 or phase='all'."
            )
        positions = {series.cell.id: self.place(series.cell) for series in used}
        data = {}
        for name, rows in variables.items():
            sums: dict[tuple[int, ...], float] = defaultdict(float)
            for cell, rep, spot, value in rows:
                if spot.phase in own["phase"].place:
                    labels = zip(
                        own.values(), (spot.phase, rep, spot.rank, label(spot)), strict=True
                    )
                    sums[(*positions[cell.id], *(axis.place[at] for axis, at in labels))] += value
            array = np.full(shape, np.nan)
            if sums:
                array[tuple(np.array(list(sums)).T)] = list(sums.values())
            data[name] = (list(axes), array)
        coords: dict[str, Any] = {name: axis.labels for name, axis in axes.items()}
        coords["emulated"] = self.per_cell(((s.cell, s.cell.emulated) for s in used), False)
        skipped = [s for s in self.series if not any(rep.sources for rep in s.reps)]
        text = "\n".join([*_notes([*used, *skipped]), *self.problems])
        attrs = {"benchmark": self.benchmark, "baseline": self.baseline, "notes": text}
        return xr.Dataset(data, coords, attrs)


def _notes(used: Sequence[RepSeries]) -> list[str]:
    """Return each note once, prefixed by its envs unless it applies to all of them."""
    envs: dict[str, set[str]] = defaultdict(set)
    for series in used:
        for note in (note for rep in series.reps for note in rep.notes):
            envs[note].add(series.cell.env)
    every = {series.cell.env for series in used}
    return [
        note if own == every else f"In {', '.join(sorted(own))}: {note}"
        for note, own in envs.items()
    ]


def select_series(
    store: StoreLike, benchmark: str, select: Mapping[str, Any], wanted: Callable[[str], bool]
) -> Selection:
    """Read the trials of the `wanted` instruments, in the newest variant unless one is selected."""
    store, select = as_store(store), dict(select)
    if benchmark not in store.benchmarks():
        remedy = suggest(benchmark, store.benchmarks())
        raise SelectionError(f"{store.path} has no benchmark {benchmark!r}. {remedy}")
    results, trials = store.results(benchmark), instrumented(store, benchmark)
    if not trials:
        why = why_none(store, [benchmark])
        raise SelectionError(f"{benchmark} has no instrumented trial. {why}")
    phases, variant = select.pop("phase", None), select.pop("variant", 0)
    if "instrument" in select:
        keep = matching("instrument", select.pop("instrument"), [t.instrument for t in trials])
        trials = [trial for trial, kept in zip(trials, keep, strict=True) if kept]
    newest_first = [results.cells[key] for key in {t.record["cell"]: 0 for t in reversed(trials)}]
    valid = {*selectable_names(newest_first), "phase", "variant", "instrument"}
    if unknown := [name for name in select if name not in valid]:
        name = unknown[0]
        raise SelectionError(f"There is no {name!r} to select by. {suggest(name, valid)}")
    variants = split_variants(select_cells(newest_first, select), results.swept)
    cells = variants[matching("variant", variant, range(len(variants))).index(True)].cells
    cells.sort(key=lambda cell: (cell.env != store.baseline, cell.env))
    names = ("env", "arch", "threads", *results.swept)
    axes = {name: Axis(cell.value_of(name) for cell in cells) for name in names}
    selection = Selection(benchmark, store.baseline or "", axes, [], [], phases)
    selection.problems += failures(store, benchmark, wanted=wanted)
    _read(selection, {cell.id: cell for cell in cells}, [t for t in trials if wanted(t.instrument)])
    return selection


def _read(
    selection: Selection, cells: Mapping[str, Cell], trials: Sequence[InstrumentedTrial]
) -> None:
    by_key: dict[tuple[str, str], RepSeries] = {}
    for trial in trials:
        if not (cell := cells.get(trial.record["cell"])):
            continue
        try:
            measured = trial.measure()
        except LabError as error:
            selection.problems.append(f"Trial {trial.record['id']} is left out: {error}")
            continue
        ranks = len({spot.rank for spot in measured.values})
        if 0 < ranks < cell.ranks and trial.record["kind"] == "instrumented":
            why = f"only {ranks} of its {cell.ranks} ranks have output."
            selection.problems.append(f"Trial {trial.record['id']} is left out: {why}")
            continue
        series = by_key.pop((cell.id, trial.key), None) or RepSeries(cell, trial.instrument)
        series.reps.append(measured)
        by_key[cell.id, trial.key] = series
    selection.series = list(by_key.values())
