"""From one question to what its experiments show."""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from chpce_lab.diagnosis.causes import Difference, Side
from chpce_lab.diagnosis.differences import unchanged
from chpce_lab.diagnosis.experiments.oracle import StudyOracle
from chpce_lab.diagnosis.experiments.questions import Question
from chpce_lab.diagnosis.experiments.runner import Runner
from chpce_lab.diagnosis.experiments.suspects import ranked_differences, suspects_of
from chpce_lab.diagnosis.observed import observations_of
from chpce_lab.diagnosis.search.arms import FAST, SLOW, ArmFailed, Ending, OutOfBudget
from chpce_lab.diagnosis.search.attribution import STARTUP
from chpce_lab.diagnosis.search.findings import Findings, all_startup, search
from chpce_lab.diagnosis.search.gap import Gap, establish_gap
from chpce_lab.store import Store

# A gap this large stands out of the noise without slices, which cost further rounds of checks.
_CLEAR_GAP = math.log(1.5)


@dataclass(frozen=True)
class Diagnosis:
    """A question, and all that is known of its answer. Without a gap there are no findings."""

    question: Question
    gap: Gap
    findings: Findings | None = None
    differences: Mapping[str, Difference] = field(default_factory=dict)
    observed: bool = False
    obstacles: Mapping[str, str] = field(default_factory=dict)
    """Why the experiments say nothing of a difference that has a change."""
    failure: str = ""
    """Why one of the two sides no longer runs."""
    trials: int = 0

    @property
    def ending(self) -> Ending:
        """Why the experiments ended."""
        return self.findings.ending if self.findings else self.gap.ending


def diagnose(
    question: Question, store: Store, runner: Runner, seconds: float, proved: Collection[str]
) -> Diagnosis:
    """Experiment for at most `seconds`. Differences that are `proved` elsewhere are tried first."""
    oracle = StudyOracle(runner, question, seconds)
    margin = question.comparison.study.config.margin
    gap = establish_gap(oracle, question.fast, question.slow, margin, question.rounding)
    if not gap.exists:
        return Diagnosis(question, gap, failure=oracle.failure, trials=oracle.trials)
    comparison = question.comparison
    if comparison.benchmark.subsystem == STARTUP:
        return Diagnosis(question, gap, all_startup(), trials=oracle.trials)
    sides = _observed_sides(question, store, oracle)
    oracle.differences = found = ranked_differences(question, sides, proved)
    suspects = suspects_of(found.values())
    guide = gap
    if oracle.sliced and gap.log_ratio.value > _CLEAR_GAP:
        # Trials of different rounds show the noise that ordinary rounds will have.
        oracle.sliced, guide = False, replace(gap, slow=np.roll(gap.slow, 1))
    starts_alike = comparison.spec(question.env) == comparison.spec(question.baseline)
    findings = search(
        oracle, guide, suspects, margin, question.metric.wall_clock and not starts_alike
    )
    obstacles = _without_effect(oracle, findings, sides) if sides else {}
    for key, direction in sorted(findings.state.failing):
        arms = [arm for arm in oracle.reasons if arm.direction == direction and key in arm.changed]
        reason = oracle.reasons[min(arms, key=lambda arm: len(arm.changed))] if arms else ""
        done = "undone" if direction == "undo" else "imposed"
        obstacles[key] = f"the trial fails when it is {done}: {reason}".removesuffix(": ")
    for key in findings.unlike:
        obstacles[key] = "imposing it costs far more than the gap, and undoing it closes little"
    return Diagnosis(
        question, gap, findings, found, bool(sides), obstacles, oracle.failure, oracle.trials
    )


def _observed_sides(
    question: Question, store: Store, oracle: StudyOracle
) -> tuple[Side, Side] | None:
    """Return the fast and the slow side. They are observed now if the study did not."""
    comparison, names = question.comparison, (question.baseline, question.env)
    cells = [comparison.cells[name] for name in names]
    stored = observations_of(store, cells)
    fast, slow = (stored.get(cell.id) for cell in cells)
    if not (fast and slow) and not type(comparison.benchmark).procedure:
        with suppress(OutOfBudget, ArmFailed):
            fast, slow = oracle.observe([FAST, SLOW], "observing both sides")
    if not (fast and slow):
        return None
    return (
        Side.of(names[0], fast, comparison.spec(names[0])),
        Side.of(names[1], slow, comparison.spec(names[1])),
    )


def _without_effect(
    oracle: StudyOracle, findings: Findings, sides: tuple[Side, Side]
) -> dict[str, str]:
    """Find the cleared differences that no change has reached, if some of the gap is left."""
    state, (fast, slow) = findings.state, sides
    cleared = [key for key in oracle.differences if findings.status(key) == "cleared"]
    if state.closed or not cleared:
        return {}
    reached: set[str] = set()
    for direction in state.searched:
        keys = state.rest(direction)
        if not set(keys) & set(cleared) - reached:
            continue
        with suppress(OutOfBudget, ArmFailed):
            arms = [FAST, SLOW.plus(keys)] if direction == "undo" else [FAST.plus(keys), SLOW]
            first, second = oracle.observe(arms, "checking that the changes take effect")
            if first and second:
                now = replace(fast, observation=first), replace(slow, observation=second)
                left = unchanged([oracle.differences[key] for key in keys], *now)
                reached |= set(keys) - {difference.key for difference in left}
    return dict.fromkeys(set(cleared) - reached, "its change was not seen to reach the program")
