"""Reading an executed notebook: its author's cells, what they showed, and which one failed."""

from collections.abc import Mapping
from typing import Any

from nbconvert.filters.ansi import strip_ansi

from chpce_lab.report.display import METADATA

NotebookCell = Mapping[str, Any]

_PAPERMILLS_OWN = {"injected-parameters", "papermill-error-cell-tag"}


def own_cells(notebook: Mapping[str, Any]) -> list[NotebookCell]:
    """Return the cells without papermill's, so that they are numbered as in the author's file."""
    cells = notebook["cells"]
    return [cell for cell in cells if not _PAPERMILLS_OWN & set(cell["metadata"].get("tags", ()))]


def shown_things(cells: list[NotebookCell]) -> list[tuple[dict[str, Any], str]]:
    """Return the metadata and plain text of each figure, table and remark."""
    outputs = (output for cell in cells for output in cell.get("outputs", ()))
    return [
        (output["metadata"][METADATA], output["data"].get("text/plain", ""))
        for output in outputs
        if METADATA in output.get("metadata", {})
    ]


def failed_cell(cells: list[NotebookCell]) -> tuple[int, str]:
    """Return the number of the cell that failed or never ended, from 1, and its error."""
    started = 0
    for number, cell in enumerate(cells, 1):
        marks = cell["metadata"].get("papermill", {})
        if marks.get("exception"):
            errors = (o for o in cell.get("outputs", ()) if o["output_type"] == "error")
            return number, next((strip_ansi(f"{o['ename']}: {o['evalue']}") for o in errors), "")
        # The execution count would not do: a kernel that dies at once never sends it.
        if marks.get("start_time"):
            started = number
    return started, ""
