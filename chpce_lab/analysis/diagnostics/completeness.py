"""Checks that a table's results are complete and comparable. Each finding fails the gate."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from chpce_lab.analysis.descriptive.selection import positions
from chpce_lab.analysis.table.columns import BETWEEN_STORES, CELL_COLUMNS
from chpce_lab.analysis.table.wording import counted, describe, some_of
from chpce_lab.store import Store

# Rank methods tolerate a few lost trials, if both sides lose them alike.
_SHARE_TIMED_OUT = 0.2
# Parameters that may differ between two stores without changing the problem that is solved.
_PARSING_KEYS = {"metrics", "ranks_regex"}
_LOCATION_KEYS = {"path", "launcher", "modules", "workdir"}
_PLACE = ("benchmark", "env", "arch", "threads")


def unfinished_cells(store: Store, select: Mapping[str, list[Any]]) -> list[str]:
    """Return sentences on the store's damaged records, and its unfinished and skipped cells."""
    missing = []
    if damage := list(store.damage):
        missing.append(f"The store has {counted(len(damage), 'unreadable record')}: {damage[0]}")
    cells = store.progress()
    columns = [name for name in ("benchmark", "env", "arch", "threads", "nodes") if name in cells]
    shown = columns[:2] + [name for name in columns[2:] if cells[name].nunique() > 1]
    for name in select.keys() & columns:
        cells = cells.iloc[positions(cells[name], select[name])]
    for state, text in {"incomplete": "Unfinished", "skipped": "Skipped"}.items():
        if rows := cells[cells["state"] == state].to_dict("records"):
            names = (describe(row, shown) for row in rows)
            missing.append(f"{text}: {some_of(names)}. chpce status says why.")
    return missing


def unjudged_cells(table: pd.DataFrame, store: Store, select: Mapping[str, list[Any]]) -> list[str]:
    """Return a sentence on the cells that a study compares, and that have no row.

    It is empty if `select` is by more than a cell's place, since then such cells are expected.
    """
    if select.keys() - set(_PLACE):
        return []
    judged = {cell for column in CELL_COLUMNS for cell in table[column].unique()}
    lacking = [
        {"study": run.name, **vars(planned)}
        for run in store.latest_runs()
        for planned in run.wants
        if planned.cell not in judged and planned.cell != planned.baseline_cell
    ]
    cells = pd.DataFrame(lacking, columns=["study", *_PLACE])
    for name in select:
        cells = cells.iloc[positions(cells[name], select[name])]
    names = [describe(row, ["study", "benchmark", "env"]) for row in cells.to_dict("records")]
    if not names:
        return []
    return [
        f"Asked for, and not judged: {some_of(names)}. chpce run measures what the store lacks."
    ]


def trial_problems(
    table: pd.DataFrame, sides: list[pd.DataFrame], before: Store, after: Store
) -> list[str]:
    """Return sentences on timeouts, and on two stores that share trials or differ in parameters.

    `sides` is from `trials_behind`.
    """
    found = _timeouts(pd.concat(sides).drop_duplicates("trial"))
    if table.attrs["along"] == BETWEEN_STORES:
        found += _copies(*sides) + _other_parameters(table, before, after)
    return found


def _timeouts(trials: pd.DataFrame) -> list[str]:
    trials = trials.assign(timed_out=trials["status"] == "timeout")
    counts = (
        trials.groupby(["benchmark", "env", "cell"])["timed_out"].agg(["sum", "size"]).reset_index()
    )
    rows = counts[counts["sum"] >= _SHARE_TIMED_OUT * counts["size"]].to_dict("records")
    if not rows:
        return []
    where = (f"{r['sum']} of {r['size']} trials of {r['benchmark']} in {r['env']}" for r in rows)
    return [
        f"The time limit ended {some_of(where)}, so the slowest are not counted. "
        "Raise `timeout`, and run into an empty store."
    ]


def _copies(before: pd.DataFrame, after: pd.DataFrame) -> list[str]:
    copied = after[after["trial"].isin(before["trial"])]
    if copied.empty:
        return []
    return [
        f"Both stores hold the same {counted(len(copied), 'trial')} of "
        f"{some_of(copied['benchmark'])}, which hides any change. Run into an empty store."
    ]


def _other_parameters(table: pd.DataFrame, before: Store, after: Store) -> list[str]:
    differences = []
    for name, pairs in table.groupby("benchmark", sort=False):
        earlier, later = (store.results(str(name)).cells for store in (before, after))
        for one, other in pairs[list(CELL_COLUMNS)].drop_duplicates().to_numpy():
            if one in earlier and other in later:
                old, new = earlier[one].parameters, later[other].parameters
                differences += [
                    f"{name} had {key}={str(old[key])[:40]} and has {str(new[key])[:40]}"
                    for key in sorted((old.keys() & new.keys()) - _PARSING_KEYS - _LOCATION_KEYS)
                    if old[key] != new[key]
                ]
    if not differences:
        return []
    return [f"The stores ran different problems: {some_of(differences)}. Set them equal."]
