"""Users hold copies of the released notebooks, which must go on working."""

import nbformat
import pytest

from project.interface import RELEASED
from support import ROOT
from support.notebooks import run_in_kernel

pytestmark = pytest.mark.slow

# Every call of theirs still runs, on its worst metric. The report's tests make the pictures.
QUICKLY = """
from chpce_lab.report import display, metric_selection
metric_selection.MOST_FIGURES, display._as_png = 1, lambda figure: b"PNG"
"""


def code(path):
    cells = nbformat.read(path, 4).cells if path.exists() else []
    return [cell.source for cell in cells if cell.cell_type == "code"]


def test_each_is_still_shipped_or_runs_on_the_sample_and_shows_results(tmp_path, monkeypatch):
    monkeypatch.setenv("CHPCE_STORE", str(ROOT / "data/sample"))
    released = sorted(RELEASED.glob("notebooks/*.ipynb"))
    assert len(released) == 12
    # The report's tests run the shipped notebooks on the sample, but for the explorer's.
    notebooks = {
        path.stem: nbformat.read(path, 4)
        for path in released
        if path.stem == "00_explore" or code(path) != code(ROOT / "notebooks" / path.name)
    }
    # One kernel runs them all, which saves their starts. None sees another's variables.
    together = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(QUICKLY)])
    for notebook in notebooks.values():
        together.cells += [nbformat.v4.new_code_cell("%reset -f"), *notebook.cells]
    run_in_kernel(together, tmp_path, allow_errors=True)

    errors, without_results, warnings = [], [], {}
    for name, notebook in notebooks.items():
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
        errors += [f"{name}: {o.ename}: {o.evalue}" for o in outputs if o.output_type == "error"]
        wanted = "widget" if name == "00_explore" else "image/"
        if not any(wanted in kind for output in outputs for kind in output.get("data", ())):
            without_results.append(name)
        texts = (output.get("data", {}).get("text/plain", "") for output in outputs)
        warnings[name] = sum("This is the sample data" in text for text in texts)
    assert not errors, "\n".join(errors)
    assert not without_results
    assert {count for name, count in warnings.items() if name != "00_explore"} == {1}, warnings
