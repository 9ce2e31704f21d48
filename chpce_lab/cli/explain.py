"""`chpce explain`: the functions and counters that account for a gap between environments."""

from __future__ import annotations

import json
import math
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
    """Rank the functions and counters that account for the gap to the baseline."""
    from rich.console import Console

    from chpce_lab.analysis.explain import explain as ranking
    from chpce_lab.cli.compare import parse_selection
    from chpce_lab.profiles import available
    from chpce_lab.store import open_store

    results, chosen = open_store(store), dict[str, Any](parse_selection(select or []))
    names = [benchmark] if benchmark else list(available(results)["benchmark"])
    names, phase = chosen.pop("benchmark", names), chosen.pop("phase", [phase])[0]
    envs = chosen.pop("env", [named or env])
    if not names:
        raise SelectionError(
            f"{store} has no instrumented trial. "
            "Add `instruments: [papi, tau]` to the study and run it again. If it has instruments, "
            "`chpce status` says why they failed."
        )
    tables, refusals = [], []
    for name, one in product(names, envs):
        try:
            tables.append(ranking(results, name, one, baseline, phase=phase, **chosen))
        except SelectionError as refusal:
            refusals.append(refusal)
    if not tables:
        raise refusals[0]
    if as_json:
        print(json.dumps(_as_data(tables), indent=2))
        return
    console = Console(markup=False, highlight=False, emoji=False)
    for table in tables:
        _print_rankings(table, console, top)
    notes = [*(note for table in tables for note in table.attrs["notes"]), *map(str, refusals)]
    for note in dict.fromkeys([_LEGEND, *notes]):
        console.print(note, style="dim")


_HEADINGS = {
    "function": "functions",
    "mpi": "MPI calls",
    "scheduler": "ready, but not running",
    "counter": "counters",
}
_LEGEND = (
    "Times are seconds per rank, and counts are sums over ranks, from instrumented trials. "
    "* marks a gap beyond the spread of the repetitions. `chpce compare` gives the verdicts."
)


def _as_data(tables: list[pd.DataFrame]) -> dict[str, Any]:
    rows = [
        {"benchmark": table.attrs["benchmark"], **row}
        for table in tables
        for row in json.loads(table.to_json(orient="records"))
    ]
    notes = list(dict.fromkeys(note for table in tables for note in table.attrs["notes"]))
    return {"baseline": tables[0].attrs["baseline"], "rows": rows, "notes": notes}


def _print_rankings(table: pd.DataFrame, console: Console, top: int) -> None:
    from rich.table import Table

    where, baseline = list(table.columns[: list(table).index("kind")]), table.attrs["baseline"]
    for place, own in table.groupby(where, sort=False):
        at = dict(zip(where, place, strict=True))
        env = str(at.pop("env"))
        labels = [f"{name}={value}" for name, value in at.items() if value != "all"]
        if own["emulated"].any():
            labels.append("emulated")
        title = f"{table.attrs['benchmark']}: {env} against {baseline} ({', '.join(labels)})"
        console.print(title, style="bold")
        shown = Table(box=None, pad_edge=False, header_style="dim")
        shown.add_column("", overflow="fold")
        for heading in (baseline, env, "gap", "share"):
            shown.add_column(heading, justify="right", overflow="fold")
        shown.add_column("source", no_wrap=True)
        for kind, rows in own.groupby("kind", sort=False):
            shown.add_row(_HEADINGS[str(kind)], style="dim")
            for row in rows.head(top).to_dict("records"):
                shown.add_row(*_cells(row))
        console.print(shown)
        console.print()


def _cells(row: dict[Any, Any]) -> list[str]:
    seconds = row["unit"] == "s"
    sides = [
        f"{row[side]:.3f} s" if seconds else f"{row[side]:.4g}" for side in ("baseline", "value")
    ]
    relative = f"{row['change']:+.1%}" if math.isfinite(row["change"]) else "new"
    gap = relative if row["kind"] == "counter" else f"{row['gap']:+.3f} s"
    share = "" if math.isnan(row["share"]) else f"{row['share']:.0%}"
    return [f"  {row['name']}", *sides, gap + ("*" if row["clear"] else " "), share, row["source"]]
