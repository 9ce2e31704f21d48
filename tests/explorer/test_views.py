"""The explorer's controls, by the data of the figures that they choose."""

import gc
import random
import weakref

import pandas as pd
import pytest

from chpce_lab import LabError, compare, plots
from chpce_lab.explorer import explore
from chpce_lab.explorer.controls import ALL
from chpce_lab.explorer.picture import Picture
from chpce_lab.explorer.places import locate
from support.browser import sample_store
from support.campaigns import ENVS, cells_of, empty_store, imported_store, values
from support.explorer import choose, click, opened, run_code, targets
from support.stores import fill_store


def test_a_benchmark_opens_on_one_panel_of_a_headline_metric(store):
    explorer = opened(store.path)
    view = explorer.view
    assert (view.benchmark, view.metric, view.at) == ("solver", "elapsed", (("arch", "x86_64"),))
    measured = store.dataset("solver")["elapsed"].sel(arch="x86_64").median("rep").to_series()
    drawn = explorer.figure.data.set_index(["env", "threads"])["value"]
    assert drawn.to_dict() == pytest.approx(measured.dropna().to_dict())
    assert "vm (emulated) is slower than baremetal" in explorer.figure_tab.pane.value


def test_each_control_changes_what_is_drawn(store):
    explorer = opened(store)
    pictures = {explorer.figure_tab.pane.value}
    for name, label in {"metric": "setup", "threads": "1"}.items():
        choose(explorer, **{name: label})
        pictures.add(explorer.figure_tab.pane.value)
    explorer.controls.envs["chpce"].value = False
    assert len(pictures | {explorer.figure_tab.pane.value}) == 4
    drawn = explorer.figure.data
    assert (set(drawn["env"]), set(drawn["threads"])) == ({"baremetal", "vm"}, {1})

    explorer.figure_tab.mode.value = True
    assert explorer.figure.data["overhead"].tolist() == pytest.approx([0.25], abs=0.01)
    choose(explorer, baseline="vm")
    assert explorer.figure.data["overhead"].tolist() == pytest.approx([-0.2], abs=0.01)


def test_narrowing_the_view_confirms_nothing_that_compare_does_not(tmp_path):
    cells = cells_of("micro-stream", threads=(1, 2, 3, 4))
    store = fill_store(tmp_path / "store", cells, values, rounds=8)
    one_row = {"metric": "triad", "env": "vm", "threads": 1}
    assert compare(store, select=one_row)["confirmed"].tolist() == [False]
    assert not compare(store)["confirmed"].any()

    explorer = explore(store, envs="vm", threads=1)
    explorer.figure_tab.mode.value = True
    assert explorer.figure.data["confirmed"].tolist() == [False]


@pytest.mark.parametrize("rounds", [8, 12])
@pytest.mark.parametrize("name", ["triad", "copy"])
def test_against_another_baseline_a_metric_is_judged_as_in_the_whole_store(tmp_path, rounds, name):
    store = fill_store(tmp_path, cells_of("micro-stream", threads=(1, 2, 3, 4)), values, rounds)
    explorer = explore(store).open("micro-stream")
    explorer.controls.metric.widget.value, explorer.controls.baseline.widget.value = name, "chpce"
    explorer.figure_tab.mode.value = True
    keys, columns = ["metric", "env", "threads"], ["low", "high", "verdict", "confirmed"]
    drawn, whole = (
        t.set_index(keys)[columns] for t in (explorer.figure.data, compare(store, "chpce"))
    )
    pd.testing.assert_frame_equal(drawn, whole.loc[drawn.index])


def test_the_code_draws_the_same_figure_after_any_changes(store, saved):
    explorer, chance, titles = explore(store, summary="mean"), random.Random(3), set()
    controls = explorer.controls
    for _, benchmark in controls.benchmark.widget.options:
        controls.benchmark.widget.value = benchmark
        for overhead in (False, True) * (2 if benchmark[0] == "solver" else 1):
            explorer.figure_tab.mode.value = overhead
            try:
                figure = explorer.figure
            except LabError:
                continue
            again = run_code(explorer.code)["figure"]
            assert saved.popitem()[1] is again
            pd.testing.assert_frame_equal(again.data, figure.data)
            assert (again.title, again.note) == (figure.title, figure.note)
            titles.add(figure.title)
            for choice in (controls.metric, controls.baseline, *controls.positions.values()):
                if chance.random() < 0.5:
                    choice.widget.index = chance.randrange(len(choice.widget.options))
    assert len(titles) >= 6
    assert "Overhead against baremetal" in titles
    assert titles & {f"Overhead against {env}" for env in ("chpce", "vm", "docker-overlay")}


