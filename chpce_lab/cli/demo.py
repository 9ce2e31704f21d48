"""`chpce demo`: a short real study on this machine, its verdicts and its report."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from chpce_lab.cli.common.options import StoreFolder, Verbose
from chpce_lab.cli.run import run_to_the_end


def demo(
    store: StoreFolder = Path("demo"),
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The report's folder. By default in the store's.")
    ] = None,
    verbose: Verbose = 0,
    budget: Annotated[
        str | None, Option(metavar="TIME", help="Measure for this long, like 30s or 5m.")
    ] = None,
) -> None:
    """Measure bare metal against a cHPCe container on this machine."""
    from rich.console import Console

    from chpce_lab.analysis import compare
    from chpce_lab.cli.common.verdicts import add_suspects, print_verdicts
    from chpce_lab.errors import LabError
    from chpce_lab.report import build_report
    from chpce_lab.shipped import shipped
    from chpce_lab.study import load_study

    console = Console(markup=False, highlight=False, emoji=False)
    study = load_study(shipped("data") / "studies/demo.yml").with_budget(budget)
    console.print(
        f"Measuring bare metal against a cHPCe container, for at most {study.config.budget:g} s."
    )
    results, failed = run_to_the_end(study, store)
    console.print()
    try:
        table = compare(results)
        add_suspects(table, results.path)
        print_verdicts(table, console)
    except LabError:
        if (results.progress()["state"] == "done").all():
            raise
        console.print("There are no verdicts, since only bare metal could be measured.")
    with console.status("Writing the report"):
        report = build_report(store, out or store / "report")
    for failure in report.failures:
        console.print(str(failure), style="red")
    console.print(f"\nReport: {report.index.absolute().as_uri()}", soft_wrap=True)
    if failed or report.failures:
        raise typer.Exit(1)
