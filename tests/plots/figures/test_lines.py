import matplotlib as mpl
import numpy as np
import pytest
import xarray as xr
from matplotlib.collections import LineCollection
from matplotlib.text import Text
from scipy import stats

from chpce_lab import LabError, plots
from chpce_lab.plots.drawing.points import summary_points


def line(panel, env):
    (found,) = [drawn for drawn in panel.lines if drawn.get_gid() == env]
    return found


def texts(plot):
    return [text.get_text() for text in plot.findobj(Text)]


def test_a_panel_for_each_arch_has_each_envs_medians_and_bars(rate):
    plot = plots.scaling(rate)
    x86, power = plot.axes
    assert [panel.get_title() for panel in plot.axes] == ["x86_64", "ppc64le"]
    assert line(x86, "vm").get_xydata().tolist() == [[1, 5], [2, 10], [4, 20]]
    assert line(power, "baremetal").get_ydata().tolist() == [30, 60, 120]
    (bars,) = [c for c in x86.findobj(LineCollection) if c.get_gid() == "baremetal"]
    assert bars.get_segments()[0][:, 1] == pytest.approx([9.9, 10.1])
    assert x86.get_ylabel() == "HPL performance (GFLOP/s)\nhigher is better"
    assert x86.get_ylim()[0] == 0
    assert "n = 5" in plot.note
    assert plot.data["value"].tolist() == rate.median("rep").to_numpy().ravel().tolist()


def test_the_inset_shows_the_runs_at_the_chosen_threads(rate):
    for density_at, peak in ((None, 20), (2, 10)):
        (inset,) = plots.scaling(rate.isel(arch=[0]), density_at=density_at).axes[0].child_axes
        x, y = min((curve.get_data() for curve in inset.lines), key=lambda data: data[0][0])
        assert x[y.argmax()] == pytest.approx(peak, rel=0.01)
    with pytest.raises(LabError, match="3 threads"):
        plots.scaling(rate, density_at=3)


def test_a_hole_breaks_the_line(rate):
    rate.loc["vm", :, 2] = np.nan
    (panel,) = plots.curves(rate.isel(arch=[0]), "threads").axes
    stretches = [drawn.get_xydata().tolist() for drawn in panel.lines if drawn.get_gid() == "vm"]
    assert stretches == [[[1, 5]], [[4, 20]]]


def test_emulated_and_oversubscribed_points_are_marked(rate):
    flags = {"emulated": ("env", [False, True]), "oversubscribed": ("threads", [0, 0, 1])}
    plot = plots.scaling(rate.isel(arch=[0]).assign_coords(flags))
    (panel,) = plot.axes
    assert [line(panel, env).get_linestyle() for env in ("baremetal", "vm")] == ["-", "--"]
    hollow = [drawn for drawn in panel.lines if drawn.get_markerfacecolor() == "white"]
    assert [drawn.get_xdata().tolist() for drawn in hollow] == [[4], [4]]
    assert "vm (emulated)" in texts(plot)
    assert "oversubscribed" in plot.note


def test_an_env_keeps_its_look_when_others_are_left_out(rate):
    styles = plots.env_styles(["baremetal", "chpce", "vm"])
    alone = plots.scaling(rate.sel(env=["vm"], arch=["x86_64"]), styles=styles)
    assert line(alone.axes[0], "vm").get_color() == styles["vm"].colour
    assert len(set(plots.env_styles(range(60)).values())) == 60


def test_message_sizes_are_written_in_bytes_on_logarithmic_axes(rate):
    sized = rate.isel(arch=[0]).rename(threads="size").assign_coords(size=[8, 1024, 2**20])
    sized = (sized * sized["size"]).assign_attrs(rate.attrs, tool="osu-bw")
    (panel,) = plots.curves(sized, "size").axes
    assert [tick.get_text() for tick in panel.get_xticklabels()] == ["8 B", "1 KiB", "1 MiB"]
    assert (panel.get_xscale(), panel.get_yscale()) == ("log", "log")


