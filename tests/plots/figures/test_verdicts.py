import numpy as np
import pandas as pd
import pytest
import xarray as xr

from chpce_lab import LabError, compare, plots
from chpce_lab.plots.figures.forest import MOST_ROWS
from chpce_lab.report.content.sentences import about_envs


def verdicts(slowdowns, rounds=12, noise=0.002, benchmark="solver", metric="elapsed", sizes=1):
    shape = (len(slowdowns) + 1, sizes, rounds)
    times = np.array([1, *slowdowns.values()])[:, None, None] * np.ones(shape)
    times[1:] *= 1 + noise * np.linspace(-1, 1, rounds)
    variable = xr.Variable(("env", "size", "rep"), times, {"units": "ms", "better": "lower"})
    coords = {"env": ["baremetal", *slowdowns], "size": range(sizes)}
    return compare(xr.Dataset({metric: variable}, coords, {"paired": 1, "benchmark": benchmark}))


def drawn(plot, gid):
    return [list(line.get_xdata()) for line in plot.axes[0].lines if line.get_gid() == gid]


def test_the_forest_draws_each_overhead_its_interval_and_the_margin():
    table = verdicts({"chpce": 1, "vm": 1.2})
    plot = plots.forest(table)
    assert drawn(plot, "overhead") == [[value] for value in table["overhead"]]
    assert drawn(plot, "interval") == table[["low", "high"]].to_numpy().tolist()
    band = plot.axes[0].collections[0].get_paths()[0].vertices[:, 0]
    assert (band.min(), band.max()) == (-0.03, 0.03)


def test_a_long_forest_keeps_rows_of_every_env_and_says_what_it_left_out():
    plot = plots.forest(verdicts({"chpce": 1, "vm": 1.2}, rounds=20, sizes=MOST_ROWS))
    overheads = np.ravel(drawn(plot, "overhead"))
    assert (overheads < 0.1).sum() == (overheads > 0.1).sum() == MOST_ROWS / 2
    assert f"{MOST_ROWS} of {2 * MOST_ROWS} rows" in plot.note
    assert len(plot.data) == 2 * MOST_ROWS


def test_a_tile_is_its_subsystems_worst_result():
    parts = [
        verdicts({"vm": 1}, benchmark="triad"),
        verdicts({"vm": 1.5}, benchmark="micro-gups"),
        verdicts({"vm": 1}, benchmark="solver"),
        verdicts({"vm": 1}, benchmark="fio", noise=0.5),
        verdicts({"vm": 9}, benchmark="startup", metric="start"),
    ]
    plot = plots.verdict_map(pd.concat(parts, ignore_index=True), tools={"triad": "stream"})
    assert dict(plot.data[["subsystem", "verdict"]].to_numpy()) == {
        "memory": "slower",
        "applications": "equivalent",
        "disk": "undecided",
        "start-up": "slower",
    }
    assert {"+50.0%", "in 1 of 2", "+8 ms"} <= {t.get_text() for t in plot.axes[0].texts}


@pytest.mark.parametrize("draw", [plots.forest, plots.verdict_map])
def test_a_table_without_overheads_is_refused(draw):
    with pytest.raises(LabError, match="second environment"):
        draw(verdicts({"vm": np.nan}))


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({"slowdowns": {"a": 1}}, "a is equivalent to baremetal, within ±3%: "),
        ({"slowdowns": {"a": 1.2}}, "a is slower than baremetal: +20.0% (95% interval"),
        ({"slowdowns": {"a": 0.8}}, "a is faster than baremetal: -20.0%"),
        ({"slowdowns": {"a": 1}, "noise": 0.5}, "a is undecided against baremetal: "),
        ({"slowdowns": {"a": 1.2}, "rounds": 3}, "+20.0%, from too few runs for an interval"),
        (
            {"slowdowns": {"a": 1.2}, "rounds": 6, "sizes": 4},
            "a is slower, not confirmed, against baremetal in 4 of 4 results",
        ),
    ],
)
def test_sentences_claim_what_the_verdicts_do_and_no_more(table, expected):
    (sentence,) = about_envs(verdicts(**table), {})
    assert expected in sentence


def test_stacked_bars_add_up_and_fold_the_smallest_parts():
    table = pd.DataFrame({"env": "vm", "call": list("abcdefghi"), "value": range(9, 0, -1)})
    (panel,) = plots.stacked(table, ["env"], "call", title="MPI", unit="s").axes
    bars = {
        group.get_label(): (group[0].get_x(), group[0].get_width()) for group in panel.containers
    }
    assert (bars["a"], bars["b"], bars["other"]) == ((0, 9), (9, 8), (42, 3))


def test_an_emulators_rows_stay_out_of_the_sentence_on_the_real_ones():
    real = verdicts({"a": 1}, noise=0.1)
    emulated = verdicts({"a": 1}, noise=0.9).assign(emulated=True)
    sentences = about_envs(pd.concat([real, emulated], ignore_index=True), {})
    assert sentences == about_envs(real, {}) + about_envs(emulated, {})
    assert sentences[1].startswith("a (emulated) is")


def test_start_up_is_told_as_what_it_adds():
    table = verdicts({"vm": 3001}, benchmark="boot", metric="teardown")
    assert about_envs(table, {"boot": "startup"}) == [
        "Time to tear down, beyond baremetal's in the same rounds: vm +3,000 ms."
    ]


def test_a_time_and_a_rate_that_are_as_many_times_as_slow_are_drawn_together():
    time = verdicts({"vm": 200}).assign(paired=False)
    rate = time.assign(better="higher", overhead=0.995, low=0.99, high=0.999, metric="rate")
    plot = plots.forest(pd.concat([time, rate], ignore_index=True))
    assert np.ravel(drawn(plot, "overhead")) == pytest.approx([200, 200], rel=1e-3)
    assert "n = 12 unpaired runs." in plot.note


def test_emulated_rows_come_last_and_say_so():
    emulated = verdicts({"guest": 1.2}).assign(emulated=True)
    table = pd.concat([emulated, verdicts({"chpce": 1})], ignore_index=True)
    plot = plots.forest(table)
    assert "n = 12 rounds." in plot.note
    assert plot.points["env"].tolist() == ["chpce", "guest"]
    assert "Elapsed (solver), emulated" in [text.get_text() for text in plot.axes[0].texts]
    ticks = plots.verdict_map(table).axes[0].get_yticklabels()
    assert [tick.get_text() for tick in ticks] == ["chpce", "guest (emulated)"]


def test_a_tile_tells_of_a_worse_result_that_is_neither_headline_nor_confirmed():
    other = verdicts({"vm": 1.93}, metric="other").assign(headline=False, confirmed=False)
    plot = plots.verdict_map(pd.concat([verdicts({"vm": 1.78}), other], ignore_index=True))
    assert plot.points["text"].tolist() == ["slower: +78.0%, worst +93.0%?"]
