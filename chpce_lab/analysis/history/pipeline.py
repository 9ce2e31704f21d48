"""`history`, which runs the steps from a store to its table."""

from collections.abc import Mapping
from os import PathLike

import pandas as pd

from chpce_lab.analysis.comparison import compare
from chpce_lab.analysis.descriptive.selection import as_selection, positions, require_known
from chpce_lab.analysis.history import columns
from chpce_lab.analysis.history.cache import rows_of
from chpce_lab.analysis.history.steps import with_steps
from chpce_lab.analysis.table.missing import with_missing
from chpce_lab.errors import LabError, suggest
from chpce_lab.store import Store, open_store


def history(
    store: Store | str | PathLike[str],
    *,
    select: Mapping[str, object] | None = None,
    since: object = None,
) -> pd.DataFrame:
    """Return every result of a store's studies in order, with the steps between them.

    Parameters
    ----------
    store : Store or path
        `run(..., fresh=True)` adds a result, and so does a run with another image or binary.
    select : mapping, optional
        The values to keep, by `benchmark`, `metric` or any dimension. It changes no step.
    since : str or datetime, optional
        Leave out the results that started before this time, in UTC unless it says otherwise.

    Returns
    -------
    pandas.DataFrame
        The columns of `compare`, for each measurement of each of its rows. `started` is its time,
        `changed` marks a confirmed step of the environment, and `differs` says what else changed
        then. `machine changed` marks a step of the baseline. docs/history.md lists the others.

    Examples
    --------
    >>> from chpce_lab.shipped import shipped
    >>> table = history(shipped("data") / "sample", select={"benchmark": "micro-stream"})
    >>> bool(table["changed"].any())
    False
    """
    store = store if isinstance(store, Store) else open_store(store)
    table = rows_of(store)
    missing, warnings, table.attrs = table.attrs["missing"], table.attrs["gate_warnings"], {}
    if table.empty:
        missing.insert(
            0,
            "Nothing to follow over time: that takes a study with two environments or a sweep, "
            "and a finished round. Imported results have no history.",
        )
    elif since is not None:
        table = with_steps(_since(table, since))
    table = _selected(table, select)
    if missing and select and not table.empty:  # What is missing may not have been selected.
        chosen = {name: values for name, values in select.items() if name != "variant"}
        missing = compare(store, select=chosen).attrs["missing"]
    own = list(columns.HISTORY_COLUMNS)
    table = table[[*table.columns.difference(own, sort=False), *own]]
    table = table.sort_values(columns.ROW, kind="stable", ignore_index=True)
    table.attrs = {"warnings": missing + warnings}
    return with_missing(table, missing)


def _since(table: pd.DataFrame, since: object) -> pd.DataFrame:
    start = pd.to_datetime(str(since), utc=True, format="ISO8601", errors="coerce")
    if pd.isna(start):
        raise LabError(f"Cannot read the date {since!r}. Write it like 2026-03-31.")
    # The newest result is always kept, since the gate must never pass without it.
    later = table[columns.STARTED] >= start
    if not later.any():
        raise LabError(f"No result is from {since} or later. `chpce history` shows their dates.")
    return table[later | table[columns.NEWEST]]


def _selected(table: pd.DataFrame, select: Mapping[str, object] | None) -> pd.DataFrame:
    names, whole = ["benchmark", "variant", "metric", *columns.row_dimensions(table)], table
    for name, wanted in as_selection(select).items():
        if name not in names:
            raise LabError(f"There is no dimension {name!r} to select. {suggest(name, names)}")
        require_known(name, wanted, known := whole[name].dropna().unique())
        table = table[table[name].isin([known[at] for at in positions(known, wanted)])]
    return table
