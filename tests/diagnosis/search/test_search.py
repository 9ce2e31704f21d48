"""The search against a simulated machine, with 12% noise and 30 harmless differences."""

import math
from dataclasses import replace

import numpy as np
import pytest

from chpce_lab.diagnosis.search.attribution import STARTUP
from chpce_lab.diagnosis.search.estimates import share
from chpce_lab.diagnosis.search.halving import Halving
from support.oracle import BOTH, HIDDEN, SimulatedOracle

SEEDS = range(10)
HARMLESS = [f"v{number}" for number in range(30)]
PAIR = {"a": BOTH, "b": BOTH}
# The cost, how each cause can be changed, and the true shares.
CASES = {
    "one": (lambda has: 1 + ("a" in has), {"a": BOTH}, {"a": 1}),
    "only undone": (lambda has: 1 + ("a" in has), {"a": ("undo",)}, {"a": 1}),
    "only imposed": (lambda has: 1 + ("a" in has), {"a": ("impose",)}, {"a": 1}),
    "sum": (lambda has: 1 + 3 * ("a" in has) + ("b" in has), PAIR, {"a": 0.75, "b": 0.25}),
    "sum, from both sides": (
        lambda has: 1 + 2 * ("a" in has) + 2 * ("b" in has),
        {"a": ("undo",), "b": ("impose",)},
        {"a": 0.5, "b": 0.5},
    ),
    "only together": (lambda has: 1 + 2 * ({"a", "b"} <= has), PAIR, {"a": 0.5, "b": 0.5}),
    "product": (
        lambda has: (1 + 5 * ("a" in has)) * (1 + 0.6 * ("b" in has)),
        PAIR,
        {"a": 6.5 / 8.6, "b": 2.1 / 8.6},
    ),
    "either": (lambda has: 1 + 2 * bool({"a", "b"} & has), PAIR, {"a": 0.5, "b": 0.5}),
    "three": (
        lambda has: 1 + 2 * len({*"abc"} & has),
        dict.fromkeys("abc", BOTH),
        dict.fromkeys("abc", 1 / 3),
    ),
    "half hidden": (lambda has: 1 + 2 * len({"a", HIDDEN} & has), {"a": BOTH}, {"a": 0.5}),
    "hidden": (lambda has: 1 + (HIDDEN in has), {}, {}),
}


def one_cause(seed, **options):
    return SimulatedOracle(seed, lambda has: 1 + 2 * ("a" in has), {"a": BOTH}, **options)


@pytest.mark.parametrize("case", CASES)
def test_the_causes_are_proved_with_their_shares_and_the_rest_is_cleared(case):
    cost, causes, shares = CASES[case]
    results = [SimulatedOracle(seed, cost, causes).diagnose() for seed in SEEDS]
    assert all(found.proved.keys() == causes.keys() for found in results)
    for key, true in shares.items():
        estimates = [found.attribution.shares[key] for found in results]
        assert sum(each.low <= true <= each.high for each in estimates) >= 8
        assert np.median([each.value for each in estimates]) == pytest.approx(true, abs=0.15)
    left = np.median([found.attribution.unexplained.value for found in results])
    assert left == pytest.approx(1 - sum(shares.values()), abs=0.15)
    assert np.mean([[f.status(key) == "cleared" for key in HARMLESS] for f in results]) >= 0.8


def test_a_partner_that_can_only_be_imposed_is_found():
    causes = {"a": BOTH, "b": ("impose",)}
    for seed in SEEDS:
        found = SimulatedOracle(seed, CASES["only together"][0], causes).diagnose()
        assert found.proved == {"a": "undo", "b": "impose"}
        assert found.attribution.unexplained.value == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("hidden", [0, 2])
def test_a_broad_change_gets_only_what_the_others_leave(hidden):
    def cost(has):
        return 1 + ("image" in has) * (2 * ("a" in has) + hidden)

    shares = []
    for seed in SEEDS:
        oracle = SimulatedOracle(seed, cost, {"a": ("undo",), "image": ("undo",)}, rank=0)
        oracle.suspects[0] = replace(oracle.suspects[0], broad=True)
        found = oracle.diagnose()
        assert list(found.proved) == (["a", "image"] if hidden else ["a"])
        shares.append(found.attribution.shares["a"].value)
    assert np.median(shares) == pytest.approx(2 / (2 + hidden), abs=0.1)


