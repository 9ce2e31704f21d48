"""A table of texts as LaTeX that fits the page."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# Styler's own escaping leaves out brackets, stars and the signs that LaTeX's default font lacks.
_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    # After a row's end, LaTeX would read a bracket or star as that command's option.
    | {sign: f"{{{sign}}}" for sign in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': "''",
        "±": r"$\pm$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "\N{GREEK SMALL LETTER MU}": r"$\mu$",
        "\N{MICRO SIGN}": r"$\mu$",
        "\N{MINUS SIGN}": "$-$",
    }
)
# In points, for the class `article`: a line on an upright and on a turned page, and column gaps.
_UPRIGHT, _TURNED, _GAP, _NARROW_GAP = 345, 550, 12, 6
_DIGIT_WIDTHS = {"": 5.0, r"\footnotesize": 4.25, r"\scriptsize": 4.0}
# Other widths are in digits.
_WIDTHS = (
    dict.fromkeys(string.ascii_uppercase + "wm%+±=&#<>", 1.6)
    | dict.fromkeys("bdhkgnpuvxyq", 1.12)
    | dict.fromkeys("iljf.,:;'- ", 0.68)
    | dict.fromkeys("MW", 2.0)
)
_LONGEST_PIECE, _FEW_WORDS = 14, 16
_BREAKS = re.compile(rf"(?:[^_/,=-](?:(?!(?<=[a-z])[A-Z])[^_/,=-]){{0,{_LONGEST_PIECE}}})?[_/,=-]?")
_LINES_ON_A_PAGE = 38


def latex_table(texts: pd.DataFrame, caption: str, numeric: Sequence[bool]) -> str:
    """Return a `table`, or a `longtable` if it is longer than a page.

    A wide table gets smaller type and wrapping columns, and then a turned page. If even that is
    too narrow, its columns of numbers are divided among several tables.
    """
    columns = [[str(name), *own] for name, own in texts.items()]
    full = [max(map(_width, column)) for column in columns]
    longest = [max(_width(p) for text in own for p in _pieces(text) or [""]) for own in columns]
    least = [max(word, min(wide / 3, _FEW_WORDS)) for word, wide in zip(longest, full, strict=True)]
    for line, (font, digit) in product((_UPRIGHT, _TURNED), _DIGIT_WIDTHS.items()):
        room = (line - len(columns) * (_NARROW_GAP if font else _GAP)) / digit
        if sum(least if font else full) <= room:
            break
    else:
        numbers = [at for at, is_number in enumerate(numeric) if is_number and at]
        if len(numbers) > 1:
            half = len(numbers) // 2
            tables = []
            for text, others in ((caption, numbers[half:]), ("Continued.", numbers[:half])):
                own = [at for at in range(len(columns)) if at not in others]
                tables.append(latex_table(texts.iloc[:, own], text, [numeric[at] for at in own]))
            return "\n".join(tables)
    widths = _column_widths(least, full, room)
    wraps = [width < wide for width, wide in zip(widths, full, strict=True)]
    layout = "".join(
        rf"p{{{width * digit / line:.3f}\linewidth}}" if wrap else "r" if right else "l"
        for width, wrap, right in zip(widths, wraps, numeric, strict=True)
    )
    lines = sum(
        max(math.ceil(_width(text) / width) for text, width in zip(row, widths, strict=True))
        for row in zip(*columns, strict=True)
    )
    is_long = lines > _LINES_ON_A_PAGE * _UPRIGHT / line
    table = _rendered(texts, caption, layout, wraps, numeric, is_long)
    if font:
        table = _in_font(table, rf"{font}\setlength{{\tabcolsep}}{{{_NARROW_GAP // 2}pt}}", is_long)
    packages = ["booktabs", *(["longtable"] if is_long else [])]
    if line == _TURNED:
        table = f"\\begin{{landscape}}\n{table}\\end{{landscape}}\n"
        packages.append("pdflscape")
    return f"% Needs \\usepackage{{{','.join(packages)}}}\n{table}"


def _width(text: str) -> float:
    return sum(_WIDTHS.get(character, 1) for character in text) or 1


def _column_widths(least: Sequence[float], full: Sequence[float], room: float) -> list[float]:
    """Let the columns that lack least keep their full width, and the others share the rest."""
    widths, spare = list(least), max(room - sum(least), 0)
    by_lack = sorted(range(len(full)), key=lambda at: full[at] - least[at])
    for done, at in enumerate(by_lack):
        widths[at] = min(full[at], least[at] + spare / (len(full) - done))
        spare -= widths[at] - least[at]
    return widths


def _rendered(
    texts: pd.DataFrame,
    caption: str,
    layout: str,
    wraps: Sequence[bool],
    numeric: Sequence[bool],
    is_long: bool,
) -> str:
    import pandas as pd
    from pandas.io.formats.style import Styler

    def cell(text: str, at: int) -> str:
        if not wraps[at]:
            return _escaped(text)
        words = (r"\hspace{0pt}".join(map(_escaped, _pieces(word))) for word in text.split())
        return (r"\raggedleft " if numeric[at] else r"\raggedright ") + " ".join(words)

    header, *rows = (
        [cell(str(text), at) for at, text in enumerate(row)]
        for row in [texts.columns.tolist(), *texts.to_numpy().tolist()]
    )
    styler = Styler(pd.DataFrame(rows, columns=header), cell_ids=False).hide()
    # Styler would otherwise cut a large table short.
    with pd.option_context("styler.render.max_elements", texts.size + 1):
        table = styler.to_latex(
            column_format=layout,
            caption=_escaped(caption),
            environment="longtable" if is_long else "table",
            position_float=None if is_long else "centering",
            hrules=True,
            sparse_columns=False,
        )
    # \raggedright takes over the usual end of a row.
    ends_ragged = bool(wraps) and wraps[-1]
    return table.replace(" \\\\\n", " \\tabularnewline\n") if ends_ragged else table


def _in_font(table: str, font: str, is_long: bool) -> str:
    if is_long:
        return f"\\begingroup{font}\n{table}\\endgroup\n"
    return table.replace(r"\begin{tabular}", f"{font}\n\\begin{{tabular}}")


def _pieces(text: str) -> list[str]:
    """Split a text where a line may break. LaTeX itself would not break `a_long_name`."""
    return [
        piece
        for word in text.split()
        for piece in (_BREAKS.findall(word) if len(word) > _LONGEST_PIECE else [word])
        if piece
    ]


def _escaped(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES)
