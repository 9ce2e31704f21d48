"""Finding the trials and cells that a table's rows were computed from."""

import pandas as pd

from chpce_lab.analysis.table.columns import CELL_COLUMNS
from chpce_lab.store import Store
from chpce_lab.store.records import Cell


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
