import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.builders import dataset, noisy, planted
from chpce_lab.analysis import compare
from chpce_lab.analysis.stats.multiplicity import confirmation_rates
from chpce_lab.analysis.stats.rank_tests import NO_INTERVAL, paired_trim, signed_rank_error_rates
from chpce_lab.analysis.stats.stopping import (
    error_rate,
    interim_analyses,
    rounds_to_confirm,
    settled,
)
from perf.simulation.noises import heavy_tailed
from perf.simulation.studies import cut_when_settled, judge, run_rounds

RULE = {"lower_is_better": [True], "margin": 0.03, "min_rounds": 6, "max_rounds": 20}


def is_settled(baseline, values, **options):
    return settled(np.c_[baseline], np.c_[values], **RULE | options)


@given(st.integers(1, 60), st.integers(0, 100), st.sampled_from([0.05, 0.01, 0.0002]))
def test_all_looks_together_keep_to_the_budget(least, more, budget):
    schedule = interim_analyses(least, least + more)
    assert list(schedule) == sorted(set(schedule))
    assert least <= schedule[0] <= schedule[-1] == least + more
    spent = 0
    for taken, n in enumerate(schedule, start=1):
        trim = paired_trim(n, error_rate(schedule[:taken], len(schedule), budget))
        # The range of all values can only miss where an earlier interval already has.
        if trim > 0 or (trim == 0 and not spent):
            spent += signed_rank_error_rates(n)[trim]
    assert spent <= budget * (1 + 1e-9)


def test_what_stopped_as_slower_is_confirmed_in_the_table():
    """One contrary round in 20 is what tells the budgets apart."""
    outcomes = []
    for rows in (1, 4, 18, 60):
        base, slow = planted((rows, 20), slow=1.5).values()
        slow[:, 0] = 0.1
        outcomes.append(judge(np.array([base, slow]), 6, 40)["confirmed"][0])
        assert is_settled(base[0], slow[0], max_rounds=40, table_rows=rows) == outcomes[-1]
    assert set(outcomes) == {True, False}


def test_the_run_loop_and_compare_stop_at_the_same_round():
    rng = np.random.default_rng(0)
    times = np.hstack([run_rounds(rng, heavy_tailed, 40, 20, cost, 0.02) for cost in (0, 0.06)])
    by_compare = (~np.isnan(cut_when_settled(times, 6, 20)[0])).sum(axis=1)
    by_loop = [
        next((n for n in (6, 10) if is_settled(base[:n], other[:n])), 20)
        for base, other in zip(*times, strict=True)
    ]
    assert by_compare.tolist() == by_loop
    assert set(by_loop) == {6, 10, 20}


def test_the_reported_interval_pays_for_the_looks():
    fixed = dataset(planted(vm=1.1))
    once, looked = (compare(ds) for ds in (fixed, fixed.assign_coords(min_rounds=6, max_rounds=20)))
    assert looked["low"][0] < once["low"][0] < once["high"][0] < looked["high"][0]
    assert looked["overhead"][0] == once["overhead"][0]


def test_every_row_must_be_inside_or_beyond_the_margin():
    base, same, at_margin, slow = planted(6, same=1, at_margin=1.03, slow=1.5).values()
    two = {"lower_is_better": [True, True]}
    assert is_settled(np.c_[base, base], np.c_[same, slow], **two)
    assert not is_settled(np.c_[base, base], np.c_[same, at_margin], **two)
    assert not is_settled(base[:5], same[:5])
    assert not is_settled(base, base * np.nan)
    assert not is_settled(-base, -same)


def test_a_difference_runs_on_until_the_table_can_confirm_it():
    base, slow = planted(10, slow=1.5).values()
    assert not is_settled(base[:6], slow[:6], table_rows=8)
    assert is_settled(base, slow, table_rows=8)
    assert is_settled(base[:6], base[:6], table_rows=8)


def test_rounds_tied_by_a_boot_on_either_side_are_one_replicate():
    base, other = noisy(1, 6), noisy(1, 6, seed=1)
    assert is_settled(base, other, instances=list("abcdef"))
    assert not is_settled(base, other, instances=list("aabcde"))
    assert is_settled(base, other, instances=[("", boot) for boot in "abcdef"])
    assert not is_settled(base, other, instances=list(zip("aabbcc", "uvvwwx", strict=True)))


@pytest.mark.parametrize("rows", [1, 3, 12, 200])
def test_rounds_to_confirm_are_enough_and_needed(rows):
    needed = rounds_to_confirm(rows, 0, 0)
    rate = confirmation_rates(rows, 1)[0]
    assert paired_trim(needed - 1, rate) == NO_INTERVAL
    assert compare(dataset(planted((rows, needed), vm=2)))["confirmed"].all()
