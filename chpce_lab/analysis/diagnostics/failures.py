"""Failed trials. They have no value, so a verdict speaks only of the trials that survived."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from chpce_lab.analysis.table.columns import BETWEEN_STORES, CELL_COLUMNS
from chpce_lab.analysis.table.wording import label, some_rows
from chpce_lab.store import Store
from chpce_lab.store.folder import StoreFolder
from chpce_lab.store.journal import Record
from chpce_lab.store.studies import Studies

_MOST_NAMED = 3


@dataclass(frozen=True)
class _Side:
    trials: int
    failed: list[Record]

    def __str__(self) -> str:
        return f"{len(self.failed)} of {self.trials}"


def with_failures(
    table: pd.DataFrame, before: Store, after: Store
) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Return the table, sentences on failures that fail the gate, and sentences on the others.

    Where one side failed more often than the other, a row is never equivalent.
    """
    found: dict[bool, list[str]] = {True: [], False: []}
    for rows, base, own in _failing_pairs(table, before, after):
        is_one_sided = len(base.failed) * own.trials != len(own.failed) * base.trials
        other = "before" if table.attrs["along"] == BETWEEN_STORES else "in the baseline"
        counts = f"{own} trials failed, and {base} {other}"
        if is_one_sided:
            table = table.copy() if not found[True] else table
            table.loc[rows & (table["verdict"] == "equivalent"), "verdict"] = "undecided"
            table.loc[rows, "note"] = [f"{counts}; {n}".rstrip("; ") for n in table["note"][rows]]
        if len(found[is_one_sided]) < _MOST_NAMED:
            reason = label((own.failed or base.failed)[-1]["reason"])[:80]
            where = some_rows(table, rows & (rows.cumsum() == 1))
            counts = f"In {where}, {counts} (last: {reason})."
        found[is_one_sided].append(counts)
    remedy = (
        "The verdict speaks only of the trials that survived. chpce status shows the failures; "
        "remove their cause, and measure again with chpce run --fresh."
    )
    return (
        table,
        _sentence("Failures on one side", found[True], remedy),
        _sentence("Failures on both sides alike", found[False], "chpce status shows them."),
    )


def _sentence(title: str, findings: list[str], remedy: str) -> list[str]:
    if not findings:
        return []
    more = len(findings) - _MOST_NAMED
    rest = [f"So it is in {more:,} more cells."] if more > 0 else []
    return [" ".join([f"{title}.", *findings[:_MOST_NAMED], *rest, remedy])]


def _failing_pairs(
    table: pd.DataFrame, before: Store, after: Store
) -> Iterator[tuple["pd.Series[bool]", _Side, _Side]]:
    """Yield the rows of each pair of cells that has failures, with the baseline's side first."""
    pairs = table[["benchmark", *CELL_COLUMNS]].drop_duplicates()
    for benchmark, cells in pairs.groupby("benchmark", sort=False):
        earlier, later = (_since_repair(store, str(benchmark)) for store in (before, after))
        for _, one, other in cells.to_numpy():
            sides = [earlier.get(one, []), later.get(other, [])]
            if not all(sides) or not any(_failed(trial) for side in sides for trial in side):
                continue
            # A baseline also runs in the rounds of other envs, which say nothing about this one.
            if shared := set.intersection(*({t["round"] for t in side} for side in sides)) - {""}:
                sides = [[trial for trial in side if trial["round"] in shared] for side in sides]
            base, own = (_Side(len(side), list(filter(_failed, side))) for side in sides)
            if base.failed or own.failed:
                yield (table[CELL_COLUMNS[0]] == one) & (table[CELL_COLUMNS[1]] == other), base, own


def _failed(trial: Record) -> bool:
    return bool(trial["status"] != "ok")


def _since_repair(store: Store, benchmark: str) -> dict[str, list[Record]]:
    """Return each cell's trials, without those of runs in which it could not run at all.

    That holds only if it has never failed since a later run, as after installing a library.
    """
    cells, starts = dict(store.results(benchmark).counted), None
    for cell, trials in cells.items():
        if not _failed(trials[0]):
            continue
        failed = sum(map(_failed, trials))
        if failed == len(trials) or any(map(_failed, trials[failed:])):
            continue
        starts = starts or [run.started for run in Studies(StoreFolder(store.path)).runs]
        if any(trials[failed - 1]["started"] < at <= trials[failed]["started"] for at in starts):
            cells[cell] = trials[failed:]
    return cells
