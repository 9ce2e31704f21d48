"""Showing figures, tables and sentences in a notebook, and saving their files."""

from __future__ import annotations

import base64
import io
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from jinja2 import Template

from chpce_lab.paths import expanded

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from chpce_lab.plots import Table

F = TypeVar("F", bound="Figure")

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


class Panel(Protocol):
    """Something that renders itself as HTML, such as an `Answer` or a `VerdictMap`."""

    def html(self) -> str:
        """Return the HTML, with all text escaped."""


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

    def figure(self, plot: F, name: str) -> F:
        """Show a figure, and save it as PDF, SVG and PNG with its data.

        Parameters
        ----------
        plot : matplotlib.figure.Figure
            Any figure. If it has a DataFrame as `data`, that is saved as CSV.
        name : str
            The name of its files.

        Returns
        -------
        matplotlib.figure.Figure
            The same figure.
        """
        from chpce_lab.plots import save

        files = save(plot, self.out, self._unique(name)) if self.out else {}
        picture = files["png"].read_bytes() if files else _as_png(plot)
        titles = (axes.get_title() or axes.get_title("left") for axes in plot.axes)
        title = plot.get_suptitle() or next(filter(None, titles), name)
        data = getattr(plot, "data", None)
        _display(
            {"image/png": base64.b64encode(picture).decode(), "text/plain": title},
            "figure",
            files,
            text=f"{title}. {getattr(plot, 'note', '')}".strip(),
            width=round(105 * plot.get_figwidth()),
            name=name,
            envs=sorted(set(map(str, data["env"]))) if data is not None and "env" in data else [],
        )
        if plot.canvas.manager:  # Jupyter would show a figure of pyplot's once more.
            import matplotlib.pyplot as plt

            plt.close(plot)
        return plot

    def panel(self, panel: Panel, name: str = "", kind: str = "panel") -> None:
        """Show an answer, a verdict map or a list of claims, unless it is empty.

        Parameters
        ----------
        panel : Answer, VerdictMap or ClaimList
            What to show.
        name : str, optional
            The name under which its `data` is saved as CSV.
        kind : {"panel", "lead"}
            A batch's index repeats the text of the findings' `lead`.
        """
        from chpce_lab.plots.files import file_name, write_csv

        if not (html := panel.html()):
            return
        files = {}
        if name and self.out:
            self.out.mkdir(parents=True, exist_ok=True)
            files["csv"] = self.out / f"{file_name(self._unique(name))}.csv"
            write_csv(panel.data, files["csv"])  # type: ignore[attr-defined]
        _display(
            {"text/html": html, "text/plain": str(panel) if kind == "lead" else name}, kind, files
        )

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


def _as_png(figure: Figure) -> bytes:
    figure.savefig(picture := io.BytesIO(), format="png", dpi=150)
    return picture.getvalue()


def _display(
    content: dict[str, str], kind: str, files: Mapping[str, Path] | None = None, **about: Any
) -> None:
    from IPython.display import publish_display_data

    names = {form: path.name for form, path in (files or {}).items()}
    metadata = {METADATA: {"kind": kind, "files": names, **about}}
    if "width" in about:
        metadata["image/png"] = {"width": about["width"]}
    publish_display_data(content, metadata)  # type: ignore[no-untyped-call]
