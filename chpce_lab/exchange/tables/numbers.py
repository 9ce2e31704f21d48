"""Numbers as spreadsheets write them, in any country."""

import math
import re
from collections.abc import Iterable

from chpce_lab.errors import LabError
from chpce_lab.readers.precision import step_of, step_of_float

_MISSING = {"", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none", "#nv"}
_GROUPING = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_PLAIN = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]{1,3})?")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:\{other}\d{{2,3}})*\{other}\d{{3}}(?:\{mark}\d*)?")
    for mark, other in (".,", ",.")
}


def decimal_mark(cells: Iterable[tuple[str, str]], delimiter: str) -> str:
    """Detect a column's decimal mark from its (place, text) cells.

    Raises `LabError` if the cells contradict each other, or if all of them are ambiguous.
    """
    certain: dict[str, tuple[str, str]] = {}
    ambiguous: dict[str, tuple[str, str]] = {}
    for place, text in cells:
        if marks := {mark for mark in ".," if mark in text}:
            possible = [mark for mark in ".," if _parse(text, mark) is not None]
            if len(possible) == 1:
                certain.setdefault(possible[0], (place, text))
            elif possible:
                ambiguous.setdefault(marks.pop(), (place, text))
    if len(certain) == 2:
        (here, point), (there, comma) = certain["."], certain[","]
        raise LabError(
            f"{here} writes {point} with a decimal point, and {there} writes {comma} with a "
            "decimal comma; use one of them throughout"
        )
    if certain:
        return next(iter(certain))
    # 1.234 is taken as a fraction, except in files with semicolons: the countries that use
    # those also group thousands with a point.
    if example := ambiguous.get(",") or (ambiguous.get(".") if delimiter == ";" else None):
        place, text = example
        raise LabError(
            f"{text} in {place} may be a fraction or a number of thousands; "
            "say which with --decimal . or --decimal ,"
        )
    return "."


def number(text: str, mark: str, place: str) -> float | None:
    """Parse a cell as a number. Returns None for an empty cell or a marker such as `n/a`.

    >>> number("1.234,5", ",", "line 2"), number("n/a", ".", "line 3")
    (1234.5, None)
    """
    if text.lower() in _MISSING:
        return None
    if (parsed := _parse(text, mark)) is None:
        raise LabError(
            f"the value {text[:40]!r} in {place} is no number with the decimal mark {mark!r}; "
            "write the number alone, or leave the cell empty"
        )
    return parsed


def is_number(cell: object) -> bool:
    """Return whether a cell holds a number, with either decimal mark."""
    if isinstance(cell, str):
        return any(_plain(cell, mark) for mark in ".,")
    return isinstance(cell, int | float)


def step(cell: str | float, mark: str) -> float:
    """Return the worth of the last digit of a cell that holds a number.

    >>> step("1.234,50", ","), step(0.25, ".")
    (0.01, 0.01)
    """
    return step_of(_plain(cell, mark) or "") if isinstance(cell, str) else step_of_float(cell)


def _parse(text: str, mark: str) -> float | None:
    return None if (plain := _plain(text, mark)) is None else float(plain)


def _plain(text: str, mark: str) -> str | None:
    if len(text) > 100:
        return None
    text = _GROUPING.sub("", text.replace("\u2212", "-"))
    other = "," if mark == "." else "."
    if other in text:
        if not _GROUPED[mark].fullmatch(text):
            return None
        text = text.replace(other, "")
    text = text.replace(",", ".")
    return text if _PLAIN.fullmatch(text) and math.isfinite(float(text)) else None
