"""From a view to its trials, counters and profiles; and what a report gets in place of widgets."""

import html
import re

import pytest
from IPython import display

from chpce_lab.explorer import Experiment, explore
from chpce_lab.explorer.tabs.instruments import TOPICS
from chpce_lab.explorer.tabs.trials import MOST_CHARACTERS
from chpce_lab.store.records import Context, Trial
from chpce_lab.store.writer import Writer
from support.campaigns import empty_store, import_instrumented
from support.commands import script_study
from support.stores import make_cell

MARKUP = "<i>it</i> & $x^$"


@pytest.fixture
def published(monkeypatch):
    """What the notebooks' own way of showing puts out."""
    shown = []
    monkeypatch.setattr(display, "publish_display_data", lambda content, _: shown.append(content))
    return shown


def test_a_cell_leads_to_its_trials_output_and_provenance(store):
    explorer = explore(store, envs="vm")
    explorer.tabs.selected_index = 1
    tab = explorer.trials_tab
    tab.cell.widget.label = "vm, x86_64, 1 thread"
    tab.trial.widget.index = 3
    row = store.trials().set_index("trial").loc[tab.trial.value]
    assert (row["benchmark"], row["env"], row["threads"], row["rep"]) == ("solver", "vm", 1, 3)
    value = store.dataset("solver")["elapsed"].sel(env="vm", arch="x86_64", threads=1, rep=3)
    assert float(tab.trial.widget.label.split()[2]) == pytest.approx(float(value), rel=1e-3)
    assert store.output(tab.trial.value)["stdout"] in html.unescape(tab.text.value)
    assert f"<dt>round</dt><dd>{row['round']}</dd>" in tab.provenance.value

    tab.cell.widget.label = "vm, x86_64, 2 threads"
    assert "12 failed" in tab.pane.value
    assert "exit status 1" in tab.text.value

    explorer.controls.benchmark.widget.label = "micro-dgemm"
    explorer.controls.positions["block"].widget.label = "64"
    assert [text for text, _ in tab.cell.widget.options] == [
        "baremetal, x86_64, 1 thread, block 64",
        "vm, x86_64, 1 thread, block 64",
    ]


def test_names_and_output_stay_text_and_long_output_is_cut(tmp_path):
    output = f"{MARKUP}{'x' * 3 * MOST_CHARACTERS}the end".encode()
    with Writer(tmp_path / "store") as writer:
        for env in ("baremetal", MARKUP):
            trial = Trial(id=env, reason=MARKUP, values=[["elapsed", len(env)]])
            writer.add_trial(make_cell(env, MARKUP), Context(), trial, {MARKUP: output})
    explorer = explore(tmp_path / "store")
    explorer.tabs.selected_index = 2
    explorer.tabs.selected_index = 1
    trials = explorer.trials_tab
    panes = (
        explorer.figure_tab.pane,
        explorer.instruments_tab.pane,
        trials.provenance,
        trials.text,
    )
    for pane in panes:
        assert "<i>" not in pane.value
        assert MARKUP in html.unescape(pane.value)
    assert "the end" in trials.text.value
    assert len(trials.text.value) < 1.1 * MOST_CHARACTERS


def test_lost_raw_output_is_said_and_the_provenance_remains(tmp_path):
    with Writer(tmp_path / "store") as writer:
        trial = Trial(id="a", values=[["elapsed", 1]])
        writer.add_trial(make_cell("baremetal"), Context(), trial, {"stdout": b"text"})
    for path in (tmp_path / "store/raw").iterdir():
        path.unlink()
    explorer = explore(tmp_path / "store")
    explorer.tabs.selected_index = 1
    assert "cannot be read" in explorer.trials_tab.text.value
    assert "baremetal" in explorer.trials_tab.provenance.value


def test_counters_and_profiles_follow_the_controls(tmp_path, published):
    explorer = explore(import_instrumented(tmp_path / "store", tmp_path / "logs"))
    explorer.tabs.selected_index = 2
    tab, controls, offered = explorer.instruments_tab, explorer.controls, []
    for benchmark in ("perf", "tau"):
        controls.benchmark.widget.label = benchmark
        for text, _ in tab.topic.widget.options:
            tab.topic.widget.label = text
            assert "<img" in tab.pane.value or "<table" in tab.pane.value, text
            offered.append(text)
    assert offered == list(TOPICS)

    tab.topic.widget.label = "time by function"
    controls.positions["threads"].widget.label = "1"
    controls.envs["native"].value = False
    table = re.search("<table .*</table>", tab.pane.value, re.DOTALL)[0]
    assert re.findall("<td.*?>(.*?)</td>", table)[-3:] == ["1", "MPI_Allreduce", "2"]
    assert "native" not in table
    exec(html.unescape(re.search("<pre>(.*)</pre>", tab.pane.value, re.DOTALL)[1]), {})
    assert table in published[-1]["text/html"]


def test_a_report_gets_figures_and_starts_nothing(store, tmp_path, monkeypatch, published):
    monkeypatch.setenv("CHPCE_REPORT", "1")
    explore(store, out=tmp_path / "out")._ipython_display_()
    assert sum("image/png" in content for content in published) == 2
    assert {path.name for path in tmp_path.glob("out/*.pdf")} == {"absolute.pdf", "overhead.pdf"}

    explore(empty_store(tmp_path / "empty"))._ipython_display_()
    assert "This store has no results" in published[-1]["text/plain"]

    experiment = Experiment(script_study(), tmp_path / "live").start()
    experiment._ipython_display_()
    assert experiment.state == "ready"
    assert "starts no experiment" in published[-1]["text/plain"]
    assert not (tmp_path / "live").exists()
