"""An executed notebook as HTML, through nbconvert. The result loads nothing from the network."""

import html
import logging
import threading
from functools import cache
from xml.etree import ElementTree

import nbformat
from jinja2 import pass_context
from jinja2.runtime import Context
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbconvert.preprocessors import CoalesceStreamsPreprocessor
from traitlets.config import Config

from chpce_lab.report.site.executed import NotebookCell
from chpce_lab.report.site.folder import TEMPLATE_FOLDER

# Images come first, because a library's HTML output often needs scripts from the network.
_OUTPUT_PRIORITY = [
    *("image/svg+xml", "image/png", "image/jpeg", "image/gif"),
    *("text/html", "text/markdown", "text/latex", "text/plain"),
]
_VERSION = {"nbformat": 4, "nbformat_minor": 4}
_EXPORTER_LOCK = threading.Lock()

_log = logging.getLogger(__name__)
_log.addHandler(logging.NullHandler())


def body(cells: list[NotebookCell], folder: str) -> str:
    """Return the HTML of the cells. `folder` is the path from the page to the notebook's files."""
    # The exporter validates the notebook, and would refuse metadata that Jupyter tolerates.
    plain = [
        {**cell, "metadata": {}} for cell in cells if cell["cell_type"] in ("markdown", "code")
    ]
    notebook = nbformat.from_dict({"cells": plain, "metadata": {}, **_VERSION})
    with _EXPORTER_LOCK:
        return _exporter().from_notebook_node(notebook, {"folder": folder})[0]


@cache
def _exporter() -> HTMLExporter:
    return HTMLExporter(
        template_name="basic",
        template_file="notebook.html.j2",
        extra_template_paths=[str(TEMPLATE_FOLDER)],
        default_preprocessors=[],
        preprocessors=[CoalesceStreamsPreprocessor],
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        filters={"markdown2html": _markdown},
        config=Config({"NbConvertBase": {"display_data_priority": _OUTPUT_PRIORITY}}),
        log=_log,
    )


@pass_context
def _markdown(context: Context, source: str, escape: bool = False) -> str:
    attachments = context.get("cell", {}).get("attachments", {})
    renderer = _MathMLRenderer(escape=escape, attachments=attachments, exclude_anchor_links=True)
    return MarkdownWithMath(renderer=renderer).render(source)


class _MathMLRenderer(IPythonRenderer):
    """Writes formulas as MathML, where nbconvert would leave them to MathJax from the network."""

    def inline_math(self, body: str) -> str:
        return _mathml(body, "inline") or super().inline_math(body)

    def block_math(self, body: str) -> str:
        return _mathml(body, "block") or super().block_math(body)

    def latex_environment(self, name: str, body: str) -> str:
        latex = rf"\begin{{{name}}}{body}\end{{{name}}}"
        return _mathml(latex, "block") or super().latex_environment(name, body)


def _mathml(latex: str, display: str) -> str:
    """Return a formula as MathML, or nothing if it cannot be parsed."""
    # Imported late: it parses a large table of symbols, and most reports have no formula.
    from latex2mathml.converter import convert_to_element

    try:
        formula = convert_to_element(latex, display=display)
    except Exception:  # latex2mathml's errors have no common base class.
        return ""
    # latex2mathml's own serialiser would let HTML inside \text{} through.
    for element in formula.iter():
        element.text = html.unescape(element.text or "")
    return ElementTree.tostring(formula, encoding="unicode")
