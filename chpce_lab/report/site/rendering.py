"""From an executed notebook to the body of its page, which loads nothing from the network."""

import base64
import re
from collections.abc import Iterator, Mapping
from typing import Any

from markupsafe import Markup
from nbconvert.filters.ansi import strip_ansi
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

from chpce_lab.report.display import METADATA
from chpce_lab.report.site.folder import TEMPLATES

Cell = Mapping[str, Any]

_PAPERMILLS_OWN = {"injected-parameters", "papermill-error-cell-tag"}
_WIDGET = "application/vnd.jupyter.widget-view+json"
_IMAGES = ("image/svg+xml", "image/png", "image/jpeg", "image/gif")


def own_cells(notebook: Mapping[str, Any]) -> list[Cell]:
    """Return the cells that the author wrote, so that their numbers are those in the file."""
    cells = notebook["cells"]
    return [cell for cell in cells if not _PAPERMILLS_OWN & set(cell["metadata"].get("tags", ()))]


def shown_things(cells: list[Cell]) -> list[tuple[dict[str, Any], str]]:
    """Return the metadata and plain text of each figure, table and remark."""
    outputs = (output for cell in cells for output in cell.get("outputs", ()))
    return [
        (output["metadata"][METADATA], output["data"].get("text/plain", ""))
        for output in outputs
        if METADATA in output.get("metadata", {})
    ]


def failed_cell(cells: list[Cell]) -> tuple[int, str]:
    """Return the number of the cell that failed or never ended, from 1, and its error."""
    started = 0
    for number, cell in enumerate(cells, 1):
        marks = cell["metadata"].get("papermill", {})
        if marks.get("exception"):
            errors = (o for o in cell.get("outputs", ()) if o["output_type"] == "error")
            return number, next((strip_ansi(f"{o['ename']}: {o['evalue']}") for o in errors), "")
        # Not the execution count: a kernel that dies at once may never send it.
        if marks.get("start_time"):
            started = number
    return started, ""


def body(cells: list[Cell], folder: str) -> str:
    """Return the HTML of the cells. `folder` leads from the page to the notebook's files."""
    blocks = [block for cell in cells for block in _blocks(cell)]
    return TEMPLATES.get_template("cells.html").render(blocks=blocks, folder=folder)


def _blocks(cell: Cell) -> Iterator[dict[str, Any]]:
    if cell["cell_type"] == "markdown":
        yield {"kind": "html", "html": _markdown(cell["source"], cell.get("attachments", {}))}
    elif cell["cell_type"] == "code" and cell["source"].strip():
        outputs = [_output(output) for output in cell["outputs"]]
        failed = any(output["kind"] == "error" for output in outputs)
        yield {"kind": "code", "text": cell["source"], "failed": failed}
        yield from outputs


def _output(output: Mapping[str, Any]) -> dict[str, Any]:
    if output["output_type"] == "error":
        return {"kind": "error", "text": strip_ansi("\n".join(output["traceback"]))}
    if output["output_type"] == "stream":
        # A progress bar redraws its line; only the last state is kept.
        text = re.sub(r".*\r(?!\n)", "", strip_ansi(output["text"]))
        return {"kind": output["name"], "text": text}
    data, ours = output["data"], output["metadata"].get(METADATA, {})
    if ours.get("files"):
        return {**ours, "html": Markup(data.get("text/html", ""))}
    text = strip_ansi(data.get("text/plain", ""))
    for mime in _IMAGES:
        if mime in data:
            coded = base64.b64encode(data[mime].encode()).decode() if "svg" in mime else data[mime]
            return {"kind": "image", "address": f"data:{mime};base64,{coded}", "text": text}
    if "text/html" in data:
        return {"kind": "html", "html": Markup(data["text/html"])}
    if "text/markdown" in data:
        return {"kind": "html", "html": _markdown(data["text/markdown"], {}, escape=True)}
    return {"kind": "widget" if _WIDGET in data else "text", "text": text}


def _markdown(source: str, attachments: Mapping[str, Any], escape: bool = False) -> Markup:
    renderer = IPythonRenderer(
        escape=escape, attachments=dict(attachments), exclude_anchor_links=True
    )
    return Markup(MarkdownWithMath(renderer=renderer).render(source))
