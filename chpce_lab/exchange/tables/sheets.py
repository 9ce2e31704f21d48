"""Finding a table's header and rows in a CSV, TSV or xlsx file as people save it."""

import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from chpce_lab.errors import LabError
from chpce_lab.exchange.tables.layout import column_name, unescape_formula
from chpce_lab.exchange.tables.numbers import is_number
from chpce_lab.exchange.tables.workbook import worksheets
from chpce_lab.readers.detection import find_runs
from chpce_lab.readers.files import decode, is_zip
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
    f"none of its first {_MAX_TITLE_ROWS} rows is a header with numbers below it; "
    "docs/tables.md shows the layouts of a table"
)


@dataclass(frozen=True)
class Sheet:
    """One table of a file. Each row is paired with its place for messages, such as `line 3`."""

    header: list[str]
    rows: list[tuple[str, list[TableCell]]]
    delimiter: str
    text: str
    titles: Sequence[str] = ()
    """The header as written, with the letter case of its units."""
    name: str = ""


def find_sheets(
    content: bytes, named_as_table: bool, warnings: list[str] | None = None
) -> list[Sheet]:
    """Return the tables in a file, and add to `warnings` the sheets that are left out.

    A file without a table gives an empty list. It raises `LabError` instead if the file is
    `named_as_table`, has columns, and is not the output of a known tool.
    """
    if is_zip(content):
        return _workbook(content, [] if warnings is None else warnings)
    head = decode(content[:_HEAD_BYTES]).lower()
    if not named_as_table and not ("metric" in head and "value" in head):
        return []
    lines = re.split(r"\r\n?|\n", head, maxsplit=_MAX_TITLE_ROWS + 1)[: _MAX_TITLE_ROWS + 1]
    rows = [[cell.strip('" ') for cell in re.split(f"[{_DELIMITERS}]", line)] for line in lines]
    if (at := _long_header(rows)) is None:
        if not named_as_table or max(map(len, rows)) < 2 or _is_tool_output(decode(content)):
            return []
        if (at := _wide_header(rows)) is None:
            raise LabError(_NO_HEADER)
    return [_delimited(decode(content), at, max(_DELIMITERS, key=lines[at].count))]


def _is_tool_output(text: str) -> bool:
    try:
        return any(run.values or run.details for run in find_runs(text, False))
    except LabError:
        return False


def _delimited(text: str, skipped: int, delimiter: str) -> Sheet:
    import pandas as pd

    lines = io.StringIO(text, newline=None).readlines()[skipped:]
    width = min(max(line.count(delimiter) for line in lines), _MAX_COLUMNS) + 1
    try:
        table = pd.read_csv(
            io.StringIO("".join(lines)),
            sep=delimiter,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            nrows=MAX_ROWS + 2,
        )
    except pd.errors.ParserError as error:
        if "inside string" not in str(error):
            raise LabError(f"it has more than the limit of {_MAX_COLUMNS} columns") from error
        odd = [at for at, line in enumerate(lines, skipped + 1) if line.count('"') % 2]
        raise _unclosed_quote(odd[-1] if odd else skipped + 1) from error
    rows, line = [], skipped + 1
    row_length = max(2, lines[0].rstrip(f"{delimiter}\n").count(delimiter) - 1)
    for row in table.to_numpy().tolist():
        several_lines = [cell for cell in row if "\n" in cell]
        # Two unclosed quotes are valid CSV, with the rows between them in one cell.
        if any(cell.count(delimiter) >= row_length for cell in several_lines):
            raise _unclosed_quote(line)
        rows.append((f"line {line}", row))
        line += 1 + sum(cell.count("\n") for cell in several_lines)
    return _sheet(rows, delimiter, text)


def _unclosed_quote(line: int) -> LabError:
    return LabError(f'line {line} opens a quote (") and does not close it; close or remove it')


def _workbook(content: bytes, warnings: list[str]) -> list[Sheet]:
    import pandas as pd

    pages = worksheets(content, MAX_ROWS + _MAX_TITLE_ROWS + 1, _MAX_COLUMNS + 1)
    any_long = any(_long_header(page.rows) is not None for page in pages if page.visible)
    sheets = []
    for page in pages:
        if (at := _long_header(page.rows)) is None:
            at = _wide_header(page.rows)
        # Beside a long table, a wide one is most often its summary.
        if at is not None and any_long and {"metric", "value"}.isdisjoint(_names(page.rows[at])):
            at = None
        if at is None or not page.visible:
            if any(is_number(cell) for row in page.rows for cell in row):
                why = "lacks the header of a table" if page.visible else "is hidden"
                warnings.append(f"the sheet {page.name!r} {why}, and is left out")
            continue
        page.check_formulas()
        text = pd.DataFrame(page.rows[at:], dtype=object).to_csv(header=False, index=False)
        rows = [(f"{page.name}, row {n}", row) for n, row in enumerate(page.rows[at:], at + 1)]
        sheets.append(_sheet(rows, "", text, page.name))
    if not sheets:
        raise LabError(_NO_HEADER)
    return sheets


def _long_header(rows: Sequence[Sequence[object]]) -> int | None:
    heads = enumerate(rows[:_MAX_TITLE_ROWS])
    return next((at for at, row in heads if {"metric", "value"} <= set(_names(row))), None)


def _wide_header(rows: Sequence[Sequence[object]]) -> int | None:
    """Return the first row of words that is longer than all above it, with numbers below it."""
    filled = [[cell for cell in row if cell not in (None, "")] for row in rows[:_MAX_TITLE_ROWS]]
    header, longest = None, 1
    for at, row in enumerate(filled):
        if header is not None and any(map(is_number, row)):
            return header
        if len(row) > longest:
            header, longest = None if any(map(is_number, row)) else at, len(row)
    return None


def _sheet(
    rows: Sequence[tuple[str, Sequence[object]]], delimiter: str, text: str, name: str = ""
) -> Sheet:
    (place, titles), header = rows[0], _names(rows[0][1])
    if len(header) > _MAX_COLUMNS or len(rows) > MAX_ROWS + 1:
        raise LabError(f"it has more than the limit of {MAX_ROWS} rows or {_MAX_COLUMNS} columns")
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise LabError(f"{place} has two columns named {twice[0]}; rename one")
    body = [(place, [_cell(cell) for cell in row]) for place, row in rows[1:]]
    written = [str(_cell(title)) for title in titles[: len(header)]]
    return Sheet(header, body, delimiter, text, written, name)


def _names(row: Iterable[object]) -> list[str]:
    names = [column_name(str(_cell(cell))) for cell in row]
    while names and not names[-1]:
        names.pop()
    return names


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