def test_of_many_overheads_each_envs_largest_are_drawn(tmp_path, saved):
    cells = cells_of("micro-p2p", tuple(ENVS)[:8], (2,))
    store = fill_store(tmp_path / "store", cells, values, rounds=2)
    explorer = explore(store)
    explorer.figure_tab.mode.value = True
    explorer.open("micro-p2p")
    assert "Drawn: 2 rows of each environment" in explorer.figure_tab.pane.value
    every = compare(store, select={"metric": explorer.view.metric})
    largest = every["overhead"].abs().groupby(every["env"]).nlargest(2)
    drawn = run_code(explorer.code)["_"].data
    assert sorted(drawn["overhead"].abs()) == pytest.approx(sorted(largest))
    pd.testing.assert_frame_equal(drawn, explorer.figure.data)


def test_a_benchmarks_own_dimensions_get_controls(store):
    explorer = explore(store)
    choose(explorer, benchmark="micro-p2p")
    assert explorer.controls.positions["size"].value is ALL
    assert explorer.view.envs == ("baremetal", "docker-overlay")
    choose(explorer, size="64 KiB")
    assert set(explorer.figure.data["size"]) == {65536}
    choose(explorer, benchmark="micro-dgemm")
    assert set(explorer.figure.data["block"]) == {32, 64}


def test_full_nodes_give_one_curve_over_nodes(tmp_path, saved):
    cells = [
        cell
        for nodes in (2, 4, 8)
        for cell in cells_of("micro-gups", threads=[2 * nodes], nodes=nodes, swept=["nodes"])
    ]
    store = fill_store(tmp_path / "store", cells, values, 2)
    explorer = opened(store)
    figure = run_code(explorer.code)["figure"]
    pd.testing.assert_frame_equal(figure.data, explorer.figure.data)
    assert (len(figure.axes), len(figure.data)) == (1, 9)
    click(explorer, next(to for _, to in targets(explorer.figure_tab.pane) if to["nodes"] == 4))
    assert "8 threads, 4 nodes" in explorer.trials_tab.cell.widget.label
    assert dict(explore(store, threads=8).view.at)["nodes"] == 4


def test_a_view_with_nothing_to_draw_says_why_in_place_of_the_old_figure(store):
    explorer = opened(store)
    pane = explorer.figure_tab.pane
    choose(explorer, threads="4")
    assert "has no value here" in pane.value
    assert "<img" not in pane.value
    choose(explorer, benchmark="micro-gups")
    explorer.figure_tab.mode.value = True
    assert "No chosen environment was measured beside baremetal" in pane.value
    explorer.controls.envs["baremetal"].value = False
    assert "No environment is chosen" in pane.value


def test_reload_fills_an_empty_explorer_and_keeps_the_choices(tmp_path):
    explorer = explore(empty_store(tmp_path / "store"))
    assert "no finished round yet" in explorer.about.value
    fill_store(tmp_path / "store", cells_of("micro-stream", ("baremetal",)), values, 2)
    explorer.reload()
    choose(explorer, metric="copy")
    assert not explorer.check_store()
    fill_store(tmp_path / "store", cells_of("micro-stream"), values, 2)
    explorer.open()
    assert "The store has changed" in explorer.stale.value
    explorer.reload()
    assert explorer.stale.value == ""
    assert (explorer.view.metric, explorer.view.envs) == ("copy", ("baremetal", "chpce", "vm"))
    assert "no finished round" not in explorer.about.value


def test_imported_results_are_compared_unpaired(tmp_path):
    explorer = explore(imported_store(tmp_path / "store"))
    explorer.figure_tab.mode.value = True
    explorer.open(explorer.view.benchmark)
    assert "kvm (unpaired) is slower than native: +20.0%" in explorer.figure_tab.pane.value


def test_a_figure_is_freed_once_it_is_drawn(store):
    figure = plots.repetitions(store.dataset("micro-gups")["gups"])
    picture, reference = Picture(figure), weakref.ref(figure)
    del figure
    gc.collect()
    gc.collect()  # The first frees seaborn's table, which holds the axes out of its sight.
    assert reference() is None
    assert "tooltip" in picture.html()


def test_a_mistyped_name_is_refused(store):
    with pytest.raises(LabError, match="Did you mean 'chpce'"):
        explore(store, envs=["chpec"])
    with pytest.raises(LabError, match="Did you mean 'solver'"):
        explore(store).open("solvr")


@pytest.mark.slow
def test_every_benchmark_of_the_shipped_stores_leads_from_the_overview_to_a_trial(monkeypatch):
    explorer = explore(sample_store())
    monkeypatch.setattr(explorer.figure_tab, "show", lambda view: None)  # Spares the pictures.
    for store in ("the sample: one small machine", "a real cluster: 32 nodes"):
        explorer.stores.widget.label = store
        links = {
            text: to for text, to in targets(explorer.overview.pane) if to["go to"] == "figure"
        }
        assert sorted(links) == explorer.store.benchmarks()
        for name, message in links.items():
            explorer.open()
            click(explorer, message)
            assert explorer.view.benchmark == name
            assert explorer._snapshot.benchmark_text(name), name
            if "metric" in message:
                assert locate(explorer._snapshot, message).is_in(explorer.view), name
        explorer.tabs.selected_index = 1
        assert "Provenance" in explorer.trials_tab.provenance.value
        assert len(explorer.figure.data)
