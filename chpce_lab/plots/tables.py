"""A table with its title, as HTML, LaTeX and CSV."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from chpce_lab.plots.files import file_name, write_csv

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 200
_LONGEST_UNWRAPPED, _WRAPPED_SHARE = 40, 0.6
_NUMERIC = re.compile(r"([+-]?\d[\d.,]*(e[+-]?\d+)?%?( to .*| ±.*)?)?")
_LATEX = str.maketrans(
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
        "±": r"$\pm$",
    }
)


@dataclass(frozen=True)
class Table:
    """`data` holds the values. They are shown to four digits, and saved whole as CSV."""

    data: pd.DataFrame
    title: str
    note: str = ""
    shares: tuple[str, ...] = ()
    """The columns whose fractions are shown as percentages."""
    changes: tuple[str, ...] = ()
    """The same, with a sign."""

    def html(self) -> str:
        """Return the first `MOST_ROWS` rows as an HTML table."""
        head, *rows = self._texts()
        kinds = [' class="number"' if numeric else "" for numeric in _numeric_columns(head, rows)]

        def line(tag: str, texts: list[str]) -> str:
            pairs = zip(kinds, texts, strict=True)
            return f"<tr>{''.join(f'<{tag}{kind}>{escape(t)}</{tag}>' for kind, t in pairs)}</tr>"

        body = "\n".join(line("td", row) for row in rows[:MOST_ROWS])
        cut = f" The first {MOST_ROWS} of {len(rows)} rows; the data file has all."
        note = escape(self.note + cut * (len(rows) > MOST_ROWS))
        # The classes keep JupyterLab from reading dollar signs as a formula.
        return (
            f'<div class="table tex2jax_ignore mathjax_ignore"><table>'
            f"<caption>{escape(self.title)}</caption><thead>{line('th', head)}</thead>"
            f'<tbody>{body}</tbody></table></div><p class="note tex2jax_ignore">{note}</p>'
        )

    def latex(self) -> str:
        """Return a `table` environment, which needs the package booktabs."""
        head, *rows = self._texts()
        columns = _latex_columns(head, rows)
        first, *rest = (" & ".join(map(_latex, row)) + r" \\" for row in (head, *rows))
        caption = _latex(f"{self.title}. {self.note}")
        lines = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", first, r"\midrule", *rest]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])

    def save(self, folder: str | os.PathLike[str], name: str) -> dict[str, Path]:
        """Write the table as CSV and LaTeX. Return the paths by format."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        paths = {kind: Path(folder, f"{file_name(name)}.{kind}") for kind in ("csv", "tex")}
        write_csv(self.data, paths["csv"])
        paths["tex"].write_text(self.latex(), encoding="utf-8")
        return paths

    def _repr_html_(self) -> str:
        return self.html()

    def _texts(self) -> list[list[str]]:
        names = list(map(str, self.data.columns))
        rows = self.data.astype(object).mask(self.data.isna(), "").to_numpy().tolist()
        return [names, *([*map(self._text, names, row)] for row in rows)]

    def _text(self, column: str, value: object) -> str:
        from chpce_lab.analysis.wording import number, percent

        if isinstance(value, bool):
            return "yes" if value else "no"
        if not isinstance(value, float):
            return str(value)
        if column in self.changes:
            return percent(value)
        return f"{value:.1%}" if column in self.shares else number(value)


def _numeric_columns(head: list[str], rows: list[list[str]]) -> list[bool]:
    return [all(_NUMERIC.fullmatch(row[at]) for row in rows) for at in range(len(head))]


def _latex_columns(head: list[str], rows: list[list[str]]) -> str:
    """Let columns of sentences wrap, where LaTeX would run them off the page."""
    lengths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    long = [length for length in lengths if length > _LONGEST_UNWRAPPED]
    width = _WRAPPED_SHARE / max(len(long), 1)
    return "".join(
        rf"p{{{width:.2f}\linewidth}}" if length in long else "r" if numeric else "l"
        for length, numeric in zip(lengths, _numeric_columns(head, rows), strict=True)
    )


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)
