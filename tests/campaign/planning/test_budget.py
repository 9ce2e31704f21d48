"""A budget goes to the rows that it can still decide."""

import numpy as np

from campaign.planning.test_rounds import ROUND_IDS, plan_of
from chpce_lab.campaign.planning.budget import Stage, prospects, worth_running


def plan_after(rounds, b, c, **outline):
    """`b` and `c` are each a cost and a scatter."""
    plan = plan_of(**{"repeats": {"min": 6, "max": 10_000}, "budget": "1h"} | outline)
    for step in np.linspace(-1, 1, rounds):
        values = {"baremetal": 1, "b": b[0] + b[1] * step, "c": c[0] + c[1] * step}
        shared = {"round": next(ROUND_IDS), "instance": "", "status": "ok"}
        plan.add_round({e: shared | {"values": [["elapsed", v]]} for e, v in values.items()})
    plan.run_interim_analysis(50)
    return plan


def test_a_hopeless_row_waits_while_another_can_gain():
    plan = plan_after(10, (1, 0.07), (1, 0.6))
    assert worth_running(prospects(plan, 1, 10, 100)) == ["b"]
    assert {each.order for each in plan.next_block(6, ["b"])} <= {
        ("b", "baremetal"),
        ("baremetal", "b"),
    }


def test_with_time_for_all_or_for_none_all_go_on():
    plan = plan_after(10, (1, 0.07), (1, 0.6))
    ample = prospects(plan, 1, 10, 10**6)
    assert ample["b"] < ample["c"]
    assert worth_running(ample) == worth_running(prospects(plan, 1, 10, 2)) == ["b", "c"]


def test_a_difference_that_lacks_only_its_confirmation_can_gain():
    plan = plan_after(6, (1.2, 0.01), (1, 0.6))
    assert worth_running(prospects(plan, 1, 6, 20)) == ["b"]


def test_a_first_interval_comes_before_all_else():
    first, later = (prospects(plan_after(n, (1, 0.07), (1, 0.07)), 1, n, 100) for n in (3, 10))
    assert (first["b"].stage, later["b"].stage) == (Stage.NO_INTERVAL, Stage.DECIDABLE)
    assert first["b"] < later["b"]
