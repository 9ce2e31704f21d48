"""Finding a table's header and rows in a CSV, TSV or xlsx file as people save it."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from chpce_lab.errors import LabError
from chpce_lab.exchange.tables.layout import SYNONYMS, unescape_formula
from chpce_lab.readers.files import MOST_BYTES, decode, is_zip
from chpce_lab.readers.formats import file_formats
from chpce_lab.readers.text import without_colours

TableCell = str | float
"""A workbook knows which of its cells are numbers. In a text file, all are text."""

MAX_ROWS = 2_000_000
_MAX_COLUMNS = 200
_MAX_TITLE_ROWS = 50
_HEAD_BYTES = 2**15
_DELIMITERS = ",;\t|"
_AS_ASCII = {0xA0: 32, 0x202F: 32, 0x3000: 32} | {0xFEE0 + code: code for code in range(33, 127)}
_NO_HEADER = (
    f"none of its first {_MAX_TITLE_ROWS} rows has the columns `metric` and `value`; "
    "docs/importing.md shows the layout of a table"
)


@dataclass(frozen=True)
class Sheet:
    """One table of a file. Each row is paired with its place for messages, such as `line 3`."""

    header: list[str]
    rows: list[tuple[str, list[TableCell]]]
    delimiter: str
    text: str


def find_sheets(content: bytes, named_as_table: bool) -> list[Sheet]:
    """Return the tables in a file.

    A file without a table gives an empty list. It raises `LabError` instead if the file is
    `named_as_table`, has columns, and is not the output of a known tool.
    """
    if is_zip(content):
        return _workbook(content)
    head = decode(content[:_HEAD_BYTES]).lower()
    lines = head.splitlines()[: 2 * _MAX_TITLE_ROWS] if "metric" in head else []
    has_header = any("metric" in line and "value" in line for line in lines)
    if has_header and (sheet := _delimited(decode(content))):
        return [sheet]
    if named_as_table and re.search(r"(?m)^[^\n,;\t]*+(?:[,;\t][^\n,;\t]*+){2}", head):
        markers = (marker.lower() for tool in file_formats().values() for marker in tool.markers)
        if not any(marker in head for marker in markers):
            raise LabError(_NO_HEADER)
    return []


def _delimited(text: str) -> Sheet | None:
    for delimiter in _DELIMITERS:
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        rows = ((f"line {reader.line_num}", row) for row in reader)
        try:
            header = _header(rows)
        except csv.Error:
            continue
        if header:
            try:
                return Sheet(header, _body(rows, header), delimiter, text)
            except csv.Error as error:
                raise LabError(f"line {reader.line_num} is no CSV: {error}") from error
    return None


def _workbook(content: bytes) -> list[Sheet]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise LabError("it is a zip archive and no xlsx workbook; unpack or convert it")
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise LabError(f"it unpacks to more than the limit of {MOST_BYTES >> 20} MiB")
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns about unknown styles.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheets = []
            for page in book.worksheets:
                page.reset_dimensions()
                cells = page.iter_rows(values_only=True, max_col=_MAX_COLUMNS + 1)
                rows = ((f"{page.title}, row {n}", row) for n, row in enumerate(cells, start=1))
                if page.sheet_state == "visible" and (header := _header(rows)):
                    body = _body(rows, header)
                    sheets.append(Sheet(header, body, "", _as_csv([header, *(r for _, r in body)])))
    except LabError:
        raise
    except Exception as error:  # zipfile, the XML parser and openpyxl each have their own.
        raise LabError(f"it is a damaged workbook: {error}") from error
    if not sheets:
        raise LabError(_NO_HEADER)
    return sheets


def _header(rows: Iterator[tuple[str, Sequence[object]]]) -> list[str] | None:
    for place, row in islice(rows, _MAX_TITLE_ROWS):
        names = _names(row)
        if {"metric", "value"} <= set(names):
            if len(names) > _MAX_COLUMNS:
                raise LabError(f"it has more than the limit of {_MAX_COLUMNS} columns")
            if twice := [name for name in names if name and names.count(name) > 1]:
                raise LabError(f"{place} has two columns named {twice[0]}; rename one")
            return names
    return None


def _names(row: Sequence[object]) -> list[str]:
    names = [re.sub(r"\W+", "_", str(_cell(cell)).lower()).strip("_") for cell in row]
    while names and not names[-1]:
        names.pop()
    return [SYNONYMS.get(name, name) for name in names]


def _body(
    rows: Iterable[tuple[str, Sequence[object]]], header: list[str]
) -> list[tuple[str, list[TableCell]]]:
    body = []
    for number, (place, row) in enumerate(rows):
        if number >= MAX_ROWS:
            raise LabError(f"it has more than the limit of {MAX_ROWS} rows")
        cells = [_cell(cell) for cell in row]
        filled = [cell for cell in cells if cell != ""]
        # Skip empty rows, comments, and headers that repeat because files were concatenated.
        if len(filled) < 2 or str(cells[0]).startswith("#") or _is_header(cells, header):
            continue
        if any(cell != "" for cell in cells[len(header) :]):
            raise LabError(
                f"{place} has more cells than the header; quote a number with a decimal comma, "
                "or give the column a name"
            )
        body.append((place, cells[: len(header)] + [""] * (len(header) - len(cells))))
    return body


def _is_header(cells: Sequence[TableCell], header: list[str]) -> bool:
    at = header.index("value")
    return at < len(cells) and str(cells[at]).lower() == "value" and _names(cells) == header


def _cell(cell: object) -> TableCell:
    if cell is None:
        return ""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return cell
    text = without_colours(str(cell))
    if not text.isascii():
        text = unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", text))
        text = text.translate(_AS_ASCII)
    return unescape_formula(text.strip())


def _as_csv(rows: Iterable[Sequence[TableCell]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
