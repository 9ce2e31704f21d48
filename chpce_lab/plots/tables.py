"""A table with its title, as HTML, LaTeX and CSV."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Template

from chpce_lab.plots.files import file_name, write_csv
from chpce_runners.system.cache import digest

if TYPE_CHECKING:
    import pandas as pd
    from pandas.io.formats.style import Styler

MOST_ROWS = 200
_LONGEST_UNWRAPPED, _WRAPPED_SHARE = 40, 0.6
_NUMERIC = re.compile(r"([+-]?\d[\d.,]*(e[+-]?\d+)?%?( to .*| ±.*| times as .*)?)?")
_NUMBER = "text-align: right; white-space: nowrap"
# The `ignore` classes keep JupyterLab from reading dollar signs as a formula.
_HTML = Template(
    '<div class="table tex2jax_ignore mathjax_ignore">{{ table | safe }}</div>'
    '<p class="note tex2jax_ignore">{{ note }}{% if shown < rows %}'
    " The first {{ shown }} of {{ rows }} rows; the data file has all.{% endif %}</p>",
    autoescape=True,
)
# Styler's own escaping leaves out brackets, stars and the signs that LaTeX's default font lacks.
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
    """A table with its title. Values are shown to four digits, and saved in full as CSV.

    Parameters
    ----------
    data : pandas.DataFrame
        The values. The index is not shown.
    title : str
        The caption.
    note : str
        A remark below the table.
    shares : tuple of str
        The columns whose fractions are shown as percentages.
    changes : tuple of str
        The columns that are shown as percentages with a sign.
    texts : mapping of str to sequence of str, optional
        What to show in place of a column's values. The CSV file keeps the values.

    Examples
    --------
    >>> import pandas as pd
    >>> data = pd.DataFrame({"env": ["vm"], "overhead": [0.125]})
    >>> ">+12.5%<" in Table(data, "Costs", changes=("overhead",)).html()
    True
    """

    data: pd.DataFrame
    title: str
    note: str = ""
    shares: tuple[str, ...] = ()
    """The columns whose fractions are shown as percentages."""
    changes: tuple[str, ...] = ()
    """The same, with a sign."""
    texts: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def html(self) -> str:
        """Render the table as HTML.

        Returns
        -------
        str
            The first `MOST_ROWS` rows and the note, with all text escaped.
        """
        texts = self._texts().head(MOST_ROWS)
        numeric = [at for at, (_, column) in enumerate(texts.items()) if _is_numeric(column)]
        # The id is not random, so that the same data give the same page.
        styler = _styler(texts, escape).set_uuid(digest(self.title, numeric))
        styler.set_table_styles([{"selector": f".col{at}", "props": _NUMBER} for at in numeric])
        table = styler.to_html(caption=escape(self.title), sparse_columns=False)
        return _HTML.render(table=table, note=self.note, shown=len(texts), rows=len(self.data))

    def latex(self) -> str:
        """Render the table as LaTeX.

        Returns
        -------
        str
            A `table` environment with every row. It needs the package booktabs.
        """
        import pandas as pd

        texts = self._texts()
        # Styler would otherwise cut a large table short.
        with pd.option_context("styler.render.max_elements", texts.size + 1):
            return _styler(texts, _latex).to_latex(
                column_format=_latex_columns(texts),
                caption=_latex(f"{self.title}. {self.note}"),
                environment="table",
                position_float="centering",
                hrules=True,
                sparse_columns=False,
            )

    def save(self, folder: str | os.PathLike[str], name: str) -> dict[str, Path]:
        """Write the table as CSV and LaTeX.

        Parameters
        ----------
        folder : path
            Where to write. It is created if it is missing.
        name : str
            The files' name without an extension. Unsafe characters are replaced.

        Returns
        -------
        dict of str to pathlib.Path
            The files, by extension.
        """
        Path(folder).mkdir(parents=True, exist_ok=True)
        paths = {kind: Path(folder, f"{file_name(name)}.{kind}") for kind in ("csv", "tex")}
        write_csv(self.data, paths["csv"])
        paths["tex"].write_text(self.latex(), encoding="utf-8")
        return paths

    def _repr_html_(self) -> str:
        return self.html()

    def _texts(self) -> pd.DataFrame:
        values = self.data.astype(object).mask(self.data.isna(), "").rename(columns=str)
        values = values.assign(**{name: list(own) for name, own in self.texts.items()})
        for at, name in enumerate(values.columns):
            values.iloc[:, at] = [self._text(name, value) for value in values.iloc[:, at]]
        return values.reset_index(drop=True)

    def _text(self, column: str, value: object) -> str:
        from chpce_lab.analysis.table.wording import number, percent

        if isinstance(value, bool):
            return "yes" if value else "no"
        if not isinstance(value, float):
            return str(value)
        if column in self.changes:
            return percent(value)
        return f"{value:.1%}" if column in self.shares else number(value)


def _styler(texts: pd.DataFrame, escaped: Callable[[Any], str]) -> Styler:
    from pandas.io.formats.style import Styler

    return Styler(texts, cell_ids=False).hide().format(escaped).format_index(escaped, axis=1)


def _is_numeric(column: Iterable[str]) -> bool:
    return all(map(_NUMERIC.fullmatch, column))


def _latex_columns(texts: pd.DataFrame) -> str:
    """Return the column format. Long texts get wrapping columns, so that they fit the page."""
    long = [max(map(len, [str(name), *own])) > _LONGEST_UNWRAPPED for name, own in texts.items()]
    wrapped = rf"p{{{_WRAPPED_SHARE / max(sum(long), 1):.2f}\linewidth}}"
    aligned = ("r" if _is_numeric(column) else "l" for _, column in texts.items())
    return "".join(wrapped if wraps else side for wraps, side in zip(long, aligned, strict=True))


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)
