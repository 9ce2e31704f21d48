"""`chpce status`: how far a store's studies have come, and what failed."""

import json
import logging
from typing import TYPE_CHECKING, Annotated

from typer import Option

from chpce_lab.cli.common.options import DEFAULT_STORE, AsJson, StoreFolder, Verbose

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

_COLOURS = {"done": "green", "incomplete": "yellow", "skipped": "dim"}

log = logging.getLogger(__name__)


def status(
    store: StoreFolder = DEFAULT_STORE,
    trial: Annotated[
        str | None, Option(metavar="ID", help="Print this trial's raw output instead.")
    ] = None,
    as_json: AsJson = False,
    verbose: Verbose = 0,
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
        print(json.dumps({**tables, "trials": len(trials), **faults}, indent=2))
        return
    # Names and reasons come from the user, and must not be read as markup.
    console = Console(markup=False, highlight=False, emoji=False)
    for name, rows in cells.groupby("study", sort=False):
        _print_study(console, str(name), rows)
    for row in failures.to_dict("records"):
        under = f" under {row['instrument']}" if row["instrument"] else ""
        what = f"{row['benchmark']} in {row['env']}{under}"
        console.print(f"{row['trials']} {row['status']}: {what}", style="red")
        console.print(
            f"  {row['reason']}\n  Its output: add --trial {row['trial']}", soft_wrap=True
        )
    for message in results.damage:
        console.print(f"{message}. Everything else is read as usual.", style="red", soft_wrap=True)
    for message in results.unfinished:
        cause = "as by a kill, a full disk or a partial copy"
        console.print(f"{message}, {cause}. The lines before it are read.", soft_wrap=True)
    console.print(f"{len(trials):,} trials of {len(results.benchmarks())} benchmarks are stored.")


def _failures(trials: "pd.DataFrame") -> "pd.DataFrame":
    failed = trials[~trials["status"].isin(["ok", "superseded"])]
    groups = failed.groupby(
        ["benchmark", "env", "status", "instrument"], sort=False, as_index=False
    )
    return groups.agg(trials=("trial", "size"), reason=("reason", "last"), trial=("trial", "last"))


def _print_study(console: "Console", name: str, cells: "pd.DataFrame") -> None:
    from rich.table import Table
    from rich.text import Text

    shown = [
        "benchmark",
        *(["sweep"] if cells["sweep"].any() else []),
        *(["arch"] if cells["arch"].nunique() > 1 else []),
        "threads",
        "env",
    ]
    table = Table(box=None, title=Text(f"Study {name}", "bold"), title_justify="left")
    for heading in (*shown, "rounds", "state"):
        table.add_column(heading, overflow="fold")
    for row in cells.to_dict("records"):
        state = row["note"] if row["state"] == "done" and row["note"] else row["state"]
        texts = [*(str(row[column]) for column in shown), f"{row['rounds']}/{row['wanted']}"]
        table.add_row(*map(Text, texts), Text(state, _COLOURS[row["state"]]))
    console.print(table)
    for reason in cells.loc[cells["state"] == "skipped", "note"].unique():
        console.print(f"Skipped: {reason}", style="yellow", soft_wrap=True)
    console.print()
