"""Answering the search from the store, and by experiment where the store lacks the rounds."""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.campaign.planning.rounds import GIVE_UP_AFTER
from chpce_lab.diagnosis.causes import Difference
from chpce_lab.diagnosis.experiments.questions import Question, costs_of
from chpce_lab.diagnosis.experiments.runner import Runner
from chpce_lab.diagnosis.experiments.studies import Request, arm_name, experiment_study
from chpce_lab.diagnosis.observation import Observation
from chpce_lab.diagnosis.observed import observations_of
from chpce_lab.diagnosis.search.arms import FAST, SLOW, Arm, ArmFailed, OutOfBudget
from chpce_lab.store.journal import Record
from chpce_lab.store.records import Cell
from chpce_runners.system.cache import digest

_LONGEST_NAME = 40

_Stored = dict[Arm, tuple[Cell, list[Record]]]


class StudyOracle:
    """Each request is a benchmark in the store, named by a hash of all that was asked.

    So a repeated search finds its rounds there, and no round serves two requests.

    Attributes
    ----------
    differences : mapping of str to Difference
        What the arms' keys stand for.
    sliced : bool
        Whether the experiments are sliced where that is valid.
    reasons : dict of Arm to str
        Why an arm has failed.
    trials : int
        How many trials the requests so far have used, stored ones included.
    """

    def __init__(self, runner: Runner, question: Question, seconds: float) -> None:
        self._runner, self._question = runner, question
        self._ends = time.monotonic() + seconds
        self._asked: Counter[str] = Counter()
        self.differences: Mapping[str, Difference] = {}
        self.sliced = question.sliced
        self.reasons: dict[Arm, str] = {}
        self.trials = 0

    @property
    def failure(self) -> str:
        """Why one of the two unchanged sides has failed, if it has."""
        return self.reasons.get(SLOW) or self.reasons.get(FAST, "")

    def measure(self, arms: Sequence[Arm], rounds: int, purpose: str) -> Mapping[Arm, Floats]:
        """Return each arm's costs in paired rounds. Raises OutOfBudget and ArmFailed."""
        costs: dict[Arm, Floats] = {}
        # A study has one workload for all arms, so those that run nothing have rounds of their own.
        for is_empty in (False, True):
            if alike := [arm for arm in arms if arm.empty == is_empty]:
                costs |= self._measure_alike(alike, rounds, purpose)
        return costs

    def _measure_alike(self, arms: Sequence[Arm], rounds: int, purpose: str) -> dict[Arm, Floats]:
        stored = self._experiment(arms, rounds, False, purpose)
        order = [trial["round"] for trial in stored[arms[0]][1][:rounds]]
        costs = {}
        for arm, (cell, trials) in stored.items():
            by_round = {trial["round"]: self._cost(arm, cell, trial) for trial in trials}
            found = [by_round.get(key, math.nan) for key in order]
            costs[arm] = np.array(found + [math.nan] * (rounds - len(found)))
            if failed := [trial for trial in trials if trial["status"] != "ok"]:
                self.reasons[arm] = failed[-1]["reason"]
        return costs

    def observe(self, arms: Sequence[Arm], purpose: str) -> list[Observation | None]:
        """Return what the workload has in each arm. Raises OutOfBudget and ArmFailed."""
        cells = [cell for cell, _ in self._experiment(arms, 1, True, purpose).values()]
        observations = observations_of(self._runner.store, cells)
        return [observations.get(cell.id) for cell in cells]

    def _cost(self, arm: Arm, cell: Cell, trial: Record) -> float:
        costs = costs_of(cell, trial)
        return (
            next(iter(costs.values()), math.nan)
            if arm.empty
            else costs.get(self._question.row, math.nan)
        )

    def _experiment(
        self, arms: Sequence[Arm], rounds: int, observed: bool, purpose: str
    ) -> _Stored:
        question, comparison = self._question, self._question.comparison
        named = {arm_name(question, arm, self.differences): arm for arm in arms}
        cells = comparison.baseline_cell.id, comparison.cells[question.env].id
        is_empty = arms[0].empty
        request = Request(named, rounds, observed, self.sliced and not (observed or is_empty))
        key = digest(cells, question.first_round, list(named), is_empty, rounds, observed)
        self._asked[key] += 1
        name = f"{comparison.workload.name[:_LONGEST_NAME]}-{key}-{self._asked[key]}"
        if not (stored := self._finished(name, named, rounds)):
            seconds = self._ends - time.monotonic()
            if seconds <= 0 or self._runner.progress.allocation_is_over:
                raise OutOfBudget
            self._runner.progress.step(
                f"{question.env}, {comparison.label}: {self._named(purpose)}"
            )
            study = experiment_study(question, self.differences, request, name, seconds)
            if refusals := self._runner.run(study, comparison.baseline_cell.arch):
                self.reasons |= {named[env]: reason for env, reason in refusals.items()}
                raise ArmFailed(named[next(iter(refusals))])
            if not (stored := self._finished(name, named, rounds)):
                raise OutOfBudget
        self.trials += sum(len(trials) for _, trials in stored.values())
        return stored

    def _finished(self, name: str, arms: Mapping[str, Arm], rounds: int) -> _Stored:
        """Return each arm's cell and trials, or nothing if the experiment has rounds to go."""
        results = self._runner.store.results(name)
        cells = {results.cells[key].env: results.cells[key] for key in results.counted}
        if cells.keys() != arms.keys():
            return {}
        stored = {arm: (cells[env], results.counted[cells[env].id]) for env, arm in arms.items()}
        counts = [len(trials) for _, trials in stored.values()]
        is_given_up = any(
            len(trials) >= GIVE_UP_AFTER and all(trial["status"] != "ok" for trial in trials)
            for _, trials in stored.values()
        )
        return stored if min(counts) >= rounds or is_given_up else {}

    def _named(self, purpose: str) -> str:
        """Put the differences' names in place of their keys."""
        for key in sorted(self.differences, key=len, reverse=True):
            purpose = purpose.replace(key, self.differences[key].what)
        return purpose