def test_what_harms_only_the_fast_side_is_not_blamed():
    def cost(has):
        # The slow command sets `a` itself, so undoing that command removes it too.
        return 2 if "command" in has else 1 + 4 * ("a" in has and HIDDEN not in has)

    for seed in SEEDS:
        oracle = SimulatedOracle(seed, cost, {"a": BOTH, "command": BOTH}, rank=0)
        oracle.suspects[0] = replace(oracle.suspects[0], broad=True)
        found = oracle.diagnose()
        assert (list(found.proved), found.status("a")) == (["command"], "suspected")


def test_a_right_ranking_takes_few_trials_and_halving_not_many_more():
    def trials(**options):
        oracles = [one_cause(seed, harmless=40, **options) for seed in SEEDS]
        assert all(oracle.diagnose().proved == {"a": "undo"} for oracle in oracles)
        return np.median([oracle.trials for oracle in oracles])

    assert trials(rank=0) <= 55
    assert trials(rank=40) <= 100  # One at a time would take 200.


def test_confirmation_keeps_its_error_rate_when_every_candidate_is_harmless(monkeypatch):
    monkeypatch.setattr(Halving, "find", lambda self, base, group, size: list(group[:1]))
    monkeypatch.setattr("chpce_lab.diagnosis.search.candidates.MOST_CANDIDATES", 1)
    oracles = [SimulatedOracle(seed, CASES["hidden"][0], {}, 3, 0.25) for seed in range(80)]
    results = [found for oracle in oracles if (found := oracle.diagnose())]
    assert len(results) > 75
    assert np.mean([bool(found.proved) for found in results]) <= 0.05


def test_without_a_gap_there_is_no_search():
    results = [SimulatedOracle(seed, lambda has: 1, {}).diagnose() for seed in range(100)]
    assert sum(found is not None for found in results) <= 5
    assert not any(found.proved for found in results if found)


def test_start_up_is_a_cause_of_its_own():
    results = [one_cause(seed, startup=2).diagnose() for seed in SEEDS]
    assert all(found.proved.keys() == {"a", STARTUP} for found in results)
    shares = [found.attribution.shares[STARTUP].value for found in results]
    assert np.median(shares) == pytest.approx(0.5, abs=0.08)
    assert one_cause(0).diagnose().status(STARTUP) == "cleared"


@pytest.mark.parametrize("breaking", [{"v7"}, {"v0"}, {"v3", "v20"}])
def test_a_change_that_breaks_the_program_is_isolated_and_stays_suspected(breaking):
    for seed in SEEDS:
        found = one_cause(seed, fails=lambda arm: breaking <= arm.changed).diagnose()
        ((key, _),) = found.state.failing
        assert key in breaking
        assert (found.status("a"), found.status(key)) == ("proved", "suspected")


def test_a_program_that_fails_now_and_then_is_still_diagnosed():
    for seed in SEEDS:
        oracle, chance = one_cause(seed), np.random.default_rng(seed)
        oracle._fails = lambda arm, o=oracle, c=chance: o.trials > 12 and c.random() < 0.03
        assert oracle.diagnose().proved == {"a": "undo"}


def test_what_cannot_be_changed_stays_suspected():
    found = SimulatedOracle(0, lambda has: 1 + ("a" in has), {"a": ()}).diagnose()
    assert (found.proved, found.status("a")) == ({}, "suspected")
    assert found.attribution.unexplained.value == 1


def test_a_spent_budget_proves_and_clears_nothing():
    oracle = one_cause(0)
    oracle.most_trials = 30
    found = oracle.diagnose()
    assert found.ending == "budget"
    assert {found.status(key) for key in ["a", *HARMLESS]} == {"suspected"}


def test_a_shares_interval_covers_the_truth():
    noise = np.exp(np.random.default_rng(0).normal(0, 0.15, (500, 3, 10)))
    found = [share(3 * slow - 1.6 * undone, 3 * slow - fast) for fast, slow, undone in noise]
    assert np.mean([each.low <= 0.7 <= each.high for each in found]) >= 0.93


def test_a_share_of_no_gap_has_no_interval():
    gaps = np.array([1.0, -1, 0.5, -0.4, 0.2, -0.1])
    assert math.isnan(share(np.ones(6), gaps).low)
