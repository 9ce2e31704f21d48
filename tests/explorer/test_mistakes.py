"""A user's mistake in a notebook is a message, and still fails a batch run."""

import nbformat
import papermill
import pytest


@pytest.mark.slow
def test_papermill_fails_on_a_mistake_which_shows_without_a_traceback(tmp_path):
    cell = nbformat.v4.new_code_cell("import chpce_lab as lab\n\nlab.open_store('typo')")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "in.ipynb")
    with pytest.raises(papermill.PapermillExecutionError) as failure:
        papermill.execute_notebook(
            tmp_path / "in.ipynb",
            None,
            kernel_name="python3",
            language="python",
            progress_bar=False,
            cwd=tmp_path,
        )
    assert failure.value.traceback == [f"StoreError: {failure.value.evalue}"]
    assert failure.value.evalue.startswith("There is no store")
