"""`chpce merge`: join stores."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from chpce_lab.cli.common.options import DEFAULT_STORE, StoreFolder, Verbose

_MAX_WARNINGS = 20


def merge(
    sources: Annotated[list[Path], Argument(metavar="STORE...", help="They are only read.")],
    store: StoreFolder = DEFAULT_STORE,
    arch: Annotated[
        list[str] | None, Option(metavar="LABEL", help="A new arch for each store, in their order.")
    ] = None,
    verbose: Verbose = 0,
) -> None:
    """Copy the trials of other stores into one, with their raw output."""
    from chpce_lab.store import open_store
    from chpce_lab.store.merge import merge_stores

    report = merge_stores(sources, store, arch or ())
    open_store(store).write_netcdf()
    for warning in list(dict.fromkeys(report.warnings))[:_MAX_WARNINGS]:
        print(f"Warning: {warning.removesuffix('.')}.")
    print(
        f"Added {report.added} trials to {store}. Corrected: {report.corrected}. "
        f"Already in the store: {report.known}."
    )
