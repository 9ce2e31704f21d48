"""`chpce reread`: derive the values again from the stored raw output."""

from typing import Annotated

import typer
from typer import Option

from chpce_lab.cli.common.options import DEFAULT_STORE, StoreFolder, Verbose


def reread(
    store: StoreFolder = DEFAULT_STORE,
    benchmark: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this benchmark. Repeatable.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Count the changes, and write nothing.")
    ] = False,
    verbose: Verbose = 0,
) -> None:
    """Read the stored raw output again, after a reader was fixed. Nothing is run."""
    from chpce_lab.exchange.importing.reread import reread_store
    from chpce_lab.store import open_store

    report = reread_store(store, benchmark or (), dry_run)
    if report.changed and not dry_run:
        open_store(store).write_netcdf()
    for name, count in report.changed.items():
        print(f"{name}: {count} trials read differently.")
    for failure in report.failures:
        print(f"Left as it was: {failure.removesuffix('.')}.")
    verb = "Would correct" if dry_run else "Corrected"
    print(f"{verb} {sum(report.changed.values())} of {report.read} trials.")
    if report.failures:
        raise typer.Exit(1)
