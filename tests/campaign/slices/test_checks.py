"""The order of probes, sliced rounds and checks, on synthetic trials."""

import secrets

import pytest

from campaign.slices.programs import HARMLESS, sliced_study
from chpce_lab.campaign.execution.preparation import prepare_campaign
from chpce_lab.campaign.planning.rounds import Round
from chpce_lab.campaign.planning.slices.choice import DesignChoice
from chpce_lab.store.records import Trial
from chpce_lab.study import load_study


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    study = load_study(sliced_study({"loop": {"command": ["true"]}}, margin="3%"))
    with prepare_campaign(study, tmp_path_factory.mktemp("checks") / "results") as campaign:
        return campaign.run_plan.comparisons[0]


def follow(comparison, rounds, other_in_checks):
    """Return the first letter of each round that runs, and the reason of any fallback."""
    choice, names, letters = DesignChoice(comparison, None), tuple(comparison.cells), ""
    while (left := rounds - letters.count("s")) and not choice.fallback:
        kind, key = choice.next_round([Round("timed", names)] * left), secrets.token_hex(4)
        letters += kind[0]
        for name in names:
            seconds = next(other_in_checks, 1) if (kind, name) == ("check", "other") else 1
            trial = Trial(
                id=key + name,
                kind="timed" if kind == "sliced" else kind,
                round=key,
                round_size=2,
                values=[["wall_time", seconds]],
                evidence=HARMLESS if kind == "probe" else {"turns": 100, "at_clock": 0},
            )
            choice.judged(name, trial)
    return letters, choice.fallback


def test_checks_that_agree_become_rare(comparison):
    assert follow(comparison, 10, iter([])) == ("psscsssssscss", "")


def test_one_slow_check_is_no_reason(comparison):
    assert follow(comparison, 10, iter([1.5]))[1] == ""


def test_a_lasting_disagreement_is_settled_before_the_last_round(comparison):
    reason = "other had a ratio of 1 in slices, and of 1.1 in ordinary rounds"
    assert follow(comparison, 4, iter([1.1] * 4)) == ("psscsccc", reason)
