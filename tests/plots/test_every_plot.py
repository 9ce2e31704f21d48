"""What a user of matplotlib expects of any figure, tried on every plot function."""

import gc
import inspect
import weakref
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.text import Text

from chpce_lab import LabError, compare, open_store, plots
from support.stores import fill_store, make_cell, metric

WHERE = {"env": ["baremetal", "vm"], "threads": [1, 2]}
RATE = xr.DataArray(
    np.multiply.outer([[0.02, 0.04], [0.016, 0.03]], np.linspace(0.99, 1.01, 7)),
    WHERE,
    (*WHERE, "rep"),
    "HPL_Tflops",
    {"units": "TFLOP/s", "better": "higher", "benchmark": "hpcc", "tool": "hpcc"},
)
VERDICTS = compare(RATE)
TABLE = pd.DataFrame({"env": ["a", "a", "b"], "threads": [1, 2, 1], "value": [1.0, 2.0, 3.0]})
NIGHTS = xr.Dataset(
    {
        **{name: ("result", [0.1, 0.2]) for name in ("overhead", "low", "high", "value", "margin")},
        **{
            name: ("result", [0.02, 0.03]) for name in ("baseline", "baseline low", "baseline high")
        },
        **dict.fromkeys(("changed", "machine changed", "emulated", "oversubscribed"), False),
        "differs": "",
        "against": "baremetal",
        "units": "TFLOP/s",
        "better": "higher",
    },
    {
        "started": ("result", pd.date_range("2026-01-01", periods=2)),
        "row": "hpcc HPL_Tflops vm",
        "benchmark": "hpcc",
        "metric": "HPL_Tflops",
        "env": "vm",
    },
)
ARGUMENTS = {
    "against_setting": (RATE.isel(threads=[0]), "cpu", {"vm": "host"}),
    "curves": (RATE, "threads"),
    "efficiency": (RATE,),
    "forest": (VERDICTS,),
    "history": (NIGHTS,),
    "repetitions": (RATE.isel(threads=[0]),),
    "results": (RATE.isel(threads=[0]),),
    "scaling": (RATE,),
    "speedup": (RATE,),
    "stacked": (TABLE, ["env"], "threads"),
    "table_lines": (TABLE, "threads", [], plots.Words("Misses", "count")),
    "verdict_map": (VERDICTS,),
}
every_plot = pytest.mark.parametrize("name", ARGUMENTS)


def draw(name, **options):
    return getattr(plots, name)(*ARGUMENTS[name], **options)


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def test_no_plot_function_is_left_out():
    functions = {name for name in plots.__all__ if inspect.isfunction(getattr(plots, name))}
    assert functions - {"env_styles", "save"} == set(ARGUMENTS)


@every_plot
def test_title_size_and_scales_can_be_changed(name):
    figure = draw(name, title="Old $1", figsize=(9, 7))
    assert (figure.title, tuple(figure.get_size_inches())) == ("Old $1", (9, 7))
    figure.suptitle("New")
    figure.axes[0].set_title("Panel")
    figure.set_size_inches(5.5, 5.5)
    figure.tight_layout()
    assert not [text for text in texts(figure) if "Old" in text]
    for panel in figure.axes:
        if name != "history":  # Dates have no logarithm.
            panel.set_xscale("log")
        panel.set_yscale("log")
    figure.draw_without_rendering()

    around = [*figure.texts, *figure.legends, *figure.axes]
    boxes = [
        part.get_tightbbox() for part in around if not isinstance(part, Text) or part.get_text()
    ]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.padded(1).contains(*corner) for box in boxes for corner in box.corners())
    # On an axis of values, every positive marker is still in view.
    direction = {"forest": "x", "repetitions": "x", "results": "x", "stacked": "x"}.get(name, "y")
    for mark in figure.points.to_dict("records"):
        low, high = sorted(getattr(mark["axes"], f"get_{direction}lim")())
        assert low <= mark[direction] <= high


@pytest.mark.parametrize("axes", [lambda: None, lambda: Figure().subplots()], ids=["new", "user's"])
def test_a_figure_that_nobody_holds_is_freed(axes):
    plots.scaling(RATE)  # The first one loads modules, which may keep it.
    figure = weakref.ref(plots.scaling(RATE, ax=axes()))
    gc.collect()
    gc.collect()  # The first frees what held it from outside the collector's sight.
    assert figure() is None


