"""`chpce compare`: the verdict table of a store, and a gate for CI."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from chpce_lab.cli.common.analysis_process import load_xarray
from chpce_lab.cli.common.options import DEFAULT_STORE, StoreFolder, Verbose
from chpce_lab.cli.common.output import (
    AllMetrics,
    AsMarkdown,
    FailOn,
    RowsAsJson,
    Summarized,
    Summary,
    VerdictOutput,
)
from chpce_lab.errors import LabError

Selection = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=VALUES",
        help="Keep only these, like benchmark=hpcc, metric=hpl or threads=1,2. Repeatable.",
    ),
]


def compare(
    store: StoreFolder = DEFAULT_STORE,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="What to compare with. By default the study's.")
    ] = None,
    margin: Annotated[
        str | None,
        Option(metavar="SHARE", help="The overhead that does not matter. The study's, or 3%."),
    ] = None,
    along: Annotated[
        str, Option(metavar="DIM", help="What to compare: env, arch, threads or a swept parameter.")
    ] = "env",
    against: Annotated[
        Path | None,
        Option(metavar="DIR", help="An earlier store. Each env is compared with itself there."),
    ] = None,
    select: Selection = None,
    summary: Summarized = Summary.MEDIAN,
    all_metrics: AllMetrics = False,
    all_variants: Annotated[
        bool, Option("--all-variants", help="Include results of older binaries and settings.")
    ] = False,
    fail_on: FailOn = None,
    as_json: RowsAsJson = False,
    as_markdown: AsMarkdown = False,
    verbose: Verbose = 0,
) -> None:
    """Print each environment's overhead, its 95% interval and a verdict."""
    from chpce_lab import analysis

    output = VerdictOutput(as_json, as_markdown, all_metrics, fail_on)
    load_xarray()
    table = analysis.compare(
        store,
        baseline,
        margin,
        along=along,
        against=against,
        select=parse_selection(select or []),
        summary=summary.value,
        all_variants=all_variants,
    )
    if not output.show(table, store, *filter(None, [against])):
        raise typer.Exit(1)


def parse_selection(terms: list[str]) -> dict[str, list[str]]:
    """Read the values of `--select`, which are written like `threads=1,2`."""
    selection: dict[str, list[str]] = {}
    for term in terms:
        name, _, values = term.partition("=")
        if not name or not values:
            raise LabError(f"Cannot read --select {term!r}. Write it like threads=1,2.")
        selection.setdefault(name, []).extend(values.split(","))
    return selection
