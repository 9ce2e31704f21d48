"""Writing a store's results as a table or as NetCDF."""

import io
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import xarray as xr

from chpce_lab.errors import LabError, suggest
from chpce_lab.exchange.export.anonymize import Anonymizer
from chpce_lab.exchange.export.rows import text_columns, value_table
from chpce_lab.exchange.tables.layout import escape_formula
from chpce_lab.store import Store
from chpce_lab.store.datasets.netcdf import netcdf_bytes
from chpce_lab.store.folder import replace_file

_MAX_SHEET_ROWS = 2**20 - 1
_MAX_CELL_CHARACTERS = 2**15 - 1
_SUFFIXES = {".csv": "csv", ".tsv": "tsv", ".xlsx": "xlsx", ".parquet": "parquet", ".nc": "netcdf"}

log = logging.getLogger(__name__)


def export_store(
    store: Store,
    out: Path,
    format: str | None = None,
    benchmarks: Sequence[str] = (),
    anonymize: bool = False,
) -> list[Path]:
    """Write a store's results to files.

    Parameters
    ----------
    store
        The store to export.
    out
        The file to write. For NetCDF it may be a folder, which gets a file for each dataset.
    format
        ``"csv"``, ``"tsv"``, ``"xlsx"``, ``"parquet"`` or ``"netcdf"``. By default it follows from
        the suffix of `out`.
    benchmarks
        The benchmarks to export. By default, all.
    anonymize
        Replace host names, user names and paths.

    Returns
    -------
    list of Path
        The files that were written.
    """
    format = format or _SUFFIXES.get(out.suffix.lower())
    if not format:
        raise LabError(f"End the name {out} in {', '.join(_SUFFIXES)}, or pass --format.")
    check_export(store, out, benchmarks)
    names = [n for n in dict.fromkeys(benchmarks or store.benchmarks()) if store.results(n).counted]
    if not names:
        of = f" of {', '.join(benchmarks)}" if benchmarks else ""
        raise LabError(f"{store.path} has no finished trial{of} to export. See `chpce status`.")
    log.info("Exporting %s as %s%s.", ", ".join(names), format, ", anonymized" if anonymize else "")
    anonymizer = Anonymizer(store) if anonymize else None
    if format == "netcdf":
        datasets = [ds for name in names for ds in store.datasets(name, all_variants=True)]
        files = _netcdf([anonymizer.dataset(ds) if anonymizer else ds for ds in datasets], out)
    else:
        table = value_table(store, names)
        files = {out: _WRITERS[format](anonymizer.table(table) if anonymizer else table)}
    for path, content in files.items():
        _write(path, content)
    return list(files)


def check_export(store: Store, out: Path, benchmarks: Sequence[str]) -> None:
    """Refuse a place inside the store, and a benchmark that it lacks."""
    if out.resolve().is_relative_to(store.path.resolve()):
        raise LabError(f"{out} lies inside the store. Name a place outside it.")
    if unknown := [name for name in benchmarks if name not in store.benchmarks()]:
        name = unknown[0]
        raise LabError(f"{store.path} has no {name!r}. {suggest(name, store.benchmarks())}")


def _delimited(table: pd.DataFrame, delimiter: str) -> bytes:
    guarded = {n: table[n].map(escape_formula, na_action="ignore") for n in text_columns(table)}
    text = table.assign(**guarded).to_csv(sep=delimiter, index=False, lineterminator="\r\n")
    # Without a byte order mark, Excel reads non-ASCII text in the system's legacy encoding.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", errors="replace")


def _parquet(table: pd.DataFrame) -> bytes:
    return table.to_parquet(index=False)


def _workbook(table: pd.DataFrame) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(table) > _MAX_SHEET_ROWS:
        raise LabError(
            f"A sheet holds {_MAX_SHEET_ROWS} rows, and these are {len(table)}. "
            "Choose benchmarks with --benchmark, or write CSV or Parquet."
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("results")

    def cell(content: str | float) -> object:
        if not isinstance(content, str):
            return None if pd.isna(content) else content
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", content)[:_MAX_CELL_CHARACTERS])
        text.data_type = "s"  # Otherwise a leading = would make it a formula.
        return text

    for row in [list(table.columns), *table.to_numpy(dtype=object)]:
        sheet.append([cell(content) for content in row])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


_WRITERS: dict[str, Callable[[pd.DataFrame], bytes]] = {
    "csv": lambda table: _delimited(table, ","),
    "tsv": lambda table: _delimited(table, "\t"),
    "xlsx": _workbook,
    "parquet": _parquet,
}


def _netcdf(datasets: Sequence[xr.Dataset], out: Path) -> dict[Path, bytes]:
    one_file = out.suffix.lower() == ".nc"
    if one_file and len(datasets) > 1:
        raise LabError(
            f"A NetCDF file holds one dataset, and these are {len(datasets)}. Choose one with "
            "--benchmark, or pass --format netcdf and name a folder."
        )
    files: dict[Path, bytes] = {}
    for dataset in datasets:
        stem = quote(dataset.attrs["benchmark"], safe="")
        paths = (out / f"{stem}{f'@{part}' if part else ''}.nc" for part in range(len(datasets)))
        files[out if one_file else next(p for p in paths if p not in files)] = netcdf_bytes(dataset)
    return files


def _write(path: Path, content: bytes) -> None:
    try:
        if path.exists() and not path.is_file():  # /dev/stdout or a pipe must not be replaced.
            path.write_bytes(content)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, content)
    except OSError as error:
        raise LabError(f"Cannot write {path}: {error.strerror}. Name another place.") from error
