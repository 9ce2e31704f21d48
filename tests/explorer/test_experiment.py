"""Real studies beside the caller."""

import ast
import re

import pytest

from chpce_lab import LabError
from chpce_lab.explorer import Experiment, start
from chpce_lab.explorer.live.final_results import in_panel_terms
from support import ROOT
from support.commands import script_study, wait_until
from support.hosts import ssh_hosts


@pytest.fixture
def hosts():
    with ssh_hosts(1) as started:
        yield started


def on_the_panel(experiment):
    """Return each env's median and count."""
    row = r"<td>(\w+)</td>.*?median (\S+) s.*?n = (\d+)"
    found = re.findall(row, experiment.results.value, re.DOTALL)
    return {env: (float(median), int(count)) for env, median, count in found}


def in_the_explorer(experiment):
    runs = experiment.explorer.figure.data.groupby("env")["value"]
    return {env: (values.median(), len(values)) for env, values in runs}


@pytest.mark.slow
def test_a_study_over_ssh_is_stopped_and_resumed_and_agrees_with_its_explorer(hosts, tmp_path):
    # Each trial prints its number. The sixth waits, so Stop breaks off the third round.
    folder = hosts.shared
    script = f"""cd {folder}; echo >> count; n=$(wc -l < count)
        while [ $n -gt 5 ] && [ ! -e go ]; do sleep 0.05; done
        while [ $n -gt 8 ] && [ ! -e end ]; do sleep 0.05; done; echo elapsed $n.000"""
    study, store = script_study(script, repeats=6, cluster=hosts.cluster()), tmp_path / "store"
    first = start(study, store)
    try:
        wait_until(lambda: "5 of 12 timed trials" in first.status.value, 180)
        wait_until(lambda: first.results.value.count("<circle") == 5)
        with pytest.raises(TimeoutError):
            first.wait(0)

        edited = Experiment(study | {"repeats": 7}, store)
        assert "earlier version of the study" in edited.results.value
        experiment = Experiment(study, store)  # As when the cell is run again.
        assert experiment.state == "running"
        assert experiment.start_button.disabled
        assert experiment.status.value == first.status.value
        assert experiment.results.value == first.results.value
        experiment.explore_button.click()
        experiment.stop_button.click()
        assert experiment.wait(180).dataset("solver")["elapsed"].count() == 4
        assert (first.state, experiment.start_button.description) == ("stopped", "Resume")
        assert edited.start_button.description == "Start"
        assert "Stopped after 4 timed trials" in experiment.status.value
        assert on_the_panel(experiment) == in_the_explorer(experiment)

        (folder / "go").touch()
        experiment.start_button.click()
        assert sum(count for _, count in on_the_panel(experiment).values()) >= 4
        wait_until(lambda: "6 of 12 timed trials" in experiment.status.value, 180)
        wait_until(lambda: "The store has changed" in experiment.explorer.stale.value)
        (folder / "end").touch()
        trials = experiment.wait(180).trials()
    finally:
        first.stop()
    assert (experiment.state, experiment.explorer.stale.value) == ("finished", "")
    assert "Finished after 12 timed trials" in experiment.status.value
    assert on_the_panel(experiment) == in_the_explorer(experiment)
    assert {count for _, count in on_the_panel(experiment).values()} == {6}
    assert "other is " in experiment.verdicts.value
    assert set(trials["host"]) == {"n1"}


def test_a_spent_budget_offers_resume_and_failures_are_shown_as_text(tmp_path):
    # `other` is twice as slow and twice as fast in turn, so only the budget can end it.
    script = f"""cd {tmp_path}; [ "$SIDE" != c ] || {{ echo "<b>no</b>" >&2; exit 3; }}
        echo >> count$SIDE; n=$(wc -l < count$SIDE)
        if [ "$SIDE" ]; then echo elapsed $((1 + n % 2 * 3)).000; else echo elapsed 2.000; fi"""
    study = script_study(script, repeats={"min": 2, "max": 5000}, budget="1s")
    study["environments"]["broken"] = {"runtime": "baremetal", "env": {"SIDE": "c"}}
    experiment = start(study, tmp_path / "store")
    experiment.wait(180)
    assert "The time budget is spent. Resume goes on from here." in experiment.results.value
    assert (experiment.state, experiment.start_button.description) == ("stopped", "Resume")
    assert "failed in broken" in experiment.results.value
    assert "&lt;b&gt;no" in experiment.results.value
    assert "that failed" in experiment.status.value
    experiment.explore()
    assert on_the_panel(experiment) == in_the_explorer(experiment)


def test_no_message_of_a_run_sends_the_panels_user_to_a_command():
    files = [p for name in ("campaign", "store") for p in ROOT.glob(f"chpce_lab/{name}/**/*.py")]
    sources = [text for text in (path.read_text() for path in files) if "same command" in text]
    nodes = (node for source in sources for node in ast.walk(ast.parse(source)))
    texts = [
        n.value for n in nodes if isinstance(n, ast.Constant) and "same command" in str(n.value)
    ]
    assert len(texts) >= 5
    assert [text for text in texts if "same command" in in_panel_terms(text)] == []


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
