"""`chpce report`: every notebook through papermill, to figures and one HTML site."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from chpce_lab.cli.common.options import Verbose
from chpce_lab.errors import LabError


def report(
    store: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="The results; by default ./results. Repeat it for a batch."),
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where the site goes.")] = Path("report"),
    parameter: Annotated[
        list[str] | None,
        Option(
            "--parameter",
            "-p",
            metavar="NAME=VALUE",
            help="Set a notebook parameter, like baseline=docker or threads=1,2. Repeatable.",
        ),
    ] = None,
    notebook: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Also run this notebook, or this folder's. Repeatable."),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Keep the shipped notebooks so named, like disk. Repeatable."),
    ] = None,
    jobs: Annotated[
        int | None,
        Option("--jobs", "-j", min=1, metavar="N", help="Notebooks at once. One a CPU, up to 8."),
    ] = None,
    timeout: Annotated[
        int | None, Option(min=1, metavar="SECONDS", help="The most that one cell may take.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Also run what has not changed.")] = False,
    verbose: Verbose = 0,
) -> None:
    """Run the notebooks, and write their figures and an offline HTML site."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from chpce_lab.report import build_report

    errors = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("Notebooks", total=None)
        built = build_report(
            store or [Path("results")],
            out,
            parameters=dict(map(parse_parameter, parameter or [])),
            notebooks=notebook or [],
            only=only or [],
            jobs=jobs,
            force=force,
            timeout=timeout,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    print(f"Notebooks: {built.rebuilt} run, {built.unchanged} unchanged. Open {built.index}")
    for failure in built.failures:
        errors.print(str(failure))
    if built.failures:
        raise typer.Exit(1)


def parse_parameter(term: str) -> tuple[str, Any]:
    """Read `NAME=VALUE`. A value is JSON or a Python constant where it can be, and else text.

    >>> [parse_parameter(term)[1] for term in ("n=2", "n=[1, 2]", "n=None", "n=a,b")]
    [2, [1, 2], None, 'a,b']
    """
    name, equals, text = term.partition("=")
    if not name or not equals:
        raise LabError(f"Cannot read -p {term!r}. Write it like -p baseline=docker.")
    try:
        return name, json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return name, text
