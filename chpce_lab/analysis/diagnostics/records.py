"""Finding the trials and cells that a table's rows were computed from."""

from typing import Any

import pandas as pd

from chpce_lab.analysis.table.columns import CELL_COLUMNS
from chpce_lab.analysis.table.wording import row_key
from chpce_lab.store import Store
from chpce_lab.store.records import Cell

# Nobody reads the suspects of more rows, and pandas copies a table's attrs at every step.
_MOST_SLOWER_ROWS = 50


def trials_behind(
    table: pd.DataFrame, baseline_trials: pd.DataFrame, value_trials: pd.DataFrame
) -> list[pd.DataFrame]:
    """Return the timed trials of each side. Within one store, pass the same trials for both."""
    return [
        trials[trials["cell"].isin(table[column]) & trials["rep"].notna()]
        for trials, column in zip((baseline_trials, value_trials), CELL_COLUMNS, strict=True)
    ]


def cells_behind(table: pd.DataFrame, before: Store, after: Store) -> tuple[list[Cell], list[Cell]]:
    """Return the cells of the table's baselines, and those that are compared with them."""
    sides = list[Cell](), list[Cell]()
    for store, column, cells in zip((before, after), CELL_COLUMNS, sides, strict=True):
        for benchmark, keys in table.groupby("benchmark", sort=False)[column]:
            known = store.results(str(benchmark)).cells
            cells += [known[key] for key in keys.unique() if key in known]
    return sides


def slower_rows(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Return by `row_key` one slower row for each pair of cells that has any, with those cells."""
    is_shown = table["headline"] | table["confirmed"]
    slower = table[(table["verdict"] == "slower") & is_shown & ~table["control"]]
    slower = slower.sort_values(["headline", "overhead"], ascending=False, kind="stable")
    return {
        row_key(row): {
            **{name: row[name] for name in ("benchmark", *CELL_COLUMNS)},
            "wall_time_gap": row["value"] - row["baseline"] if row["metric"] == "wall_time" else 0,
        }
        for row in slower.drop_duplicates(list(CELL_COLUMNS))[:_MOST_SLOWER_ROWS].to_dict("records")
        if all(row[column] for column in CELL_COLUMNS)
    }
