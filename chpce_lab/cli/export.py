"""`chpce export`: a store's results for other programs."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from chpce_lab.cli.common.options import DEFAULT_STORE, StoreFolder, Verbose


class ExportFormat(StrEnum):
    """The file formats of `--format`."""

    CSV = "csv"
    TSV = "tsv"
    XLSX = "xlsx"
    PARQUET = "parquet"
    NETCDF = "netcdf"


def export(
    out: Annotated[Path, Option(metavar="PATH", help="A file; for NetCDF, also a folder.")],
    store: StoreFolder = DEFAULT_STORE,
    format: Annotated[
        ExportFormat | None, Option(help="By default, the ending of --out tells.")
    ] = None,
    benchmark: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this benchmark. Repeatable.")
    ] = None,
    anonymize: Annotated[
        bool, Option("--anonymize", help="Replace host names, user names and paths.")
    ] = False,
    verbose: Verbose = 0,
) -> None:
    """Write the results as CSV, TSV, xlsx, Parquet or NetCDF."""
    from chpce_lab.exchange.export.write import export_store
    from chpce_lab.store import open_store

    results = open_store(store)
    for path in export_store(results, out, format and format.value, benchmark or (), anonymize):
        print(f"Wrote {path}", file=sys.stderr if path == Path("/dev/stdout") else sys.stdout)
    for damage in results.damage:
        print(f"Warning: {damage}.", file=sys.stderr)
