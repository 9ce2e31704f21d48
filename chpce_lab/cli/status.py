"""`chpce status`: how far a store's studies have come, and what failed."""

import json
import logging
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from chpce_lab.cli.common.options import DEFAULT_STORE, AsJson, StoreFolder, Verbose

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

_COLOURS = {"done": "green", "incomplete": "yellow", "skipped": "dim"}
# More lines than this are summarized, unless --all is given.
_MOST_CELLS, _MOST_MESSAGES = 60, 10

log = logging.getLogger(__name__)


def status(
    store: StoreFolder = DEFAULT_STORE,
    trial: Annotated[
        str | None, Option(metavar="ID", help="Print this trial's raw output instead.")
    ] = None,
    as_json: AsJson = False,
    verbose: Verbose = 0,
    everything: Annotated[
        bool, Option("--all", help="List every cell and message of a large store.")
    ] = False,
) -> None:
    """Show progress, failed trials and damage."""
    from rich.console import Console

    from chpce_lab.store import open_store

    results = open_store(store)
    if trial:
        outputs = results.output(trial)
        parts = (f"==> {name} <==\n{text}" for name, text in outputs.items())
        print(json.dumps(outputs, indent=2) if as_json else "\n".join(parts))
        return
    cells, trials = results.progress(), results.trials()
    failures = _failures(trials)
    log.info("Its studies plan %d cells, and it holds %d trials.", len(cells), len(trials))
    if as_json:
        found = {"cells": cells, "failures": failures}
        tables = {name: json.loads(t.to_json(orient="records")) for name, t in found.items()}
        faults = {"damage": results.damage, "unfinished": results.unfinished}
        faults["lost_output"] = results.lost_output
        print(json.dumps({**tables, "trials": len(trials), **faults}, indent=2))
        return
    # Names and reasons come from the user, and must not be read as markup.
    console = Console(markup=False, highlight=False, emoji=False)

    def say(messages: list[str], style: str = "") -> None:
        shown = messages if everything else messages[:_MOST_MESSAGES]
        if more := len(messages) - len(shown):
            shown.append(f"And {more:,} more. --all lists them.")
        if shown:
            console.print("\n".join(shown), style=style, soft_wrap=True)

    for name, rows in cells.groupby("study", sort=False):
        _print_study(console, str(name), rows, everything)
        reasons = rows.loc[rows["state"] == "skipped", "note"].unique()
        say([f"Skipped: {reason}" for reason in reasons], "yellow")
        console.print()
    say([_failure(row) for row in failures.to_dict("records")], "red")
    say([f"{message}. Everything else is read as usual." for message in results.damage], "red")
    cause = "as by a kill, a full disk or a partial copy"
    say([f"{message}, {cause}. The lines before it are read." for message in results.unfinished])
    remedy = "The values are not affected. Merging a whole copy of the store brings it back"
    say([f"{message}. {remedy}." for message in results.lost_output], "red")
    console.print(f"{len(trials):,} trials of {len(results.benchmarks())} benchmarks are stored.")


def _failures(trials: "pd.DataFrame") -> "pd.DataFrame":
    failed = trials[~trials["status"].isin(["ok", "superseded"])]
    groups = failed.groupby(
        ["benchmark", "env", "status", "instrument"], sort=False, as_index=False
    )
    return groups.agg(trials=("trial", "size"), reason=("reason", "last"), trial=("trial", "last"))


def _failure(row: Mapping[Hashable, Any]) -> str:
    under = f" under {row['instrument']}" if row["instrument"] else ""
    return (
        f"{row['trials']} {row['status']}: {row['benchmark']} in {row['env']}{under}\n"
        f"  {row['reason']}\n  Its output: add --trial {row['trial']}"
    )


def _print_study(console: "Console", name: str, cells: "pd.DataFrame", everything: bool) -> None:
    from rich.table import Table
    from rich.text import Text

    is_large = len(cells) > _MOST_CELLS
    rows = _summary(cells) if is_large and not everything else _listing(cells)
    if is_large and everything:  # Rich takes a millisecond for each row of a table.
        print(f"Study {name}\n{rows.drop(columns='colour').to_string(index=False)}")
        return
    table = Table(box=None, title=Text(f"Study {name}", "bold"), title_justify="left")
    for heading in rows.columns[:-1]:
        table.add_column(heading, overflow="fold")
    for *texts, state, colour in rows[:_MOST_CELLS].astype(str).to_numpy():
        table.add_row(*map(Text, texts), Text(state, colour))
    console.print(table)
    if is_large:
        counts = ", ".join(f"{n:,} {state}" for state, n in cells["state"].value_counts().items())
        console.print(f"{len(cells):,} cells: {counts}. --all lists each, and so does --json.")


def _listing(cells: "pd.DataFrame") -> "pd.DataFrame":
    shown = [
        "benchmark",
        *(["sweep"] if cells["sweep"].any() else []),
        *(["arch"] if cells["arch"].nunique() > 1 else []),
        "threads",
        "env",
    ]
    has_note = (cells["state"] == "done") & (cells["note"] != "")
    return cells[shown].assign(
        rounds=cells["rounds"].astype(str) + "/" + cells["wanted"].astype(str),
        state=cells["note"].where(has_note, cells["state"]),
        colour=cells["state"].map(_COLOURS),
    )


def _summary(cells: "pd.DataFrame") -> "pd.DataFrame":
    """Count the cells of each benchmark and env by state. If many, unfinished ones come first."""
    for shown in (["benchmark", "env"], ["benchmark"]):
        groups = cells.groupby([*shown, "state"], sort=False, as_index=False)
        rows = groups.agg(cells=("env", "size"), low=("rounds", "min"), high=("rounds", "max"))
        if len(rows) <= _MOST_CELLS:
            break
    else:
        rows = rows.sort_values("state", key=lambda state: state == "done", kind="stable")
    low, high = rows["low"].astype(str), rows["high"].astype(str)
    return rows[[*shown, "cells"]].assign(
        rounds=low.where(low == high, low + "-" + high) + f"/{cells['wanted'].max()}",
        state=rows["state"],
        colour=rows["state"].map(_COLOURS),
    )
