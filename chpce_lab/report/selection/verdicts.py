"""The verdicts of single metrics, made to agree with those of their whole store."""

from collections.abc import Sequence
from itertools import product

import pandas as pd
import xarray as xr

from chpce_lab.analysis.comparison import compare
from chpce_lab.analysis.comparison.stall_columns import with_timeouts
from chpce_lab.analysis.comparison.verdicts import verdict_table
from chpce_lab.analysis.diagnostics.failures import with_failures
from chpce_lab.analysis.table.columns import CELL_COLUMNS
from chpce_lab.report.answer.row_table import worst_first
from chpce_lab.report.selection.arrays import as_datasets
from chpce_lab.report.selection.scope import Scope
from chpce_lab.store.reads import recorded


def verdicts_of(scope: Scope, metrics: Sequence[xr.DataArray]) -> pd.DataFrame:
    """Compare a page's metrics. One that has no headline row gets only headline rows."""
    tables = [
        with_failed_trials(scope, compare(dataset, summary=scope.summary), dataset)[0]
        for dataset in as_datasets(metrics)
    ]
    sizes = {name: dims for table in tables for name, dims in table.attrs["sizes"].items()}
    none = verdict_table([], scope.summary).drop(columns=list(CELL_COLUMNS))
    rows = pd.concat([table for table in tables if len(table)] or [none], ignore_index=True)
    rows["headline"] |= ~rows.groupby(["benchmark", "metric"])["headline"].transform("any")
    rows.attrs = {"along": "env", "swept": {}, "sizes": sizes, "warnings": []}
    return rows


def with_failed_trials(
    scope: Scope, verdicts: pd.DataFrame, data: xr.DataArray | xr.Dataset
) -> tuple[pd.DataFrame, list[str]]:
    """Add what `compare` knows only from a store. Return the rows, and warnings of failures."""
    rows, cells = verdicts.copy(), data["cell"]
    of_baseline = (data["env"] == data.attrs["baseline"]) & (cells != "")
    is_emulated = of_baseline.any() and (data["emulated"].astype(bool) | ~of_baseline).all()
    rows.attrs["emulated_baseline"] = bool(is_emulated)
    if rows.empty or not (failed := _failed_trials(scope, data.attrs["benchmark"])):
        return rows, []
    dims = list(map(str, cells.dims))
    ids = dict(zip(product(*map(cells.get_index, dims)), cells.to_numpy().flat, strict=True))
    for column, env in zip(CELL_COLUMNS, ("against", "env"), strict=True):
        places = zip(*(rows[env if dim == "env" else dim] for dim in dims), strict=True)
        rows[column] = [ids.get(place, "") for place in places]
    rows = with_timeouts(rows, [pd.DataFrame(failed, columns=["cell", "status"])] * 2)
    rows, one_sided, _ = with_failures(rows, scope.store, scope.store)
    return rows.drop(columns=list(CELL_COLUMNS)), one_sided


def worst_and_headline(
    metrics: Sequence[xr.DataArray], verdicts: pd.DataFrame, most: int
) -> list[xr.DataArray]:
    """Choose `most` metrics, the worst first. Headline ones get at least half of the places."""
    names = ((row["benchmark"], row["metric"]) for row in worst_first(verdicts.to_dict("records")))
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys(names))}
    ranked = sorted(metrics, key=lambda m: ranks.get((m.attrs["benchmark"], m.name), len(ranks)))
    headline = [at for at, metric in enumerate(ranked) if metric.attrs["headline"]]
    chosen = list(dict.fromkeys([*headline[: most // 2], *range(most)]))[:most]
    return [ranked[at] for at in sorted(chosen)]


@recorded
def _failed_trials(scope: Scope, benchmark: str) -> list[tuple[str, str]]:
    counted = scope.store.results(benchmark).counted
    statuses = {(cell, trial["status"]) for cell, trials in counted.items() for trial in trials}
    return sorted(pair for pair in statuses if pair[1] != "ok")
