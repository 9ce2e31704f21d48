"""Showing figures, tables and sentences in a notebook, and saving their files."""

from __future__ import annotations

import base64
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Template

from chpce_lab.paths import expanded

if TYPE_CHECKING:
    from chpce_lab.plots import Plot, Table

REPORT_VARIABLE = "CHPCE_REPORT"
# Under this key, an output's metadata tells the site what it is and which files it has.
METADATA = "chpce"
# The `ignore` classes keep JupyterLab from reading dollar signs as a formula.
_SENTENCES = Template(
    '<ul class="{{ kind }} tex2jax_ignore mathjax_ignore">'
    "{% for text in texts %}<li>{{ text }}</li>{% endfor %}</ul>",
    autoescape=True,
)
_NOTE = Template(
    '<div class="{{ kind }} tex2jax_ignore mathjax_ignore">'
    "<p>{{ text }}</p>{% if code %}<pre>{{ code }}</pre>{% endif %}</div>",
    autoescape=True,
)


def in_report() -> bool:
    """Tell whether this notebook is being run for a report, where widgets do not work.

    Returns
    -------
    bool
        True under `build_report`, and False in JupyterLab.
    """
    return bool(os.environ.get(REPORT_VARIABLE))


class Display:
    """Shows figures, tables and sentences in a notebook. A page has one as `page.show`.

    Parameters
    ----------
    out : path or None
        A folder in which the figures and tables are also saved.
    """

    def __init__(self, out: str | os.PathLike[str] | None) -> None:
        self.out = expanded(out) if out else None
        self._uses: Counter[str] = Counter()

    def figure(self, plot: Plot, name: str) -> Plot:
        """Show a figure, and save it as PDF, SVG and PNG with its data.

        Parameters
        ----------
        plot : Plot
            What a plot function returned.
        name : str
            The name of its files.

        Returns
        -------
        Plot
            The same figure.
        """
        from chpce_lab.plots import save

        files = save(plot, self.out, self._unique(name)) if self.out else {}
        picture = files["png"].read_bytes() if files else plot._repr_png_()
        content = {"image/png": base64.b64encode(picture).decode(), "text/plain": plot.title}
        about = {"text": f"{plot.title}. {plot.note}", "width": round(105 * plot.get_figwidth())}
        _display(content, "figure", files, **about)
        return plot

    def table(self, table: Table, name: str, *, folded: bool = False) -> Table:
        """Show a table, and save it as CSV and LaTeX.

        Parameters
        ----------
        table : Table
            The table.
        name : str
            The name of its files.
        folded : bool
            In a report, show only its title until that is clicked.

        Returns
        -------
        Table
            The same table.
        """
        files = table.save(self.out, self._unique(name)) if self.out else {}
        content = {"text/html": table.html(), "text/plain": table.title}
        _display(content, "table", files, folded=table.title if folded else "")
        return table

    def sentences(self, sentences: Iterable[str], kind: str = "result") -> None:
        """Show a list of sentences.

        Parameters
        ----------
        sentences : iterable of str
            Plain text. Empty ones are left out.
        kind : {"result", "lead", "warning"}
            How they look. A batch's index repeats the `lead` sentences of the findings.
        """
        if texts := [text for text in sentences if text]:
            page = _SENTENCES.render(texts=texts, kind=kind)
            _display({"text/html": page, "text/plain": "\n".join(texts)}, kind)

    def note(self, text: str, code: str = "", kind: str = "note") -> None:
        """Show a remark.

        Parameters
        ----------
        text : str
            Plain text.
        code : str
            Lines for the reader to copy, which are shown below it.
        kind : {"note", "absent"}
            `absent` marks a figure for which the store has no results.
        """
        page = _NOTE.render(text=text, code=code, kind=kind)
        _display({"text/html": page, "text/plain": f"{text}\n{code}".strip()}, kind)

    def _unique(self, name: str) -> str:
        # Only a report numbers repeated names, so that a cell run again by hand replaces its files.
        # Names are compared in lower case, as some filesystems do.
        self._uses[name.lower()] += 1
        uses = self._uses[name.lower()]
        return f"{name}-{uses}" if uses > 1 and in_report() else name


def _display(
    content: dict[str, str], kind: str, files: Mapping[str, Path] | None = None, **about: Any
) -> None:
    from IPython.display import publish_display_data

    names = {form: path.name for form, path in (files or {}).items()}
    metadata = {METADATA: {"kind": kind, "files": names, **about}}
    if "width" in about:
        metadata["image/png"] = {"width": about["width"]}
    publish_display_data(content, metadata)  # type: ignore[no-untyped-call]