def test_sizes_that_start_at_zero_are_spread_out_too(rate):
    sizes = [0, 1, 32, 1024, 2**20]
    sized = rate.isel(arch=[0], threads=[0] * 5).rename(threads="size").assign_coords(size=sizes)
    (panel,) = plots.curves(sized, "size").axes
    places = panel.xaxis.get_transform().transform(np.array(sizes, float))
    assert np.diff(places).min() > 0.04 * np.ptp(places)


def test_envs_stand_at_their_setting_and_the_rest_are_references(rate):
    metric = (
        rate.isel(arch=[0], threads=[0], env=[0, 1, 1]) * np.array([1, 1, 0.5])[:, None, None, None]
    )
    metric = metric.assign_coords(env=["baremetal", "fast", "slow"])
    (panel,) = plots.against_setting(metric, "rate", {"fast": "1gbit", "slow": "100mbit"}).axes
    assert [tick.get_text() for tick in panel.get_xticklabels()] == ["100mbit", "1gbit"]
    assert line(panel, "slow").get_xydata().tolist() == [[0, 2.5]]
    assert line(panel, "fast").get_xydata().tolist() == [[1, 5]]
    assert list(line(panel, "baremetal").get_ydata()) == [10, 10]
    assert panel.figure.legends[0].legend_handles[0].get_marker() == "none"


def test_every_repetition_is_a_dot(rate):
    metric = rate.isel(arch=[0], threads=[0])
    (panel,) = plots.repetitions(metric).axes
    assert panel.collections[0].get_offsets()[:, 0].tolist() == metric.values.ravel().tolist()
    assert panel.get_title() == "x86_64, 1 thread"
    marks = panel.figure.points.query("env == 'vm'")
    assert marks["rep"].tolist()[:5] == [0, 1, 2, 3, 4]
    assert marks["text"].tolist()[-2:] == ["4.9 GFLOP/s", "median 5 GFLOP/s"]


def test_a_legend_of_many_names_stays_inside_the_figure(rate):
    names = [f"DOCKER-WWW-{number}" for number in range(9)]
    plot = plots.curves(rate.isel(env=[0] * 9, arch=[0]).assign_coords(env=names), "threads")
    for inches in (9, 4):
        plot.set_figwidth(inches)
        plot.get_layout_engine().execute(plot)
        (legend,) = plot.legends
        assert 0 <= legend.get_window_extent().x0 < legend.get_window_extent().x1 <= plot.bbox.x1


def test_what_cannot_be_drawn_is_refused_with_the_remedy(rate):
    with pytest.raises(LabError, match="Did you mean 'threads'"):
        plots.curves(rate, "thread")
    with pytest.raises(LabError, match="no values"):
        plots.scaling(rate * np.nan)
    with pytest.raises(LabError, match=r"as in dataset\['gflops'\]"):
        plots.scaling(rate.to_dataset())
    with pytest.raises(LabError, match="Pass every run"):
        plots.repetitions(rate.median("rep"))
    with pytest.raises(LabError, match="table of verdicts"):
        plots.forest(rate)
    with pytest.raises(LabError, match="two numbers of threads"):
        plots.speedup(rate.isel(threads=[0]))


def test_the_users_matplotlib_settings_are_left_alone(rate):
    with mpl.rc_context({"font.size": 23}):
        plots.repetitions(rate.isel(arch=[0], threads=[0]))
        assert mpl.rcParams["font.size"] == 23


def test_envs_that_meet_in_a_figure_differ_in_colour_beyond_the_palette():
    names = [f"env{number}" for number in range(20)]
    meeting = ["env0", "env1", "env8", "env15", "env16"]
    styles = plots.env_styles(names, [meeting])
    assert len(set(styles.values())) == len(names)
    assert all(len(set(parts)) == 5 for parts in zip(*map(styles.get, meeting), strict=True))


