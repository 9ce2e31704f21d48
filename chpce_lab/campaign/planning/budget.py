"""Spending a time budget on the rows that it can still decide."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from chpce_lab.analysis.stats.rules import MIN_ROUNDS
from chpce_lab.campaign.planning.rounds import RoundPlan


class Stage(IntEnum):
    """How urgently a treatment needs rounds. The lowest goes first."""

    NO_INTERVAL = 0
    NOT_ANALYSED = 1
    DECIDABLE = 2
    REST = 3
    """It has its verdicts, or cannot get one in the time left. It shares what time remains."""


class Prospect(NamedTuple):
    """A treatment's place in the queue: its stage, and its order within that."""

    stage: Stage
    order: float


def prospects(
    plan: RoundPlan, round_seconds: float, used_seconds: float, seconds_left: float
) -> dict[str, Prospect]:
    """Return the prospect of each treatment that needs rounds. The quickest verdict goes first."""
    found = {}
    for name in plan.active:
        have, rounds = plan.paired_rounds(name), plan.rounds_to_verdict(name)
        if have < MIN_ROUNDS:
            stage, rounds = Stage.NO_INTERVAL, MIN_ROUNDS - have
        elif rounds is None:
            found[name] = Prospect(Stage.NOT_ANALYSED, have)
            continue
        else:
            stage = Stage.DECIDABLE
        seconds = rounds * round_seconds
        fits = seconds <= seconds_left  # Not so for NaN, which is infinite rounds of unknown time.
        found[name] = Prospect(stage, seconds) if fits else Prospect(Stage.REST, used_seconds)
    return found


def worth_running(by_name: Mapping[str, Prospect]) -> list[str]:
    """Return the treatments for the next block. The rest wait while any other can gain."""
    return [name for name, each in by_name.items() if each.stage < Stage.REST] or list(by_name)
