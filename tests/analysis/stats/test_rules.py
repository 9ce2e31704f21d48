"""Going on after a first plan."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chpce_lab.analysis.stats.rules import VERSION, StoppingRule, rate_of_range, stored_rule
from chpce_lab.errors import LabError
from perf.simulation.noises import normal
from perf.simulation.studies import judge, run_rounds

STEPS = st.lists(st.tuples(st.integers(1, 500), st.booleans()), min_size=1, max_size=30)


@given(st.integers(6, 40), st.integers(0, 60), STEPS, st.sampled_from([0.05, 0.001]))
def test_any_number_of_further_plans_keeps_to_the_budget(least, more, steps, budget):
    rule = first = StoppingRule(least, least + more, VERSION)
    for added, stops_early in steps:
        have = rule.analyses[-1]
        rule = rule.continued(have, 6 if stops_early else have + added, have + added)
    assert stored_rule(str(rule), 0, 0) == rule
    rates = {n: rule.rate(n, budget) for n in (*first.analyses, *rule.later)}
    # The range of all values can only miss where an earlier interval already has.
    spent = [rate for n, rate in rates.items() if rate > rate_of_range(n)]
    assert sum(spent) <= budget * (1 + 1e-9)
    assert all(rate > 0 for n, rate in rates.items() if n > first.max_rounds)
    assert [rates[n] for n in first.analyses] == [first.rate(n, budget) for n in first.analyses]


def test_a_study_that_was_cut_short_goes_on_from_the_cut():
    rule = StoppingRule(6, 40, VERSION).continued(13, 6, 40)
    assert rule.later == (13, 20, 40)
    assert rule.rate(13) == StoppingRule(6, 40, VERSION).rate(13)
    assert rule.rate(20) + rule.rate(40) < 0.005


def test_going_on_pays_and_one_more_round_does_not_lose_the_interval():
    times = run_rounds(np.random.default_rng(0), normal, 50, 80)
    first = StoppingRule(20, 20, VERSION)

    def width(rounds, rule):
        table = judge(times[..., :rounds], rules=[rule] * 50)
        return (table["high"] - table["low"]).to_numpy()

    at_80 = width(80, first.continued(20, 80, 80))
    assert (at_80 > width(80, StoppingRule(80, 80, VERSION))).all()
    assert at_80.mean() < 0.8 * width(20, first).mean()
    assert (width(21, first.continued(20, 21, 21)) <= width(20, first)).all()


def test_a_rule_from_a_later_version_is_refused():
    with pytest.raises(LabError, match=r"alpha-spending/3.*Upgrade"):
        stored_rule("alpha-spending/3 6..20", 6, 20)
