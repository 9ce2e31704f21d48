"""From a view to its trials, counters and profiles; and what a report gets in place of widgets."""

import html
import re

import pandas as pd
import pytest
from IPython import display

from chpce_lab.analysis.names import in_display_unit
from chpce_lab.analysis.table.wording import number
from chpce_lab.explorer import Experiment, explore
from chpce_lab.explorer.tabs.instruments import TOPICS
from chpce_lab.explorer.tabs.trials import MOST_CHARACTERS
from chpce_lab.store.records import Context, Trial
from chpce_lab.store.writer import Writer
from support.campaigns import cells_of, empty_store, import_instrumented, values
from support.commands import script_study
from support.explorer import click, copied, opened, run_code, targets
from support.stores import fill_store, make_cell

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
    explorer.open("solver")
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


def open_trial(explorer):
    return explorer.store.trials().set_index("trial").loc[explorer.trials_tab.trial.value]


def test_a_marker_gives_its_value_and_opens_its_trial(store, tmp_path, monkeypatch):
    explorer = explore(store).open("micro-p2p")
    at = {"env": "docker-overlay", "size": 65536}
    runs = store.dataset("micro-p2p")[explorer.view.metric].sel(at).squeeze().to_series()
    marker = lambda pane, at: next(t for t in targets(pane) if at.items() <= t[1].items())  # noqa: E731

    text, message = marker(explorer.figure_tab.pane, at)
    assert number(runs.median()) in text
    click(explorer, message)
    assert explorer.tabs.titles[explorer.tabs.selected_index] == "Trials"
    trial, distances = open_trial(explorer), abs(runs - runs.median())
    assert trial["env"] == "docker-overlay"
    assert distances[trial["rep"]] == pytest.approx(distances.min())
    assert number(runs[trial["rep"]]) in explorer.trials_tab.trial.widget.label

    # That tab has a dot for each run.
    text, message = marker(explorer.trials_tab.picture, at | {"rep": runs.idxmax()})
    assert number(runs.max()) in text
    click(explorer, message)
    assert open_trial(explorer)["rep"] == runs.idxmax()
    assert explorer.trials_tab.picture.value.count("marker ringed") == 1

    monkeypatch.chdir(tmp_path)
    names = run_code(copied(explorer.trials_tab.provenance))
    assert names["provenance"]["rep"] == runs.idxmax()
    assert names["figure"] is names["_"]
    assert {path.suffix for path in tmp_path.glob("figures/*")} == {".pdf", ".svg", ".png", ".csv"}
    drawn = pd.read_csv(next(tmp_path.glob("figures/*.csv"))).query("env == 'docker-overlay'")
    assert drawn["value"].tolist() == pytest.approx(runs.tolist())

    explorer.figure_tab.mode.value = True
    explorer.tabs.selected_index = 0
    click(explorer, marker(explorer.figure_tab.pane, at | {"size": 8})[1])
    assert open_trial(explorer)["env"] == "docker-overlay"
    assert "'size': [8]" in copied(explorer.trials_tab.provenance)


@pytest.mark.parametrize("name", ["x", "y", "text", "shift", "axes"])
def test_a_marker_opens_its_trial_whatever_a_swept_parameter_is_called(tmp_path, name):
    swept = ({"parameters": {name: value}, "swept": [name]} for value in (1, 2, 3))
    cells = [make_cell(env, **own) for own in swept for env in ("baremetal", "chpce")]
    explorer = explore(fill_store(tmp_path, cells, values, 6)).open("solver")
    for overhead in (False, True):
        explorer.figure_tab.mode.value, explorer.tabs.selected_index = overhead, 0
        at = {"env": "chpce", name: 3 - overhead}
        click(
            explorer,
            next(m for _, m in targets(explorer.figure_tab.pane) if at.items() <= m.items()),
        )
        assert open_trial(explorer)["cell"] == cells[5 - 2 * overhead].id


def test_a_figures_footnote_is_text_below_it(store):
    explorer = explore(store).open("micro-p2p")
    assert explorer.figure.note in html.unescape(explorer.figure_tab.pane.value)


def test_after_a_change_of_settings_the_trials_are_those_of_the_figure(tmp_path, saved):
    def measure(size):
        fill_store(tmp_path / "store", cells_of("micro-gups", parameters={"n": size}), values, 2)

    measure(1)
    explorer = explore(tmp_path / "store")
    explorer.tabs.selected_index = 1
    explorer.open("micro-gups")
    measure(2)
    explorer.reload()
    assert open_trial(explorer)["parameters"] == "n=2"
    cell = explorer.trials_tab.cell.widget
    assert ["other variant" in text for text, _ in cell.options] == [False] * 3 + [True] * 3

    cell.index = 3
    assert open_trial(explorer)["parameters"] == "n=1"
    old = explorer.store.dataset("micro-gups", variant=1).sel(env="baremetal")
    drawn = run_code(copied(explorer.trials_tab.provenance))["figure"].data
    assert drawn["value"].tolist() == pytest.approx(
        in_display_unit(old[explorer.view.metric]).values.ravel().tolist()
    )


def test_names_and_output_stay_text_and_long_output_is_cut(tmp_path):
    output = f"{MARKUP}{'x' * 3 * MOST_CHARACTERS}the end".encode()
    with Writer(tmp_path / "store") as writer:
        for env in ("baremetal", MARKUP):
            trial = Trial(id=env, reason=MARKUP, values=[["elapsed", len(env)]])
            writer.add_trial(make_cell(env, MARKUP), Context(), trial, {MARKUP: output})
    explorer = opened(tmp_path / "store")
    explorer.tabs.selected_index = 3
    explorer.tabs.selected_index = 2
    explorer.tabs.selected_index = 1
    trials = explorer.trials_tab
    panes = (
        explorer.overview.pane,
        explorer.why_tab.pane,
        trials.picture,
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
    explorer.open("solver")
    assert "cannot be read" in explorer.trials_tab.text.value
    assert "baremetal" in explorer.trials_tab.provenance.value


def test_counters_and_profiles_follow_the_controls(tmp_path, published, saved, monkeypatch):
    explorer = explore(import_instrumented(tmp_path / "store", tmp_path / "logs"))
    explorer.tabs.selected_index = 2
    explorer.open("perf")
    monkeypatch.chdir(tmp_path)
    tab, controls, offered = explorer.instruments_tab, explorer.controls, []
    for benchmark in ("perf", "tau"):
        controls.benchmark.widget.label = benchmark
        for text, _ in tab.topic.widget.options:
            tab.topic.widget.label = text
            assert "<img" in tab.pane.value or "<table" in tab.pane.value, text
            offered.append(text)
            if text == "cache misses by level":
                figure = run_code(copied(tab.pane))["figure"]
                assert saved.popitem()[1] is figure
                assert f'alt="{figure.title}"' in html.unescape(tab.pane.value)
            elif text == "what adds to the gap":
                assert run_code(copied(tab.pane))["table"].html() in tab.pane.value
    assert offered == list(TOPICS)

    tab.topic.widget.label = "time by function"
    controls.positions["threads"].widget.label = "1"
    controls.envs["native"].value = False
    table = re.search("<table.*</table>", tab.pane.value, re.DOTALL)[0]
    assert re.findall("<td.*?>(.*?)</td>", table)[-3:] == ["1", "MPI_Allreduce", "2"]
    assert "native" not in table
    assert table in run_code(copied(tab.pane))["table"].html()
    assert list(tmp_path.glob("figures/*functions.tex"))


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