def test_panels_of_one_arch_share_a_scale_unless_it_flattens_one(rate):
    def tops(metric):
        plot = plots.curves(metric.isel(arch=[0]).expand_dims(size=[8]), "size")
        return {panel.get_ylim()[1] for panel in plot.axes}

    assert len(tops(rate.sel(threads=[1, 2]))) == 1
    assert len(tops(rate.sel(threads=[1, 4]))) == 2


def test_real_machines_come_before_emulated_ones(rate):
    metric = rate.isel(threads=[0]).assign_coords(emulated=("arch", [True, False]))
    for plot in (plots.curves(metric, "threads"), plots.repetitions(metric)):
        assert [panel.get_title()[:3] for panel in plot.axes] == ["ppc", "x86"]
    metric = metric.isel(arch=[0]).assign_coords(emulated=("env", [True, False]))
    ticks = plots.repetitions(metric).axes[0].get_yticklabels()
    assert [tick.get_text() for tick in ticks] == ["vm", "baremetal (emulated)"]


@pytest.mark.parametrize("summary", ["median", "iqr", "mean"])
def test_low_and_high_are_a_95_percent_interval_whatever_the_bar_shows(summary):
    runs = np.arange(1.0, 21.0)
    metric = xr.DataArray([[runs]], {"env": ["a"], "size": [8]}, ("env", "size", "rep"), "time")
    (row,) = summary_points(metric, summary).to_dict("records")
    interval = stats.ttest_1samp(runs, 0).confidence_interval() if summary == "mean" else (6, 15)
    spread = {"median": 5, "iqr": runs.std(ddof=1), "mean": interval[1] - 10.5}[summary]
    assert (row["low"], row["high"]) == pytest.approx(tuple(interval))
    assert (row["bar low"], row["bar high"]) == pytest.approx((10.5 - spread, 10.5 + spread))


def test_a_log_axis_is_fitted_to_the_values_and_the_inset_covers_none(rate):
    plot = plots.scaling(
        rate.isel(arch=[0]).sel(env="vm") * xr.DataArray([4, 1, 1], dims="threads")
    )
    (panel,) = plot.axes
    panel.set_yscale("log")
    plot.draw_without_rendering()
    assert 5 < panel.get_ylim()[0] < 10
    inset = panel.child_axes[0].get_tightbbox()
    assert (
        not line(panel, "vm").get_path().transformed(panel.transData).intersects_bbox(inset, False)
    )


def test_a_marker_at_zero_is_whole(rate):
    rate.loc["vm", :, 1] = 0
    assert plots.curves(rate.isel(arch=[0]), "threads").axes[0].get_ylim()[0] < 0


def test_speed_up_has_its_intervals_and_leaves_out_what_ran_at_one_count(rate):
    metric = rate.isel(arch=[0], rep=[0, 1, 2, 3, 4, 1, 2]).copy()
    metric.loc["vm", :, [1, 2]] = np.nan
    for draw, expected in ((plots.speedup, [1, 2, 4]), (plots.efficiency, [1, 1, 1])):
        plot = draw(metric)
        assert set(plot.data["env"]) == {"baremetal"}
        assert line(plot.axes[0], "baremetal").get_ydata() == pytest.approx(expected)
        assert line(plot.axes[0], "ideal").get_ydata()[-1] == pytest.approx(expected[-1])
        (bars,) = plot.axes[0].findobj(LineCollection)
        low, high = bars.get_segments()[2][:, 1]
        assert [low, high] == plot.data[["low", "high"]].iloc[2].tolist()
        assert 0.95 * expected[-1] < low < expected[-1] < high < 1.05 * expected[-1]


def test_ranks_that_only_follow_from_the_nodes_get_no_panels(rate):
    tied = xr.DataArray(np.where(np.eye(3), 1, np.nan), {"nodes": [4, 8, 16]}, ("nodes", "threads"))
    metric = (rate.isel(arch=[0]) * tied).assign_attrs(rate.attrs)
    (panel,) = plots.speedup(metric, "nodes").axes
    assert line(panel, "vm").get_xydata() == pytest.approx(np.array([[4, 1], [8, 2], [16, 4]]))
