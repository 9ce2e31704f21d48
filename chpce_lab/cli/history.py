"""`chpce history`: a store's results over time, and a gate on the newest."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from chpce_lab.cli.common.options import DEFAULT_STORE, StoreFolder, Verbose
from chpce_lab.cli.common.output import AllMetrics, AsMarkdown, RowsAsJson, VerdictOutput
from chpce_lab.cli.compare import Selection, parse_selection

if TYPE_CHECKING:
    import pandas as pd


class HistoryGate(StrEnum):
    """What makes the command exit with 1."""

    SLOWER = "slower"


def history(
    store: StoreFolder = DEFAULT_STORE,
    select: Selection = None,
    since: Annotated[
        str | None,
        Option(metavar="DATE", help="Leave out earlier results, and so accept their steps."),
    ] = None,
    all_metrics: AllMetrics = False,
    all_results: Annotated[
        bool, Option("--all-results", help="List every date, not only the steps and the newest.")
    ] = False,
    fail_on: Annotated[
        HistoryGate | None,
        Option(
            help="Exit with 1 if the newest result is incomplete, or confirmed to be slower than "
            "earlier ones by more than the margin."
        ),
    ] = None,
    as_json: RowsAsJson = False,
    as_markdown: AsMarkdown = False,
    verbose: Verbose = 0,
) -> None:
    """Show each overhead over time, when it changed, and what else changed then."""
    from chpce_lab.analysis.history import history, history_gate
    from chpce_lab.analysis.history.formats import to_markdown
    from chpce_lab.analysis.history.text import opening_sentences
    from chpce_lab.analysis.table.formats import to_json

    VerdictOutput(as_json, as_markdown, all_metrics, None)  # Refuses both formats at once.
    table = history(store, select=parse_selection(select or []), since=since)
    failures = history_gate(table, all_metrics=all_metrics) if fail_on else None
    if as_json:
        dated = table.assign(started=[time.isoformat() for time in table["started"]])
        dated.attrs["sentences"] = opening_sentences(table)
        print(to_json(dated, failures), flush=True)
    elif as_markdown:
        print(to_markdown(table, failures, all_metrics, all_results), flush=True)
    else:
        _print(table, all_metrics, all_results)
        if failures == []:
            print("Gate passed.")
    for failure in failures or []:
        print(f"Gate failed. {failure}", file=sys.stderr)
    if failures:
        raise typer.Exit(1)


def _print(table: "pd.DataFrame", all_metrics: bool, all_results: bool) -> None:
    from rich.console import Console

    from chpce_lab.analysis.history import text

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    console.print("\n".join(text.opening_sentences(table)), style="bold", end="\n\n")
    sections = list(text.sections(table, all_metrics, all_results))
    headings = text.HEADINGS[:-2]
    every_line = [headings, *(cells for _, lines in sections for cells in lines)]
    widths = [max(len(cells[column]) for cells in every_line) for column in range(len(headings))]
    if sections:
        console.print("  " + "  ".join(map(str.ljust, headings, widths)).rstrip(), style="bold")
    for title, lines in sections:
        console.print(title, style="bold")
        for *cells, step, differs in lines:
            print("  " + "  ".join(map(str.ljust, cells, widths)).rstrip())
            notes = [f"{name}: {t}" for name, t in (("step", step), ("changed", differs)) if t]
            if notes:
                console.print(f"      {'; '.join(notes)}", style="yellow" if step else "dim")
    if sections:
        console.print(f"\n{text.METHOD}", style="dim")
    for warning in table.attrs["warnings"]:
        console.print(f"Warning: {warning}")
    sys.stdout.flush()
