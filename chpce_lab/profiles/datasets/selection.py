"""From a store's instrumented trials to one array of values over cells, phases, reps and ranks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from chpce_lab.errors import LabError, SelectionError, suggest
from chpce_lab.profiles.datasets.trials import Instrumented, StoreLike, as_store, instrumented
from chpce_lab.profiles.measured import WHOLE, Measured, Spot
from chpce_lab.store.cube import MOST_VALUES, Axis
from chpce_lab.store.records import Cell
from chpce_lab.store.variants import matching, select_cells, selectable_names, split_variants


@dataclass
class Series:
    """The repetitions of one measurement of one cell."""

    cell: Cell
    instrument: str
    reps: list[Measured] = field(default_factory=list)


@dataclass
class Gathered:
    """What the chosen cells' trials measured. `series` runs from the oldest to the newest."""

    benchmark: str
    baseline: str
    axes: dict[str, Axis]
    series: list[Series]
    problems: list[str]
    phases: Any = None

    def place(self, cell: Cell) -> tuple[int, ...]:
        return tuple(axis.place[cell.value_of(name)] for name, axis in self.axes.items())

    def per_cell(self, values: Iterable[tuple[Cell, Any]], absent: Any) -> xr.Variable:
        array = np.full([len(axis) for axis in self.axes.values()], absent, dtype=object)
        for cell, value in values:
            array[self.place(cell)] = value
        return xr.Variable(list(self.axes), array.astype(type(absent)))

    def dataset(
        self,
        dim: str,
        variables: Mapping[str, Sequence[tuple[Cell, int, Spot, float]]],
        label: Callable[[Spot], str],
        used: Sequence[Series],
    ) -> xr.Dataset:
        """Scatter rows of cell, rep, spot and value. Values that meet in one place are added."""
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
        if (size := int(np.prod(shape, dtype=float))) > MOST_VALUES:
            raise SelectionError(
                f"{self.benchmark} would need {size:,} values, and the limit is {MOST_VALUES:,}. "
                "Select some, as in threads=64 or phase='all'."
            )
        places = {series.cell.id: self.place(series.cell) for series in used}
        data = {}
        for name, rows in variables.items():
            sums: dict[tuple[int, ...], float] = defaultdict(float)
            for cell, rep, spot, value in rows:
                if spot.phase in own["phase"].place:
                    labels = zip(
                        own.values(), (spot.phase, rep, spot.rank, label(spot)), strict=True
                    )
                    sums[(*places[cell.id], *(axis.place[at] for axis, at in labels))] += value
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


def _notes(used: Sequence[Series]) -> list[str]:
    """Return each note once, with its envs unless it holds for all."""
    envs: dict[str, set[str]] = defaultdict(set)
    for series in used:
        for note in (note for rep in series.reps for note in rep.notes):
            envs[note].add(series.cell.env)
    every = {series.cell.env for series in used}
    return [
        note if own == every else f"In {', '.join(sorted(own))}: {note}"
        for note, own in envs.items()
    ]


def gather(
    store: StoreLike, benchmark: str, select: Mapping[str, Any], wanted: Callable[[str], bool]
) -> Gathered:
    """Read the trials of the `wanted` instruments, in the newest variant unless one is selected."""
    store, select = as_store(store), dict(select)
    if benchmark not in store.benchmarks():
        remedy = suggest(benchmark, store.benchmarks())
        raise SelectionError(f"{store.path} has no benchmark {benchmark!r}. {remedy}")
    results, trials = store.results(benchmark), instrumented(store, benchmark)
    if not trials:
        raise SelectionError(
            f"{benchmark} has no instrumented trial. "
            "Add `instruments: [papi, tau]` to the study and run it again."
        )
    phases, variant = select.pop("phase", None), select.pop("variant", 0)
    if "instrument" in select:
        keep = matching("instrument", select.pop("instrument"), [t.instrument for t in trials])
        trials = [trial for trial, kept in zip(trials, keep, strict=True) if kept]
    newest_first = [results.cells[key] for key in {t.record["cell"]: 0 for t in reversed(trials)}]
    valid = {*selectable_names(newest_first), "phase", "variant", "instrument"}
    for name in select.keys() - valid:
        raise SelectionError(f"There is no {name!r} to select by. {suggest(name, valid)}")
    variants = split_variants(select_cells(newest_first, select), results.swept)
    cells = variants[matching("variant", variant, range(len(variants))).index(True)].cells
    cells.sort(key=lambda cell: (cell.env != store.baseline, cell.env))
    names = ("env", "arch", "threads", *results.swept)
    axes = {name: Axis(cell.value_of(name) for cell in cells) for name in names}
    found = Gathered(benchmark, store.baseline or "", axes, [], [], phases)
    _read(found, {cell.id: cell for cell in cells}, [t for t in trials if wanted(t.instrument)])
    return found


def _read(found: Gathered, cells: Mapping[str, Cell], trials: Sequence[Instrumented]) -> None:
    by_key: dict[tuple[str, str], Series] = {}
    for trial in trials:
        if not (cell := cells.get(trial.record["cell"])):
            continue
        try:
            measured = trial.measure()
        except LabError as error:
            found.problems.append(f"Trial {trial.record['id']} is left out: {error}")
            continue
        ranks = len({spot.rank for spot in measured.values})
        if 0 < ranks < cell.ranks and trial.record["kind"] == "instrumented":
            why = f"only {ranks} of its {cell.ranks} ranks have output."
            found.problems.append(f"Trial {trial.record['id']} is left out: {why}")
            continue
        series = by_key.pop((cell.id, trial.key), None) or Series(cell, trial.instrument)
        series.reps.append(measured)
        by_key[cell.id, trial.key] = series
    found.series = list(by_key.values())
