"""`chpce explain`: the functions and counters that account for a gap between environments."""

from __future__ import annotations

import json
import math
import shlex
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from chpce_lab.cli.common.options import DEFAULT_STORE, StoreFolder, Verbose
from chpce_lab.errors import SelectionError

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console


def explain(
    env: Annotated[
        str | None, Argument(metavar="[ENV]", help="The environment to explain. By default each.")
    ] = None,
    store: StoreFolder = DEFAULT_STORE,
    named: Annotated[str | None, Option("--env", metavar="NAME", help="The same as ENV.")] = None,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="What to compare with. By default the study's.")
    ] = None,
    benchmark: Annotated[
        str | None, Option(metavar="NAME", help="By default each that was instrumented.")
    ] = None,
    phase: Annotated[
        str, Option(metavar="NAME", help="One section of HPCC, like HPL or StarSTREAM.")
    ] = "all",
    select: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUES", help="Keep only these, like threads=1,2. Repeatable."),
    ] = None,
    top: Annotated[int, Option(min=1, metavar="N", help="How many rows of each kind.")] = 6,
    as_json: Annotated[bool, Option("--json", help="Print every row as JSON.")] = False,
    verbose: Verbose = 0,
) -> None:
    """Rank the functions and counters that add to the gap to the baseline."""
    from rich.console import Console

    from chpce_lab.analysis.explain import explain as ranking
    from chpce_lab.cli.compare import parse_selection
    from chpce_lab.profiles import available
    from chpce_lab.profiles.datasets.trials import failures, why_none
    from chpce_lab.store import open_store

    results, chosen = open_store(store), dict[str, Any](parse_selection(select or []))
    names = [benchmark] if benchmark else list(available(results)["benchmark"])
    names, phase = chosen.pop("benchmark", names), chosen.pop("phase", [phase])[0]
    envs = chosen.pop("env", [named or env])
    pointer = (
        f"`chpce why STUDY{f' {envs[0]}' if envs[0] else ''} --store {shlex.quote(str(store))}` "
        "finds the cause of a slowdown by experiment, and needs no instrument."
    )
    if not names:
        why = why_none(results, results.benchmarks())
        raise SelectionError(f"{store} has no instrumented trial. {why} {pointer}")
    tables, refusals = [], []
    for name, one in product(names, envs):
        try:
            tables.append(ranking(results, name, one, baseline, phase=phase, **chosen))
        except SelectionError as refusal:
            refusals.append(refusal)
    if not tables:
        raise refusals[0]
    notes = [*(note for table in tables for note in table.attrs["notes"]), *map(str, refusals)]
    if not benchmark:
        notes += [line for name in results.benchmarks() for line in failures(results, name)]
    # A refusal may repeat other notes within it.
    notes = [note for note in dict.fromkeys(notes) if not any(note in o != note for o in notes)]
    if as_json:
        print(json.dumps({**_as_data(tables), "notes": notes}, indent=2))
        return
    console = Console(markup=False, highlight=False, emoji=False)
    for table in tables:
        _print_rankings(table, console, top)
    for note in [_LEGEND, *notes]:
        console.print(note, style="dim")
    console.print(pointer, soft_wrap=True)


_HEADINGS = {
    "function": "functions",
    "faster": "faster here",
    "mpi": "MPI calls",
    "scheduler": "ready, but not running",
    "counter": "counters",
}
_LEAST_SAVED = 0.005
_LEGEND = (
    "Times are seconds per rank, summed over its threads, and counts are sums over ranks, from "
    "instrumented trials. * marks a gap beyond the spread of the repetitions. A share is of the "
    "time that the slower rows add. `chpce compare` gives the verdicts."
)


def _as_data(tables: list[pd.DataFrame]) -> dict[str, Any]:
    rows = [
        {"benchmark": table.attrs["benchmark"], **row}
        for table in tables
        for row in json.loads(table.to_json(orient="records"))
    ]
    summary = [sentence for table in tables for sentence in table.attrs["summary"]]
    return {"baseline": tables[0].attrs["baseline"], "summary": summary, "rows": rows}


def _print_rankings(table: pd.DataFrame, console: Console, top: int) -> None:
    from rich.padding import Padding
    from rich.table import Table

    from chpce_lab.analysis.explain import labels

    where, baseline = list(table.columns[: list(table).index("kind")]), table.attrs["baseline"]
    rankings = table.assign(name=labels(table)).groupby(where, sort=False)
    for (place, own), sentence in zip(rankings, table.attrs["summary"], strict=True):
        at = dict(zip(where, place, strict=True))
        env = str(at.pop("env"))
        marks = [f"{name}={value}" for name, value in at.items() if value != "all"]
        if own["emulated"].any():
            marks.append("emulated")
        title = f"{table.attrs['benchmark']}: {env} against {baseline} ({', '.join(marks)})"
        console.print(title, style="bold")
        console.print(sentence)
        shown = Table(box=None, pad_edge=False, header_style="dim")
        shown.add_column("", overflow="fold")
        for heading in (baseline, env, "gap", "share" if own["share"].notna().any() else ""):
            shown.add_column(heading, justify="right", overflow="fold")
        shown.add_column("source", no_wrap=True)
        for kind, rows in _sections(own, top):
            shown.add_row(_HEADINGS[kind], style="dim")
            for row in rows.to_dict("records"):
                shown.add_row(Padding(row["name"], (0, 0, 0, 2)), *_cells(row))
        console.print(shown)
        console.print()


def _sections(ranking: pd.DataFrame, top: int) -> list[tuple[str, pd.DataFrame]]:
    """Return the first rows of each kind. Functions that got faster stand apart, after the rest."""
    is_faster = (ranking["kind"] == "function") & (ranking["gap"] < 0)
    kinds = ranking[~is_faster].groupby("kind", sort=False)
    sections = [(str(kind), rows.head(top)) for kind, rows in kinds]
    is_shown = (ranking["gap"] < -_LEAST_SAVED) & (ranking["clear"] | (ranking["reps"] == 1))
    faster = ranking[is_faster & is_shown].nsmallest(top // 2 or 1, "gap")
    before = sum(kind != "counter" for kind, _ in sections)
    return [*sections[:before], *([("faster", faster)] if len(faster) else []), *sections[before:]]


def _cells(row: dict[Any, Any]) -> list[str]:
    seconds = row["unit"] == "s"
    sides = [
        f"{row[side]:.3f} s" if seconds else f"{row[side]:.4g}" for side in ("baseline", "value")
    ]
    relative = f"{row['change']:+.1%}" if math.isfinite(row["change"]) else "new"
    gap = relative if row["kind"] == "counter" else f"{row['gap']:+.3f} s"
    share = "" if math.isnan(row["share"]) else f"{row['share']:.0%}"
    return [*sides, gap + ("*" if row["clear"] else " "), share, row["source"]]
