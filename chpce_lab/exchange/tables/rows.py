"""Which rows of a table are runs, and which are comments, summaries or mistakes."""

import re
from collections import Counter
from collections.abc import Sequence

from chpce_lab.errors import LabError
from chpce_lab.exchange.tables import layout
from chpce_lab.exchange.tables.columns import Columns
from chpce_lab.exchange.tables.numbers import is_number
from chpce_lab.exchange.tables.sheets import Sheet, TableCell

NamedRow = tuple[str, dict[str, TableCell]]
"""A row's place, and its cells by their column."""

_SUMMARY = (
    r"(?:grand )?totals?|sum|count|min(?:imum)?|max(?:imum)?|mean|average|avg|median|geomean"
    r"|sd|stde?v?|stddev|(?:std|standard) dev(?:iation)?|variance|mittelwert|moyenne|summe"
)
_SUMMARY_LABEL = re.compile(_SUMMARY)
_NO_RUN = re.compile(rf"\b(?:{_SUMMARY}|warm[ _-]?up|p(?:25|50|75|90|95|99)\b|percentile)(?![a-z])")
_NUMBERED = re.compile(r"# ?\d+")
_HOLD_WORDS = {
    *("benchmark", "env", "arch", "metric", "unit", "better", "status", "reason", "host", "source"),
    *(set(layout.REMARKS) - {"date", "timestamp"}),
}
_MAX_LISTED = 5


def run_rows(sheet: Sheet, columns: Columns, warnings: list[str]) -> list[NamedRow]:
    """Return the rows that are runs, and add a warning that lists the others."""
    width, rows, left_out = len(columns.names), [], []
    body = [
        (place, cells, filled)
        for place, cells in sheet.rows
        if (filled := [cell for cell in cells if cell != ""]) and not _is_header(cells, sheet)
    ]
    numbered = all(_NUMBERED.fullmatch(str(row[1][0])) for row in body if len(row[2]) > 1)
    texts = Counter(cell for _, cells, _ in body for cell in cells) if columns.metrics else {}
    once = {cell for cell, count in texts.items() if count == 1}
    for place, cells, filled in body:
        named = dict(zip(columns.names, [*cells, *[""] * width], strict=False))
        is_comment = str(cells[0]).startswith("#") and not numbered
        if is_comment and len(filled) > 1 and _NUMBERED.fullmatch(str(cells[0])):
            raise LabError(
                f"{place} starts with {cells[0]}, which may be a number or a comment; "
                "remove the #, or the row"
            )
        if is_comment or (len(filled) < 2 and not _is_lone_value(named, columns)):
            left_out.append(f"{place} ({str(filled[0])[:30]})")
        elif any(cell != "" for cell in cells[width:]):
            raise LabError(
                f"{place} has more cells than the header; quote a number with a decimal comma, "
                "or give the column a name"
            )
        elif word := _summary_word(named, once):
            left_out.append(f"{place} ({word[:30]})")
        else:
            rows.append((place, named))
    if left_out:
        more = f" and {len(left_out) - _MAX_LISTED} more" if len(left_out) > _MAX_LISTED else ""
        warnings.append(f"left out as no run: {', '.join(left_out[:_MAX_LISTED])}{more}")
    _check_reps(rows)
    return rows


def check_split_numbers(rows: Sequence[NamedRow], columns: Columns) -> None:
    """Raise `LabError` if an unquoted 12,5 seems to have moved a row's later cells to the right."""
    names = columns.names
    for at in (names.index(name) for name in columns.metrics or ["value"]):
        words = [name for name in names[at + 1 :] if name in _HOLD_WORDS]
        for place, cells in rows if words else ():
            number = f"{cells[names[at]]},{cells[names[at + 1]]}"
            if re.fullmatch(r"-?\d+,\d+", number) and any(is_number(cells[n]) for n in words):
                raise LabError(
                    f"{number} in {place} may be one number with a decimal comma; quote it, or "
                    "pass --decimal . if these are two cells"
                )


def _is_header(cells: Sequence[TableCell], sheet: Sheet) -> bool:
    """Return whether the header repeats here, as it does where files were concatenated."""
    names = (layout.column_name(str(cell)) for cell in cells)
    return len(cells) >= len(sheet.header) and all(map(str.__eq__, sheet.header, names))


def _is_lone_value(cells: dict[str, TableCell], columns: Columns) -> bool:
    """Return whether this is a run of a wide table that has no labels to fill in."""
    return cells.keys() - {"", *layout.REMARKS} == columns.metrics.keys() and any(
        is_number(cells[name]) for name in columns.metrics
    )


def _summary_word(cells: dict[str, TableCell], once: set[TableCell]) -> str:
    """Return the word that makes a row a total, an average or a warm-up, if it has one.

    `once` has the cells that a wide table holds only once.
    """
    if _NO_RUN.search(_word(rep := cells.get("rep", ""))):
        return str(rep)
    # A benchmark or env may really be called "sum". Such a row has no empty label.
    labels = [cells[name] for name in ("benchmark", "env", "rep") if name in cells]
    if cells.get("metric") == "":
        suspects = list(cells.values())
    else:
        suspects = labels if "" in labels else [cell for cell in cells.values() if cell in once]
    return next((str(cell) for cell in suspects if _SUMMARY_LABEL.fullmatch(_word(cell))), "")


def _word(cell: TableCell) -> str:
    return str(cell).lower().rstrip(":").replace(".", "")


def _check_reps(rows: Sequence[NamedRow]) -> None:
    """Refuse a word among numbered reps, since it may be a summary in any language."""
    reps = {str(cells.get("rep", "")): place for place, cells in reversed(rows)}
    if any(re.search(r"\d", rep) for rep in reps):
        for rep, place in reps.items():
            if rep and not re.search(r"\d", rep):
                raise LabError(
                    f"rep is {rep[:40]!r} in {place}, and a number in other rows; "
                    "number that row if it is a run, or else remove it"
                )
