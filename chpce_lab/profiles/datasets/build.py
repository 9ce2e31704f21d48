"""A store's counters and profiles as datasets, derived from the instruments' raw output."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from chpce_lab.errors import SelectionError, suggest
from chpce_lab.profiles.datasets.selection import Gathered, Series, gather
from chpce_lab.profiles.datasets.trials import PROFILERS, StoreLike
from chpce_lab.profiles.functions import COMPUTE
from chpce_lab.profiles.measured import TIME, Spot
from chpce_lab.profiles.readers.counts import is_seconds
from chpce_lab.profiles.sources import SOURCES, weakest
from chpce_lab.store.records import Cell
from chpce_runners.instruments.events import EVENTS

OTHER = "[other]"
_SMALLEST_SHARE = 1e-3

_Row = tuple[Cell, int, Spot, float]


def counters(
    store: StoreLike, benchmark: str, /, *, source: str | None = None, **select: Any
) -> xr.Dataset:
    """Return `value` over env, arch, threads, the swept parameters, phase, rep, rank and event.

    The coordinates `source` and `instrument` say where each value comes from. Of several sources,
    an event takes the most direct one that every env has, unless `source` names one. What was not
    counted is NaN. `select` works as in `Store.dataset`, and also takes `phase` and `instrument`.
    """
    if source not in (None, *SOURCES):
        raise SelectionError(f"There is no source {source!r}. {suggest(str(source), SOURCES)}")
    found = gather(store, benchmark, select, lambda instrument: instrument not in PROFILERS)
    counted = {event: None for s in found.series for rep in s.reps for event in rep.sources}
    chosen = {
        event: best
        for event in [
            *(name for name in EVENTS if name in counted),
            *sorted(counted - EVENTS.keys()),
        ]
        if (best := _choose(found, event, source))
    }
    rows = [row for event, best in chosen.items() for row in _rows(best, event, functions=False)]
    if not rows:
        raise _nothing(found, f"{source or ''} counters".strip(), "papi")
    used = [series for best in chosen.values() for series in best]
    dataset = found.dataset("event", {"value": rows}, lambda spot: spot.quantity, used)
    events = dataset["event"].to_numpy().tolist()
    origins = [_origin(found, chosen[event], event) for event in events]
    dims = (*found.axes, "event")
    coords = {name: (dims, np.stack([one[name] for one in origins], -1)) for name in origins[0]}
    return dataset.assign_coords(coords).assign_coords(unit=("event", list(map(_unit, events))))


def profile(store: StoreLike, benchmark: str, /, metric: str = TIME, **select: Any) -> xr.Dataset:
    """Return `exclusive` and `calls` over env, arch, threads, ..., phase, rep, rank and function.

    `metric` is `time`, in seconds, or an event that TAU or cachegrind counted per function. A
    rank's threads are added up. Functions that nowhere reach 0.1% are joined as `[other]`. `calls`
    is NaN for a sampled function. `select` works as in `counters`.
    """
    found = gather(store, benchmark, select, lambda instrument: instrument not in ("papi", "perf"))
    chosen = _choose(found, metric, None)
    if not (rows := _rows(chosen, metric, functions=True)):
        known = {name for series in found.series for rep in series.reps for name in rep.sources}
        if known and metric != TIME:
            raise SelectionError(f"No profile has the metric {metric!r}. {suggest(metric, known)}")
        raise _nothing(found, "profile", "tau")
    categories = {
        k: v for series in chosen for rep in series.reps for k, v in rep.categories.items()
    }
    kept = _notable(rows) | {name for name, kind in categories.items() if kind != COMPUTE}
    rows.sort(key=lambda row: row[2].function not in kept)
    calls = [row for row in _rows(chosen, metric, True, "calls") if row[2].function in kept]
    dataset = found.dataset(
        "function",
        {"exclusive": rows, "calls": calls},
        lambda spot: spot.function if spot.function in kept else OTHER,
        chosen,
    )
    dataset["exclusive"].attrs["units"] = _unit(metric)
    dataset.attrs["metric"] = metric
    kinds = [categories.get(name, COMPUTE) for name in dataset["function"].to_numpy()]
    return dataset.assign_coords(
        {**_origin(found, chosen, metric), "category": ("function", kinds)}
    )


def _source(series: Series, quantity: str) -> str:
    return weakest(rep.sources.get(quantity, "") for rep in series.reps)


def _choose(found: Gathered, quantity: str, source: str | None) -> list[Series]:
    """Return one series for each cell that has the quantity. Like is compared with like."""
    offers: dict[str, list[Series]] = defaultdict(list)
    for series in reversed(found.series):
        if (own := _source(series, quantity)) and source in (None, own):
            offers[series.cell.id].append(series)

    def way(series: Series) -> tuple[str, str, str]:
        return series.cell.workload, series.instrument, _source(series, quantity)

    def merit(series: Series) -> tuple[int, int, int]:
        directness = SOURCES.index(_source(series, quantity))
        return -envs[way(series)], directness, -series.reps[-1].detail

    envs = Counter(key for own in offers.values() for key in {way(series) for series in own})
    return [min(own, key=merit) for own in offers.values()]


def _rows(
    chosen: Sequence[Series], quantity: str, functions: bool, of: str = "values"
) -> list[_Row]:
    return [
        (series.cell, number, spot, value)
        for series in chosen
        for number, rep in enumerate(series.reps)
        for spot, value in getattr(rep, of).items()
        if spot.quantity == quantity and bool(spot.function) == functions
    ]


def _notable(rows: Sequence[_Row]) -> set[str]:
    totals: dict[tuple[str, str], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for cell, _, spot, value in rows:
        totals[cell.id, spot.phase][spot.function] += value
    least = {key: _SMALLEST_SHARE * sum(own.values()) for key, own in totals.items()}
    return {name for key, own in totals.items() for name, v in own.items() if v >= least[key]}


def _origin(found: Gathered, chosen: Sequence[Series], quantity: str) -> dict[str, xr.Variable]:
    return {
        "source": found.per_cell(((s.cell, _source(s, quantity)) for s in chosen), ""),
        "instrument": found.per_cell(((s.cell, s.instrument) for s in chosen), ""),
    }


def _unit(quantity: str) -> str:
    return "s" if quantity == TIME or is_seconds(quantity) else "count"


def _nothing(found: Gathered, what: str, instrument: str) -> SelectionError:
    remedy = f"Add {instrument} to the study's `instruments:` and run it again."
    notes = dict.fromkeys(note for s in found.series for rep in s.reps for note in rep.notes)
    why = " ".join([*found.problems[:1], *notes]) or remedy
    return SelectionError(f"{found.benchmark} has no {what}. {why}")
