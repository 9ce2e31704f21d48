"""Real studies beside the caller."""

import pytest

from chpce_lab import LabError
from chpce_lab.explorer import Experiment, start
from support.commands import script_study, wait_until


def test_a_study_is_watched_stopped_and_resumed_without_blocking(tmp_path):
    # The fifth trial waits for a file, so the study cannot end before it is stopped.
    script = f"""cd {tmp_path}; echo >> count
        while [ $(wc -l < count) -gt 4 ] && [ ! -e go ]; do sleep 0.05; done; echo elapsed 1.500"""
    study = script_study(script, repeats=6)
    experiment = start(study, tmp_path / "store")
    try:
        wait_until(lambda: experiment.results.value.count("<circle") == 4, 180)
        assert experiment.state == "running"
        wait_until(lambda: "4 of 12 trials" in experiment.status.value)
        assert "median 1.5 s" in experiment.results.value
        with pytest.raises(TimeoutError):
            experiment.wait(0)
        experiment.explore_button.click()
        assert len(experiment.explorer.figure.data) == 4

        rerun_cell = start(study, tmp_path / "store")
        assert rerun_cell.state == "ready"
        assert "still running" in rerun_cell.verdicts.value
    finally:
        experiment.stop_button.click()
    assert (experiment.wait(180).trials()["status"] == "ok").sum() == 4
    assert (experiment.state, experiment.start_button.description) == ("stopped", "Resume")

    (tmp_path / "go").touch()
    experiment.start_button.click()
    assert experiment.wait(180).dataset("solver")["elapsed"].count() == 12
    assert experiment.state == "finished"
    assert "other is equivalent to baremetal" in experiment.verdicts.value
    experiment.explore_button.click()
    assert len(experiment.explorer.figure.data) == 12


def test_failed_trials_are_shown_as_text(tmp_path):
    script = '[ -z "$SIDE" ] || { echo "<b>no</b>" >&2; exit 3; }; echo elapsed 1'
    experiment = start(script_study(script), tmp_path / "store")
    experiment.wait(180)
    assert "failed in other" in experiment.results.value
    assert "&lt;b&gt;no" in experiment.results.value
    assert "failed" in experiment.status.value
    experiment.explore()
    assert "<img" in experiment.explorer.figure_tab.pane.value


def test_a_mistake_in_the_study_is_raised_at_once(tmp_path):
    with pytest.raises(LabError, match="Did you mean 'repeats'"):
        Experiment(script_study(repeets=3), tmp_path / "store")


def test_what_ends_a_run_is_shown_and_raised_by_wait(tmp_path):
    (tmp_path / "thesis.tex").touch()
    experiment = start(script_study(), tmp_path)
    with pytest.raises(LabError, match="is no store"):
        experiment.wait(180)
    assert experiment.state == "failed"
    assert "is no store" in experiment.verdicts.value
