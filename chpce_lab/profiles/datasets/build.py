"""A store's counters and profiles as datasets, derived from the instruments' raw output."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from chpce_lab.errors import SelectionError, suggest
from chpce_lab.profiles.datasets.selection import RepSeries, Selection, select_series
from chpce_lab.profiles.datasets.trials import PROFILERS, StoreLike
from chpce_lab.profiles.functions import COMPUTE, library_column
from chpce_lab.profiles.measured import TIME, Spot, is_seconds
from chpce_lab.profiles.sources import SOURCES, weakest
from chpce_lab.store.records import Cell
from chpce_runners.instruments.events import EVENTS

OTHER = "[other]"
_SMALLEST_SHARE = 1e-3

_Row = tuple[Cell, int, Spot, float]


def counters(
    store: StoreLike, benchmark: str, /, *, source: str | None = None, **select: Any
) -> xr.Dataset:
    """Return the event counts of a benchmark's instrumented trials.

    Parameters
    ----------
    store
        A store, or its folder.
    benchmark
        The benchmark's name in the store.
    source
        Use only ``"hardware"``, ``"software"``, ``"multiplexed"`` or ``"simulated"`` counts. By
        default each event takes the most direct source that every env has.
    **select
        As in `Store.dataset`, and also `phase` and `instrument`.

    Returns
    -------
    xarray.Dataset
        `value` over env, arch, threads, the swept parameters, phase, rep, rank and event. It is NaN
        for what was not counted. The coordinates `source` and `instrument` give its origin.

    Examples
    --------
    ::

        counters("results", "micro-stream", threads=2)["value"].sum("rank")
    """
    if source not in (None, *SOURCES):
        raise SelectionError(f"There is no source {source!r}. {suggest(str(source), SOURCES)}")
    selection = select_series(
        store, benchmark, select, lambda instrument: instrument not in PROFILERS
    )
    counted = {event: None for s in selection.series for rep in s.reps for event in rep.sources}
    chosen = {
        event: best
        for event in [
            *(name for name in EVENTS if name in counted),
            *sorted(counted - EVENTS.keys()),
        ]
        if (best := _choose(selection, event, source))
    }
    rows = [row for event, best in chosen.items() for row in _rows(best, event, functions=False)]
    if not rows:
        raise _no_data_error(selection, f"{source or ''} counters".strip(), "papi")
    used = [series for best in chosen.values() for series in best]
    dataset = selection.dataset("event", {"value": rows}, lambda spot: spot.quantity, used)
    events = dataset["event"].to_numpy().tolist()
    origins = [_provenance(selection, chosen[event], event) for event in events]
    dims = (*selection.axes, "event")
    coords = {name: (dims, np.stack([one[name] for one in origins], -1)) for name in origins[0]}
    return dataset.assign_coords(coords).assign_coords(unit=("event", list(map(_unit, events))))


def profile(store: StoreLike, benchmark: str, /, metric: str = TIME, **select: Any) -> xr.Dataset:
    """Return the time or the counts per function of a benchmark's instrumented trials.

    Parameters
    ----------
    store
        A store, or its folder.
    benchmark
        The benchmark's name in the store.
    metric
        ``"time"``, in seconds, or an event that TAU or cachegrind counted per function.
    **select
        As in `Store.dataset`, and also `phase` and `instrument`.

    Returns
    -------
    xarray.Dataset
        `exclusive` and `calls` over env, arch, threads, the swept parameters, phase, rep, rank and
        function. A rank's threads are summed. Functions that stay below 0.1% everywhere are joined
        as ``[other]``. `calls` is NaN for a sampled function. The coordinate `library` names each
        function's file in each env.

    Examples
    --------
    ::

        profile("results", "hpcc", phase="HPL")["exclusive"].median("rep")
    """
    selection = select_series(
        store, benchmark, select, lambda instrument: instrument not in ("papi", "perf")
    )
    chosen = _choose(selection, metric, None)
    if not (rows := _rows(chosen, metric, functions=True)):
        known = {name for series in selection.series for rep in series.reps for name in rep.sources}
        if known and metric != TIME:
            raise SelectionError(f"No profile has the metric {metric!r}. {suggest(metric, known)}")
        raise _no_data_error(selection, "profile", "tau")
    categories = {
        k: v for series in chosen for rep in series.reps for k, v in rep.categories.items()
    }
    kept = _significant_functions(rows) | {
        name for name, kind in categories.items() if kind != COMPUTE
    }
    rows.sort(key=lambda row: row[2].function not in kept)
    calls = [row for row in _rows(chosen, metric, True, "calls") if row[2].function in kept]
    dataset = selection.dataset(
        "function",
        {"exclusive": rows, "calls": calls},
        lambda spot: spot.function if spot.function in kept else OTHER,
        chosen,
    )
    dataset["exclusive"].attrs["units"] = _unit(metric)
    dataset.attrs["metric"] = metric
    kinds = [categories.get(name, COMPUTE) for name in dataset["function"].to_numpy()]
    libraries = _libraries(selection, chosen, dataset["function"].to_numpy().tolist())
    return dataset.assign_coords(
        {
            **_provenance(selection, chosen, metric),
            "category": ("function", kinds),
            library_column(selection.axes): libraries,
        }
    )


def _libraries(
    selection: Selection, chosen: Sequence[RepSeries], functions: Sequence[str]
) -> xr.Variable:
    names = np.full([*map(len, selection.axes.values()), len(functions)], "", dtype=object)
    for series in chosen:
        names[selection.place(series.cell)] = [
            ", ".join(sorted({n for rep in series.reps for n in rep.libraries.get(f, ()) if n}))
            for f in functions
        ]
    return xr.Variable([*selection.axes, "function"], names.astype(str))


def _source(series: RepSeries, quantity: str) -> str:
    return weakest(rep.sources.get(quantity, "") for rep in series.reps)


def _choose(selection: Selection, quantity: str, source: str | None) -> list[RepSeries]:
    """Return one series for each cell that has the quantity.

    The instrument and source that most envs share are preferred, so that the envs are comparable.
    Ties go to the more direct source, then to the more detailed instrument, then to the newest.
    """
    candidates: dict[str, list[RepSeries]] = defaultdict(list)
    for series in reversed(selection.series):
        if (own := _source(series, quantity)) and source in (None, own):
            candidates[series.cell.id].append(series)

    def method(series: RepSeries) -> tuple[str, str, str]:
        return series.cell.workload, series.instrument, _source(series, quantity)

    def preference(series: RepSeries) -> tuple[int, int, int]:
        directness = SOURCES.index(_source(series, quantity))
        return -envs[method(series)], directness, -series.reps[-1].detail

    envs = Counter(key for own in candidates.values() for key in {method(series) for series in own})
    return [min(own, key=preference) for own in candidates.values()]


def _rows(
    chosen: Sequence[RepSeries], quantity: str, functions: bool, of: str = "values"
) -> list[_Row]:
    return [
        (series.cell, number, spot, value)
        for series in chosen
        for number, rep in enumerate(series.reps)
        for spot, value in getattr(rep, of).items()
        if spot.quantity == quantity and bool(spot.function) == functions
    ]


def _significant_functions(rows: Sequence[_Row]) -> set[str]:
    totals: dict[tuple[str, str], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for cell, _, spot, value in rows:
        totals[cell.id, spot.phase][spot.function] += value
    least = {key: _SMALLEST_SHARE * sum(own.values()) for key, own in totals.items()}
    return {name for key, own in totals.items() for name, v in own.items() if v >= least[key]}


def _provenance(
    selection: Selection, chosen: Sequence[RepSeries], quantity: str
) -> dict[str, xr.Variable]:
    return {
        "source": selection.per_cell(((s.cell, _source(s, quantity)) for s in chosen), ""),
        "instrument": selection.per_cell(((s.cell, s.instrument) for s in chosen), ""),
    }


def _unit(quantity: str) -> str:
    return "s" if quantity == TIME or is_seconds(quantity) else "count"


def _no_data_error(selection: Selection, what: str, instrument: str) -> SelectionError:
    remedy = f"Add {instrument} to the study's `instruments:` and run it again."
    notes = dict.fromkeys(note for s in selection.series for rep in s.reps for note in rep.notes)
    why = " ".join([*selection.problems[:3], *notes]) or remedy
    return SelectionError(f"{selection.benchmark} has no {what}. {why}")
