"""`chpce compare`: the verdict table of a store, and a gate for CI."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from chpce_lab.cli.analysis_process import load_xarray
from chpce_lab.cli.options import DEFAULT_STORE, StoreFolder
from chpce_lab.errors import LabError


class Gate(StrEnum):
    """What makes the command exit with 1."""

    SLOWER = "slower"
    UNDECIDED = "undecided"


class Summary(StrEnum):
    """How the baseline's and the environment's values are summarized."""

    MEDIAN = "median"
    IQR = "iqr"
    MEAN = "mean"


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
    select: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUES",
            help="Keep only these, like benchmark=hpcc, metric=hpl or threads=1,2. Repeatable.",
        ),
    ] = None,
    summary: Annotated[
        Summary, Option(help="How the absolute values are summarized. Verdicts do not change.")
    ] = Summary.MEDIAN,
    all_metrics: Annotated[
        bool, Option("--all-metrics", help="Show and require every row, not only the headline.")
    ] = False,
    all_variants: Annotated[
        bool, Option("--all-variants", help="Include results of older binaries and settings.")
    ] = False,
    fail_on: Annotated[
        Gate | None,
        Option(
            help="Exit with 1 on a confirmed slowdown past the margin (slower), or unless such a "
            "slowdown is ruled out (undecided). Missing or too few results fail both."
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print every row as JSON.")] = False,
    as_markdown: Annotated[bool, Option("--markdown", help="Print Markdown.")] = False,
) -> None:
    """Print each environment's overhead, its 95% interval and a verdict."""
    from rich.console import Console
    from rich.text import Text

    from chpce_lab import analysis
    from chpce_lab.cli.verdicts import print_verdicts

    if as_json and as_markdown:
        raise LabError("--json and --markdown both write to standard output. Choose one.")
    load_xarray()
    table = analysis.compare(
        store,
        baseline,
        margin,
        along=along,
        against=against,
        select=_selection(select or []),
        summary=summary.value,
        all_variants=all_variants,
    )
    failures = analysis.gate(table, fail_on.value, all_metrics=all_metrics) if fail_on else None
    if as_json:
        print(analysis.to_json(table, failures))
    elif as_markdown:
        print(analysis.to_markdown(table, failures, all_metrics=all_metrics))
    else:
        print_verdicts(table, Console(), all_metrics=all_metrics)
        if failures == []:
            Console().print("Gate passed.", style="bold green")
    for failure in failures or []:
        Console(stderr=True).print(Text.assemble(("Gate failed. ", "bold red"), failure))
    if failures:
        raise typer.Exit(1)


def _selection(terms: list[str]) -> dict[str, list[str]]:
    selection: dict[str, list[str]] = {}
    for term in terms:
        name, _, values = term.partition("=")
        if not name or not values:
            raise LabError(f"Cannot read --select {term!r}. Write it like threads=1,2.")
        selection.setdefault(name, []).extend(values.split(","))
    return selection
