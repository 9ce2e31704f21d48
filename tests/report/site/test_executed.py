"""Which cell a failure is laid to."""

from chpce_lab.report.site.executed import failed_cell


def cell(start_time=None, execution_count=None):
    marks = {"start_time": start_time, "exception": False if start_time else None}
    return {"metadata": {"papermill": marks}, "execution_count": execution_count, "outputs": []}


def test_a_cell_whose_kernel_died_before_it_answered_is_the_one_that_failed():
    noon = "2026-01-01T12:00:00+00:00"
    assert failed_cell([cell(noon, 1), cell(noon), cell()]) == (2, "")


def test_a_kernel_that_never_started_fails_no_cell():
    assert failed_cell([cell(), cell()]) == (0, "")
