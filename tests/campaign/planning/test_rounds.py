import itertools
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from chpce_lab.campaign.planning.rounds import RoundPlan
from chpce_lab.study import load_study
from support.stores import make_cell

ENVS = ("baremetal", "b", "c")
ROUND_IDS = map(str, itertools.count())


def plan_of(**outline):
    environments = {env: {"runtime": "baremetal"} for env in ENVS}
    study = load_study({"environments": environments, "benchmarks": ["hpcc"], **outline})
    return RoundPlan(study, {env: make_cell(env) for env in ENVS}, None)


def play(plan, elapsed):
    """Run a plan to its end, and count each env's trials. `elapsed` gives None for a failure."""
    trials = Counter()
    while block := plan.next_block(1000):
        for planned in (each for each in block if each.kind == "timed"):
            shared, finished = {"round": next(ROUND_IDS), "instance": ""}, {}
            for env in planned.order:
                value = elapsed(env, trials[env])
                trials[env] += 1
                status = "ok" if value else "failed"
                finished[env] = shared | {"status": status, "values": [["elapsed", value]]}
            plan.add_round(finished)
            if any(map(plan.given_up, finished)):
                break
        plan.run_interim_analysis(2)
    return trials


@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(0, 3))
def test_each_round_has_every_env_once_and_the_seed_fixes_the_order(seed, repeats, warmup):
    plan = plan_of(seed=seed, repeats=repeats, warmup=warmup)
    block = plan.next_block(1000)
    assert [each.kind for each in block] == ["warm-up"] * warmup + ["timed"] * repeats
    assert all(sorted(each.order) == sorted(ENVS) for each in block)
    assert plan.most_trials() == len(block) * len(ENVS)
    assert block == plan_of(seed=seed, repeats=repeats, warmup=warmup).next_block(1000)


def test_every_order_is_about_equally_common_and_depends_on_the_seed():
    block = plan_of(repeats=600, warmup=0).next_block(1000)
    counts = Counter(each.order for each in block)
    assert len(counts) == 6
    assert all(60 < count < 140 for count in counts.values())
    assert block != plan_of(repeats=600, warmup=0, seed=1).next_block(1000)


def test_a_decided_env_stops_and_the_noisy_one_goes_on_beside_the_baseline():
    def elapsed(env, rep):
        return 1 + rep / 1e4 + (env == "b") * 1e-3 + (env == "c") * (-1) ** rep * 0.3

    plan = plan_of(repeats={"min": 6, "max": 40})
    assert play(plan, elapsed) == {"baremetal": 40, "b": 6, "c": 40}
    assert plan.settled == {"b"}


def test_an_env_that_never_works_is_given_up():
    trials = play(plan_of(repeats=20), lambda env, _: None if env == "b" else 1.0)
    assert trials == {"baremetal": 20, "b": 3, "c": 20}


def test_nothing_goes_on_without_the_baseline():
    trials = play(plan_of(repeats=20), lambda env, _: None if env == "baremetal" else 1.0)
    assert trials == dict.fromkeys(ENVS, 3)
