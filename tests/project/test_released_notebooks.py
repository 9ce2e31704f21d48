"""Users hold copies of the released notebooks, which must go on working."""

import nbformat
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

from project.interface import RELEASED
from support import ROOT

pytestmark = pytest.mark.slow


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
    together = nbformat.v4.new_notebook()
    for notebook in notebooks.values():
        together.cells += [nbformat.v4.new_code_cell("%reset -f"), *notebook.cells]
    client = NotebookClient(together, kernel_name="python3", timeout=300, allow_errors=True)
    # With no folder of kernels to search, it starts this Python.
    client.km = client.create_kernel_manager()
    client.km.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
    client.execute(cwd=str(tmp_path))

    errors, without_results = [], []
    for name, notebook in notebooks.items():
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
        errors += [f"{name}: {o.ename}: {o.evalue}" for o in outputs if o.output_type == "error"]
        wanted = "widget" if name == "00_explore" else "image/"
        if not any(wanted in kind for output in outputs for kind in output.get("data", ())):
            without_results.append(name)
    assert not errors, "\n".join(errors)
    assert not without_results
