"""A row is confirmed within the study that asked for it."""

import numpy as np
import pytest

from analysis.builders import dataset, planted, times, warning
from chpce_lab.analysis import compare, gate
from chpce_lab.shipped import shipped
from support.stores import fill_store, make_cell

COSTS = {"baremetal": 1, "vm": 1.2, "other": 1}


def add_study(path, name, costs, rounds=8, threads=(1,)):
    cells = [make_cell(env, name, threads=count) for count in threads for env in costs]
    return fill_store(path, cells, times(lambda cell, _: costs[cell.env]), rounds, name=name)


def confirmed(table, benchmark="small"):
    return list(table.loc[table["confirmed"] & (table["benchmark"] == benchmark), "env"])


def test_neither_other_studies_nor_a_selection_change_it(tmp_path):
    assert confirmed(compare(add_study(tmp_path, "small", COSTS))) == ["vm"]
    add_study(tmp_path, "large", COSTS, threads=range(1, 9))
    table = compare(tmp_path)
    assert (confirmed(table), confirmed(table, "large")) == (["vm"], [])
    assert confirmed(compare(tmp_path, select={"threads": 1, "benchmark": "large"}), "large") == []


def test_the_baseline_does_not_change_it(tmp_path):
    add_study(tmp_path, "small", COSTS)
    add_study(tmp_path, "large", COSTS, threads=range(1, 9))
    assert confirmed(compare(tmp_path, baseline="other")) == ["vm"]
    assert confirmed(compare(tmp_path, baseline="vm")) == ["baremetal", "other"]


def test_a_gate_corrects_for_all_its_studies_and_lets_no_clear_slowdown_through(tmp_path):
    add_study(tmp_path, "small", COSTS)
    for name in "abcde":
        add_study(tmp_path, name, {"baremetal": 1, "vm": 1})
    table = compare(tmp_path)
    assert confirmed(table) == ["vm"]
    assert not table["confirmed in table"].any()
    assert "small" in warning(table, "within its study")
    assert ["Too few runs" in reason for reason in gate(table)] == [True]
    assert "Confirmed" in gate(compare(tmp_path, select={"benchmark": "small"}))[0]


@pytest.mark.parametrize("rounds", [9, 12, 13])
@pytest.mark.parametrize(("better", "cost"), [("lower", 10), ("higher", 0.1)])
def test_a_tenfold_cost_in_every_round_is_confirmed_among_many_rows(rounds, better, cost):
    table = compare(dataset(planted((774, rounds), noise=0.1, vm=cost), better))
    assert table["confirmed"].all()


def test_one_contrary_round_or_too_few_rounds_leave_it_to_the_rank_test():
    contrary = planted((774, 9), vm=10 ** (np.arange(9) > 0))
    assert not compare(dataset(contrary))["confirmed"].any()
    assert not compare(dataset(planted(5, vm=100)))["confirmed"].any()


def test_the_samples_slow_start_up_is_confirmed_against_any_baseline():
    for baseline, env in (("baremetal", "docker"), ("docker", "baremetal")):
        table = compare(shipped("data") / "sample", baseline=baseline)
        rows = table.query(f"benchmark == 'startup' and metric == 'start' and env == '{env}'")
        assert rows["confirmed"].tolist() == [True]
        assert not 0.02 < rows["value"].item() / rows["baseline"].item() < 50
        assert table.attrs["go_on"] == []
