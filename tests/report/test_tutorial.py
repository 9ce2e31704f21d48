"""The tutorial, which measures for real."""

import nbformat
import pytest

from chpce_lab.analysis.causes import stored_causes
from chpce_lab.report.site.notebooks import collect
from support import ROOT
from support.notebooks import run_in_kernel


def test_it_is_not_a_page_of_the_report():
    names = [notebook.name for notebook in collect([])]
    assert "13_why" in names
    assert "tutorial" not in names


@pytest.mark.slow
def test_it_goes_from_one_call_to_a_cause_and_a_saved_figure(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    notebook = nbformat.read(ROOT / "notebooks/tutorial.ipynb", 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    run_in_kernel(notebook, tmp_path)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    assert "times as long as a" in printed
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 2
    (folder,) = tmp_path.glob("chpce-tutorial-*")
    proved = stored_causes(folder / "results").query("status == 'proved'")
    assert proved["cause"].iloc[0] == "PYTHONTRACEMALLOC"
    saved = {path.suffix for path in folder.glob("figures/job-script.*")}
    assert saved == {".csv", ".pdf", ".png", ".svg"}
