"""A table with its title, as HTML, LaTeX and CSV."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Template

from chpce_lab.plots.files import file_name, write_csv
from chpce_lab.plots.latex import latex_table

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 200
_NUMERIC = re.compile(r"([+-]?\d[\d.,]*(e[+-]?\d+)?%?( to .*| ±.*| times as .*)?)?")
# More characters than this in a row do not fit a phone, where the row then becomes a paragraph.
_FITS_A_PHONE = 36
# The `ignore` classes keep JupyterLab from reading dollar signs as a formula.
_HTML = Template(
    '<div class="table{{ " wide" if wide }} tex2jax_ignore mathjax_ignore"><table>'
    "<caption>{{ title }}</caption><thead><tr>"
    '{% for name, kind in columns %}<th class="{{ kind }}">{{ name }}</th>{% endfor %}'
    "</tr></thead><tbody>{% for row in rows %}\n<tr>{% for text in row %}"
    "{% set name, kind = columns[loop.index0] %}"
    '<td class="{{ kind }}" data-column="{{ name }}">{{ text }}</td>'
    "{% endfor %}</tr>{% endfor %}</tbody></table></div>"
    '<p class="note tex2jax_ignore">{{ note }}{% if rows | length < count %}'
    " The first {{ rows | length }} of {{ count }} rows; the data file has all.{% endif %}</p>",
    autoescape=True,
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
        A remark below the table, and the rest of its caption in LaTeX.
    shares : tuple of str
        The columns whose fractions are shown as percentages.
    changes : tuple of str
        The columns that are shown as percentages with a sign.
    texts : mapping of str to sequence of str, optional
        What to show in place of a column's values. The CSV file keeps the values.
    advice : str
        A remark for the user that does not belong in a paper. Only the HTML has it.
    shown : pandas.DataFrame, optional
        What to show in place of the whole of `data`. The CSV file keeps `data`.
    most_rows : int
        The most rows that the HTML shows.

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
    advice: str = ""
    shown: pd.DataFrame | None = None
    most_rows: int = MOST_ROWS

    def html(self) -> str:
        """Render the table as HTML.

        Returns
        -------
        str
            The first `most_rows` rows and the note, with all text escaped.
        """
        texts = self._texts()
        count, texts = len(texts), texts.head(self.most_rows)
        width = sum(max(map(len, [str(name), *own])) + 1 for name, own in texts.items())
        return _HTML.render(
            title=self.title,
            columns=[
                (name, "number" if _is_numeric(own) else "text") for name, own in texts.items()
            ],
            rows=texts.to_numpy().tolist(),
            count=count,
            wide=width > _FITS_A_PHONE,
            note=f"{self.note} {self.advice}".strip(),
        )

    def latex(self) -> str:
        """Render the table as LaTeX.

        Returns
        -------
        str
            A `table` environment with every row, which needs the package booktabs. One that is
            longer than a page also needs longtable, and a very wide one pdflscape. The first
            line names them.
        """
        texts = self._texts()
        numeric = [_is_numeric(column) for _, column in texts.items()]
        return latex_table(texts, f"{self.title}. {self.note}", numeric)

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
        data = self.data if self.shown is None else self.shown
        values = data.astype(object).mask(data.isna(), "").rename(columns=str)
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


def _is_numeric(column: Iterable[str]) -> bool:
    return all(map(_NUMERIC.fullmatch, column))
