"""`chpce doctor`: what really works here, why the rest does not, and the remedy."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from chpce_lab.cli.common.options import AsJson, Verbose


def doctor(
    study: Annotated[
        Path | None,
        Argument(help="Check this study's environments and benchmarks, on its cluster."),
    ] = None,
    as_json: AsJson = False,
    verbose: Verbose = 0,
    prepare: Annotated[
        bool,
        Option("--prepare", help="First install this Python and Dask on nodes that lack them."),
    ] = False,
) -> None:
    """Try each environment and benchmark, and say what works."""
    import typer
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from chpce_lab.campaign.doctor import run_checks
    from chpce_lab.study import load_study

    if prepare and not study:
        raise typer.BadParameter("Name the study whose nodes to prepare.", param_hint="--prepare")
    console = Console(stderr=True)
    doing = "Preparing the nodes, and trying" if prepare else "Trying"
    with console.status(f"{doing} each environment and benchmark"):
        reports = run_checks(
            load_study(study) if study else None, lambda note: console.print(Text(note)), prepare
        )
    if as_json:
        print(json.dumps({"nodes": [asdict(report) for report in reports]}, indent=2))
    for report in () if as_json else reports:
        table = Table(box=None, show_header=False, title_justify="left")
        table.title = Text(report.summary, "bold")
        for _ in range(3):
            table.add_column(overflow="fold")
        for kind in dict.fromkeys(check.kind for check in report.findings):
            table.add_row(Text(f"{kind}s", "bold"))
            for check in (f for f in report.findings if f.kind == kind):
                mark = Text("works", "green") if check.works else Text("no", "yellow")
                detail = "\n".join(filter(None, [check.detail, check.remedy]))
                table.add_row(Text(f"  {check.name}"), mark, Text(detail))
        Console().print(table)
    if study and not all(f.works for report in reports for f in report.findings):
        raise typer.Exit(1)
