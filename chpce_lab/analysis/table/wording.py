"""The names of rows, and the number formats, that tables, sentences and warnings share."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from chpce_lab.analysis.table.columns import CELL_COLUMNS, COLUMNS, LEADING
from chpce_lab.analysis.table.sizes import readable_rows

Row = Mapping[Hashable, Any]

COUNTS = ("nodes", "ranks", "threads")
_EXAMPLES = 2
# These are shown by their value alone. Any other dimension is shown as name=value.
_BARE = ("benchmark", "variant", "metric", "env", "arch")


def dimensions(table: pd.DataFrame) -> list[str]:
    """Return the columns of a verdict table that came from the data's dimensions."""
    return [name for name in table.columns if name not in COLUMNS + CELL_COLUMNS]


def telling_dimensions(table: pd.DataFrame) -> list[str]:
    """Return the dimensions that a reader needs to tell the rows apart."""
    swept = set(table.attrs.get("swept", {}).values())
    always = {"env", table.attrs.get("along"), *swept}
    telling = [d for d in dimensions(table) if d in always or table[d].nunique(dropna=False) > 1]
    return sorted(telling, key=lambda name: name != "env") if swept else telling


def label(value: object) -> str:
    """Return a coordinate as text. 2.0 becomes `2`: a column with NaN holds ints as floats."""
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.15g}"
    text = "" if value is None else str(value)
    # An imported name may contain control codes, which a terminal would execute.
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def is_unknown(name: str, value: object) -> bool:
    """Tell whether a coordinate is the 0 that stands for an imported run's unknown count."""
    return name in COUNTS and value == 0


def coordinate(row: Row, name: str) -> str:
    """Return a row's value in one column as text."""
    return "unknown" if is_unknown(name, row[name]) else label(row[name])


def describe(row: Row, columns: Iterable[str]) -> str:
    """Return a row's values in these columns, like `docker threads=2`."""
    texts = ((name, coordinate(row, name)) for name in columns)
    return " ".join(text if name in _BARE else f"{name}={text}" for name, text in texts if text)


def some_rows(table: pd.DataFrame, chosen: ArrayLike) -> str:
    """Name a few of the rows in a mask, like `hpcc hpl docker threads=2`, and count the rest."""
    columns = ["benchmark", "variant", "metric", *telling_dimensions(table)]
    positions = np.flatnonzero(chosen)
    first = readable_rows(table[columns].iloc[positions[: _EXAMPLES + 1]])
    return _abbreviated([describe(row, columns) for row in first], len(positions))


def some_of(names: Iterable[object]) -> str:
    """List the distinct names, or the first two and a count if there are more than three.

    Examples
    --------
    >>> some_of("abcda")
    'a, b and 2 more'
    """
    unique = list(dict.fromkeys(map(label, names)))
    return _abbreviated(unique, len(unique))


def _abbreviated(first: list[str], total: int) -> str:
    if total <= _EXAMPLES + 1:
        return ", ".join(first)
    return f"{', '.join(first[:_EXAMPLES])} and {total - _EXAMPLES:,} more"


def listed(names: Iterable[str], most: int = 6, word: str = "and") -> str:
    """Join names as a sentence does, and count those beyond the first few.

    >>> listed("ab"), listed("abcd", most=2)
    ('a and b', 'a, b and 2 more')
    """
    unique = list(dict.fromkeys(names))
    if len(unique) > most + 1:
        unique = [*unique[:most], f"{len(unique) - most:,} more"]
    return f" {word} ".join(filter(None, [", ".join(unique[:-1]), *unique[-1:]]))


def counted(number: int, noun: str) -> str:
    """Return `1 row` or `2 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def uncapitalized(name: str) -> str:
    """Return a name as it reads within a sentence.

    >>> uncapitalized("Ring latency"), uncapitalized("HPL rate"), uncapitalized("RandomAccess")
    ('ring latency', 'HPL rate', 'RandomAccess')
    """
    first = name.split(" ", 1)[0]
    return name[:1].lower() + name[1:] if first[1:].islower() else name


def percent(fraction: float) -> str:
    """Return a signed percentage, with more decimals the smaller it is.

    Examples
    --------
    >>> percent(0.0013), percent(-0.052), percent(2.44)
    ('+0.13%', '-5.2%', '+244%')
    """
    if math.isnan(fraction):
        return ""
    size = abs(fraction)
    return f"{fraction:+.{2 if size < 0.00995 else 1 if size < 0.9995 else 0}%}"


def number(value: float) -> str:
    """Return a measurement to four digits, or as a whole number from 1,000 to 10 million."""
    if math.isnan(value):
        return ""
    return f"{value:.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.4g}"


def env_meanings(table: pd.DataFrame) -> list[str]:
    """Return a line on what each environment of an `ab` table stands for."""
    names = table.attrs.get("names", {})
    width = max(map(len, names), default=0)
    return [f"{name + ':':{width + 1}} {label(meaning)}" for name, meaning in names.items()]


def row_key(row: Row) -> str:
    """Return a text that tells a row from all others of its table."""
    dims = [name for name in row if name not in COLUMNS + CELL_COLUMNS]
    return describe(row, [*LEADING, *map(str, dims)])


def about_suspects(table: pd.DataFrame) -> str:
    """Return what a reader must know of the table's suspects, if it has any."""
    if not table.attrs.get("suspects"):
        return ""
    text = "Suspects are differences seen in the warm-up, and were not tested."
    if table.attrs.get("along") != "env":
        return text
    return f"{text} To test them: {'add --why' if 'names' in table.attrs else 'chpce why STUDY'}"


def shown_rows(table: pd.DataFrame, all_metrics: bool) -> tuple[pd.DataFrame, str]:
    """Return the headline and confirmed rows, and a sentence that counts the others."""
    shown = table[table["headline"] | table["confirmed"] | all_metrics]
    if not (hidden := len(table) - len(shown)):
        return shown, ""
    return shown, (
        f"Hidden: {counted(hidden, 'other row')} with no confirmed difference. "
        "chpce compare --all-metrics shows all."
    )
