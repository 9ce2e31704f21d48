"""`chpce export`: a store's results for other programs."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from chpce_lab.cli.common.options import DEFAULT_STORE, StoreFolder, Verbose
from chpce_lab.errors import LabError


class ExportFormat(StrEnum):
    """The file formats of `--format`."""

    CSV = "csv"
    TSV = "tsv"
    XLSX = "xlsx"
    PARQUET = "parquet"
    NETCDF = "netcdf"
    STORE = "store"


def export(
    out: Annotated[Path, Option(metavar="PATH", help="A file; for NetCDF or a store, a folder.")],
    store: StoreFolder = DEFAULT_STORE,
    format: Annotated[
        ExportFormat | None, Option(help="By default, the ending of --out tells.")
    ] = None,
    benchmark: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this benchmark. Repeatable.")
    ] = None,
    anonymize: Annotated[
        bool,
        Option(
            "--anonymize",
            help="Replace host names, user names and paths. If --out has no ending, write a whole "
            "store, with its raw output.",
        ),
    ] = False,
    verbose: Verbose = 0,
    hide: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="In an anonymized store, also replace this. Repeatable."),
    ] = None,
) -> None:
    """Write the results as CSV, TSV, xlsx, Parquet or NetCDF, or as an anonymized store."""
    from chpce_lab.exchange.export.write import export_store
    from chpce_lab.store import open_store

    results = open_store(store)
    names_a_folder = not out.suffix[1:].isalpha() or out.is_dir()
    if format is ExportFormat.STORE or (anonymize and not format and names_a_folder):
        from chpce_lab.exchange.export.publish import publish_store

        if not anonymize:
            raise LabError("--format store needs --anonymize. For a plain copy, use `chpce merge`.")
        for warning in publish_store(results, out, benchmark or (), hide or ()):
            print(f"Warning: {warning}", file=sys.stderr)
        written = [out]
    elif hide:
        raise LabError("--hide applies to a whole store. Add --anonymize, and name a folder.")
    else:
        written = export_store(results, out, format and format.value, benchmark or (), anonymize)
    for path in written:
        print(f"Wrote {path}", file=sys.stderr if path == Path("/dev/stdout") else sys.stdout)
    for damage in results.damage:
        print(f"Warning: {damage}.", file=sys.stderr)