@every_plot
def test_it_draws_into_the_users_axes_and_nowhere_else(name):
    own = Figure()
    ax = own.add_subplot(1, 2, 2)
    assert draw(name, ax=ax, title="Mine") is own
    assert (own.axes, own.texts, own.legends) == ([ax], [], [])
    assert ax.get_title() == "Mine"
    assert ax.has_data()
    assert len(own.data)
    assert set(own.points["axes number"]) == {0}
    assert own.points["text"].str.contains(r"\d").all()
    assert "HPL_Tflops" not in " ".join(texts(own))


def test_a_row_s_texts_go_with_it_when_it_is_out_of_view():
    (panel,) = draw("forest").axes
    panel.set_ylim(1.5, 0.5)
    shown = [text.get_text() for text in panel.texts if text.get_visible()]
    assert shown == [text.get_text() for text in panel.texts[1:3]]
    assert len(panel.texts) == 5


def test_a_missing_result_breaks_a_history_s_line():
    nights = NIGHTS.isel(result=[0] * 5).assign(overhead=("result", [1, 2, np.nan, 4, 5]))
    nights["started"] = "result", pd.date_range("2026-01-01", periods=5)
    rows = [nights, nights.assign(row="b"), nights.assign(row="c", overhead=np.nan)]
    figure = plots.history(xr.concat(rows, "row", data_vars="all", coords="minimal"))
    top = figure.axes[0]
    assert [list(line.get_ydata()) for line in top.lines] == [[1, 2], [4, 5]] * 2
    assert (top.get_legend(), top.get_legend_handles_labels()[1]) == (
        None,
        ["b", "hpcc, HPL_Tflops, vm"],
    )


def test_a_figure_of_one_panel_has_one_title():
    figure = draw("curves")
    assert figure.title == "HPL performance (hpcc)"
    assert figure.data[["value", "units"]].iloc[0].tolist() == [pytest.approx(20), "GFLOP/s"]
    figure.axes[0].set_title("New")
    assert (figure.title, figure.get_suptitle()) == ("New", "")


def test_a_stores_metric_and_its_verdicts_know_their_tool(tmp_path):
    metrics = {"HPL_Tflops": metric("TFLOP/s", "higher")}
    cells = [make_cell(env, "big", tool="hpcc", metrics=metrics) for env in WHERE["env"]]
    fill_store(tmp_path, cells, lambda *_: [["HPL_Tflops", 3e-5]])
    hpl = open_store(tmp_path).dataset("big")["HPL_Tflops"]
    figure = plots.repetitions(hpl)
    assert figure.title == "HPL performance (big)"
    assert figure.points["text"][0] == "0.03 GFLOP/s"
    for source in (hpl, tmp_path):
        assert "HPL performance (big)" in texts(plots.forest(compare(source)))


def test_a_users_figure_has_the_data_of_all_that_it_shows():
    left, right = Figure().subplots(1, 2)
    draw("table_lines", ax=left)
    left.clear()
    draw("stacked", ax=left)
    figure = draw("stacked", ax=right)
    assert figure.data["axes number"].tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("name", ["curves", "repetitions", "against_setting", "speedup"])
def test_several_panels_do_not_fit_one_axes(name):
    values, *rest = ARGUMENTS[name]
    ax = Figure().subplots()
    with pytest.raises(LabError, match=r"one for each arch\b.*\.sel\(arch=\['a'\]\)"):
        getattr(plots, name)(values.expand_dims(arch=["a", "b"]), *rest, ax=ax)
    assert not ax.has_data()


def test_wrong_axes_and_sizes_are_refused():
    both = Figure().subplots(1, 2)
    for options, remedy in (
        ({"ax": both}, "Pass one Axes"),
        ({"ax": both[0], "figsize": (4, 3)}, "figsize to plt.subplots"),
        ({"figsize": 4}, "width and height"),
        ({"figsize": (4, 0)}, "width and height"),
    ):
        with pytest.raises(LabError, match=remedy):
            draw("stacked", **options)
