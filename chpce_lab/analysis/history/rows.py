"""The verdict rows of all measurements, computed as `compare` does but in large batches."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from chpce_lab.analysis.comparison.pairing import Contrast, Samples, line_up
from chpce_lab.analysis.comparison.stall_columns import with_timeouts
from chpce_lab.analysis.comparison.verdicts import verdict_rows, verdict_table
from chpce_lab.analysis.history import columns
from chpce_lab.analysis.history.measurements import (
    Measurement,
    measurements_of,
    requests_by_benchmark,
)
from chpce_lab.analysis.stats.intervals import median_interval
from chpce_lab.analysis.stats.multiplicity import ERROR_RATE
from chpce_lab.analysis.table.columns import LEADING, TRAILING
from chpce_lab.store import Store
from chpce_lab.store.datasets.dense import DenseGrid
from chpce_lab.store.datasets.study_rows import study_sizes, with_study_rows
from chpce_lab.store.results import BenchmarkResults

_VALUES_AT_ONCE = 2_000_000
_OWN = (columns.STARTED, columns.DIFFERS, columns.BASELINE_LOW, columns.BASELINE_HIGH)
# A dimension of the batches, which counts their measurements. `line_up` knows it as `env`.
_NUMBER = "env"


def measured_rows(store: Store) -> pd.DataFrame:
    """Return a row for each metric and measurement. Those of one `ROW` are in order."""
    runs, sizes, parts = store.study_runs(), None, []
    for name, requests in sorted(requests_by_benchmark(runs).items()):
        results = store.results(name)
        sizes = sizes or study_sizes(results, runs)
        if measured := list(measurements_of(results, requests, store.latest_runs())):
            parts.append(_rows_of(results, measured, sizes))
    table = pd.concat([part for part in parts if len(part)] or [_no_rows()], ignore_index=True)
    dims = columns.row_dimensions(table)
    identity = [*LEADING, *dims, "against", "units", "better"]
    table[columns.ROW] = table.groupby(identity, sort=False, dropna=False).ngroup()
    milliseconds = (table[columns.STARTED] * 1000).astype("int64")
    table[columns.STARTED] = pd.to_datetime(milliseconds, unit="ms", utc=True)
    return table[[*LEADING, *dims, *TRAILING, *_OWN, columns.ROW, columns.NEWEST]]


def _no_rows() -> pd.DataFrame:
    names = [*LEADING, "env", "arch", "threads", *TRAILING, *_OWN]
    return verdict_table([], "median").reindex(columns=names).assign(**{columns.NEWEST: False})


def _rows_of(
    results: BenchmarkResults, measured: Sequence[Measurement], sizes: Mapping[str, int]
) -> pd.DataFrame:
    batches = [
        _judged(samples)
        for numbers in _batches(results, measured)
        for samples in line_up(_contrast(results, measured, numbers, sizes))
    ]
    if not batches:  # Every trial failed.
        return _no_rows()
    table = pd.concat(batches, ignore_index=True)
    ended = [(t["cell"], t["status"]) for t in results.trials if t["rep"] is not None]
    table = with_timeouts(table, 2 * [pd.DataFrame(ended, columns=["cell", "status"])])
    several_studies = len({each.run.name for each in measured}) > 1
    about = pd.DataFrame(
        {
            **{_free(name): value for name, value in each.position(results.swept).items()},
            "variant": each.run.name if several_studies else "",
            "control": each.cell.env == each.run.control,
            columns.STARTED: each.started,
            columns.DIFFERS: each.differs,
            columns.NEWEST: each.is_newest,
        }
        for each in measured
    )
    table = table.sort_values(_NUMBER, kind="stable", ignore_index=True)
    about = about.iloc[table[_NUMBER]].reset_index(drop=True)
    return pd.concat([about, table.drop(columns=about.columns, errors="ignore")], axis=1)


def _free(name: str) -> str:
    """Return the column of a swept parameter, whose name may be that of a history's column."""
    return f"parameter {name}" if name in columns.HISTORY_COLUMNS else name


def _batches(results: BenchmarkResults, measured: Sequence[Measurement]) -> Iterator[list[int]]:
    """Yield the numbers of measurements that have one margin and one kind of metrics."""
    alike: dict[tuple[object, ...], list[int]] = defaultdict(list)
    values: dict[tuple[object, ...], int] = defaultdict(int)
    for number, each in enumerate(measured):
        trials = results.counted[each.baseline.id]
        # Rounds are padded to the most in a batch, so a batch has similar numbers of them.
        key = each.run.margin, repr(each.cell.metrics), (trials[-1]["rep"] // 32).bit_length()
        alike[key].append(number)
        values[key] += sum(len(trial["values"]) for trial in trials)
        if values[key] > _VALUES_AT_ONCE:
            values[key] = 0
            yield alike.pop(key)
    yield from alike.values()


def _contrast(
    results: BenchmarkResults,
    measured: Sequence[Measurement],
    numbers: list[int],
    sizes: Mapping[str, int],
) -> Contrast:
    chosen = [measured[number] for number in numbers]
    cells = {cell.id: cell for each in chosen for cell in (each.baseline, each.cell)}
    dataset = with_study_rows(DenseGrid(results, [*cells.values()], ("id",)).dataset(), sizes)
    dataset.attrs["benchmark"] = results.benchmark
    baseline, others = (
        dataset.sel(id=ids).rename(id=_NUMBER).assign_coords({_NUMBER: numbers})
        for ids in ([each.baseline.id for each in chosen], [each.cell.id for each in chosen])
    )
    return Contrast(baseline, others, _NUMBER, "", chosen[0].run.margin)


def _judged(samples: Samples) -> pd.DataFrame:
    rates = np.nan_to_num(samples.confirmation_rates, nan=ERROR_RATE)
    budgets = np.column_stack([np.full(len(rates), ERROR_RATE), rates, rates])
    in_whole_rounds = ~samples.paired[:, None] | ~np.isnan(samples.values)
    low, high = median_interval(np.where(in_whole_rounds, samples.baseline, np.nan), ERROR_RATE)
    ends = {columns.BASELINE_LOW: low, columns.BASELINE_HIGH: high}
    return verdict_rows(samples, budgets, "median").assign(**ends)
