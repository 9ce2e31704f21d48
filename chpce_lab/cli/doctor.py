"""`chpce doctor`: what really works here, why the rest does not, and the remedy."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument

from chpce_lab.cli.options import AsJson, Verbose


def doctor(
    study: Annotated[
        Path | None,
        Argument(help="Check this study's environments and benchmarks, on its cluster."),
    ] = None,
    as_json: AsJson = False,
    verbose: Verbose = 0,
) -> None:
    """Try each environment and benchmark, and say what works."""
    import typer
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from chpce_lab.campaign.doctor import examine
    from chpce_lab.study import load_study

    console = Console(stderr=True)
    with console.status("Trying each environment and benchmark"):
        checkups = examine(load_study(study) if study else None, lambda s: console.print(Text(s)))
    if as_json:
        print(json.dumps({"nodes": [asdict(checkup) for checkup in checkups]}, indent=2))
    for checkup in () if as_json else checkups:
        table = Table(box=None, show_header=False, title_justify="left")
        table.title = Text(checkup.summary, "bold")
        for _ in range(3):
            table.add_column(overflow="fold")
        for kind in dict.fromkeys(finding.kind for finding in checkup.findings):
            table.add_row(Text(f"{kind}s", "bold"))
            for finding in (f for f in checkup.findings if f.kind == kind):
                mark = Text("works", "green") if finding.works else Text("no", "yellow")
                detail = "\n".join(filter(None, [finding.detail, finding.remedy]))
                table.add_row(Text(f"  {finding.name}"), mark, Text(detail))
        Console().print(table)
    if study and not all(f.works for checkup in checkups for f in checkup.findings):
        raise typer.Exit(1)
