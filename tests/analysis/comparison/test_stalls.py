import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.builders import dataset, noisy, one_row, planted, store_of, warning
from chpce_lab.analysis import compare, gate
from chpce_lab.analysis.stats.stopping import settled
from chpce_lab.analysis.table.sentences import opening_sentences
from chpce_lab.store.writer import Writer
from support.stores import add_round, make_cell


def stalling(stalls=6, factor=10, rounds=40, seed=1):
    values = noisy(1, rounds, seed=seed)
    values[1 : 7 * stalls : 7] *= factor
    return values


@pytest.mark.parametrize("paired", [0, 1])
@pytest.mark.parametrize(("better", "power"), [("lower", 1), ("higher", -1)])
def test_it_says_how_often_a_side_stalls_and_what_that_costs(better, power, paired):
    by_env = {"baremetal": noisy(1, 40) ** power, "vm": stalling() ** power}
    table = compare(dataset(by_env, better, paired))
    row = table.iloc[0]
    assert (row["verdict"], row["value stalls"], row["baseline stalls"]) == ("undecided", 6, 0)
    assert (1 + power * row["mean overhead"]) ** power == pytest.approx(2.35, rel=0.01)
    assert np.isnan(row["rounds_needed"])
    assert "6 of 40 runs, which take 10 times as long" in warning(table, "Stalls")
    (reason,) = gate(table)
    assert "Confirmed stalls" in reason


def test_a_stalling_baseline_is_not_equivalent_and_is_no_slowdown():
    table = compare(dataset({"baremetal": stalling(), "vm": noisy(1, 40)}))
    assert table["verdict"][0] == "undecided"
    assert "the baseline stalls in 6 of 40" in warning(table, "Stalls")
    assert not gate(table)


def test_one_stall_could_be_chance_and_fails_only_the_strict_gate():
    table = compare(dataset({"baremetal": noisy(1, 40), "vm": stalling(1)}))
    assert not gate(table)
    assert gate(table, "undecided")


def test_stalls_behind_a_faster_typical_run_are_reported():
    table = compare(dataset({"baremetal": noisy(1, 40), "vm": 0.8 * stalling()}))
    assert table["verdict"][0] == "faster"
    assert warning(table, "Stalls")
    assert gate(table)


def test_a_slow_tail_without_outliers_counts_too():
    rng = np.random.default_rng(0)
    values = np.exp(np.clip(0.3 * rng.normal(size=2000), -0.9, 0.9))
    row = one_row(noisy(1, 2000), values)
    assert -0.03 < row.low < row.high < 0.03 < values.mean() - 1
    assert row.verdict == "undecided"


def test_stalls_that_leave_the_mean_within_the_margin_change_nothing():
    table = compare(dataset({"baremetal": noisy(1, 40), "vm": stalling(2, 1.3)}))
    assert (table["verdict"][0], table["value stalls"][0]) == ("equivalent", 2)
    assert table.attrs["warnings"] == []


@settings(max_examples=25)
@given(st.integers(1, 5), st.floats(1, 50), st.booleans(), st.integers(0, 99))
def test_no_equivalent_row_has_its_mean_past_the_margin(stalls, factor, swap, seed):
    sides = [noisy(1, 40, seed=100 + seed), stalling(stalls, factor, seed=seed)]
    base, values = sides[::-1] if swap else sides
    is_equivalent = one_row(base, values).verdict == "equivalent"
    assert not is_equivalent or abs(values.mean() / base.mean() - 1) <= 0.03
    rule = {"lower_is_better": [True], "margin": 0.03, "min_rounds": 40, "max_rounds": 40}
    assert settled(np.c_[base], np.c_[values], **rule) == is_equivalent


@pytest.mark.parametrize("rounds", [20, 60])
def test_a_rate_that_drops_to_zero_is_a_stall(rounds):
    by_env = {"baremetal": noisy(1, rounds), "vm": stalling(3, 0, rounds)}
    table = compare(dataset(by_env, "higher"))
    assert table["verdict"][0] == "undecided"
    (sentence,) = opening_sentences(table)
    for text in (sentence, warning(table, "Stalls")):
        assert text.endswith(f"stalls in 3 of {rounds} runs, down to a rate of 0.")


@pytest.mark.parametrize(
    ("cost", "side", "verdict"),
    [(1, "vm", "undecided"), (1, "baremetal", "undecided"), (0.8, "vm", "faster")],
)
def test_a_trial_that_hit_the_time_limit_is_a_stall(tmp_path, cost, side, verdict):
    store_of(tmp_path, {"baremetal": 1, "vm": cost}, rounds=20)
    assert not gate(compare(tmp_path), "undecided")
    with Writer(tmp_path) as writer:
        add_round(writer, [make_cell(side)], lambda _: [["elapsed", 1]], status="timeout")
    table = compare(tmp_path)
    assert (table["verdict"][0], table["timed out"][0]) == (verdict, True)
    assert "hit the time limit" in opening_sentences(table)[0]
    assert "Raise `timeout`" in warning(table, "time limit")
    assert gate(table, "undecided")
    assert not gate(table)


def test_few_rounds_say_which_stalls_they_can_miss():
    few, enough, slower = (
        compare(dataset(planted(rounds, vm=cost))).attrs["method"]
        for rounds, cost in ((6, 1), (20, 1), (6, 2))
    )
    assert "6 runs can miss a stall that hits up to 39% of all runs" in few
    assert "stall" not in enough + slower
