"""Which rounds a comparison still needs, and in what order their trials run."""

import logging
import math
import random
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chpce_lab.analysis.stats.multiplicity import confirmation_rates
from chpce_lab.analysis.stats.rules import MIN_ROUNDS, VERSION, StoppingRule, stored_rule
from chpce_lab.analysis.stats.stopping import Assessment, assess
from chpce_lab.store.records import Cell, Context, TrialKind, unpacked
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.study.loader import Study
from chpce_runners.jobs import Design

# A treatment is given up after this many failures, if it has not succeeded once.
GIVE_UP_AFTER = 3
# With no interim analysis to tell, a row is taken as decided at this multiple of the rounds that
# give it an even chance.
_PATIENCE = 3

_Headlines = dict[str, float]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Round:
    """One trial of each of some treatments, whose names are in `order`."""

    kind: TrialKind
    order: tuple[str, ...]
    design: Design = "rounds"


@dataclass(frozen=True)
class _Success:
    headlines: dict[str, tuple[float, float]]
    """Each headline row's value and step."""
    has_other_rows: bool
    instance: str


class RoundPlan:
    """Tracks one comparison's results, and plans its next block of rounds from them.

    Treatments are known by their names. Each needs rounds in which both it and the baseline
    succeeded. A run tries each missing round once, so that a failing benchmark ends. Running the
    study again retries the failed rounds.
    """

    def __init__(
        self, study: Study, cells: Mapping[str, Cell], earlier: BenchmarkResults | None
    ) -> None:
        self._config, self._cells = study.config, cells
        # In a sweep, the keys are its values, and the first is the baseline.
        self._baseline = study.baseline if study.baseline in cells else next(iter(cells))
        self._repeats, self._is_fresh = study.config.repeats, bool(study.fresh)
        self._successes: dict[str, dict[str, _Success]] = {name: {} for name in cells}
        self._failures: Counter[str] = Counter()
        self._seen_rounds: set[str] = set()
        self._warm = False
        self._succeeded: set[str] = set()
        self.settled: set[str] = set()
        self._assessments: dict[str, Assessment] = {}
        self._last_contexts: dict[str, Context] = {}
        for name, cell in cells.items():
            for trial in earlier.counted.get(cell.id, ()) if earlier else ():
                self._add_trial(name, trial)
                assert earlier
                self._last_contexts[name] = earlier.contexts[trial["context"]]
        self.rules = {name: self._rule(name, was_cut=False) for name in cells}
        # The baseline needs no rounds of its own, unless it is the only treatment.
        self._compared = [name for name in cells if name != self._baseline] or [self._baseline]
        self._tries_left = {
            name: self._repeats.max - self.paired_rounds(name) for name in self._compared
        }

    def resume(self, was_cut: Collection[str], compared_cells: int) -> None:
        """Take up the stored rounds. A budget ended the last run of the treatments in `was_cut`."""
        self.rules |= {name: self._rule(name, was_cut=True) for name in was_cut}
        self.run_interim_analysis(compared_cells)

    def paired_rounds(self, name: str) -> int:
        """Return in how many rounds a treatment and the baseline both succeeded."""
        return len(self._successes[name].keys() & self._successes[self._baseline].keys())

    @property
    def active(self) -> list[str]:
        """The treatments that need more rounds."""
        if self.given_up(self._baseline):
            return []
        return [
            name
            for name in self._compared
            if self._tries_left[name] > 0 and name not in self.settled and not self.given_up(name)
        ]

    def given_up(self, name: str) -> bool:
        """Tell whether a treatment has failed too often, without a success in this run."""
        return self._failures[name] >= GIVE_UP_AFTER and name not in self._succeeded

    def most_trials(self) -> int:
        """Return how many trials are still to run if nothing stops early."""
        tries = [self._tries_left[name] for name in self.active]
        if not tries:
            return 0
        if self.active != [self._baseline]:
            tries.append(max(tries))  # The baseline runs in every round.
        warmups = 0 if self._warm else self._config.warmup * len(tries)
        return warmups + sum(tries)

    def rounds_to_verdict(self, name: str) -> float | None:
        """Estimate the further rounds that would decide one of a treatment's undecided rows.

        It is None before the first analysis, and infinite if the plan has no room for them. Only
        analyses that were paid for are used, so steering a run by it adds none.
        """
        if name not in self._assessments:
            return None
        have, needed = self.paired_rounds(name), self._assessments[name].rounds_needed
        if needed > self._repeats.max or (have >= _PATIENCE * needed and not self._stops_early):
            return math.inf
        return max(needed - have, 1)

    def next_block(self, most_rounds: int, only: Collection[str] | None = None) -> list[Round]:
        """Return the rounds up to the next interim analysis. The first block has warm-ups."""
        needs = {}
        for name in (name for name in self.active if only is None or name in only):
            have = self.paired_rounds(name)
            goal = min(
                (n for n in self.rules[name].analyses if n > have), default=self._repeats.max
            )
            needs[name] = min(goal - have, self._tries_left[name], most_rounds)
        block = []
        for number in range(self._config.warmup if needs and not self._warm else 0):
            block.append(self._round("warm-up", list(self.active), number))
        for number in range(max(needs.values(), default=0)):
            block.append(self._round("timed", [e for e in needs if needs[e] > number], number))
        return block

    def add_round(self, trials: Mapping[str, Mapping[str, Any]]) -> None:
        """Count a finished timed round, given as the trial record of each treatment."""
        self._warm = True
        for name, trial in trials.items():
            self._add_trial(name, trial)
            if trial["status"] == "ok":
                self._succeeded.add(name)
            else:
                self._failures[name] += 1
            if name in self._tries_left:
                self._tries_left[name] -= 1

    def run_interim_analysis(self, compared_cells: int) -> None:
        """Test the treatments that are due for it, and stop those whose verdict is decided.

        `compared_cells` counts the cells of the study that share its error rate.
        """
        for name in self.active:
            rounds = self.paired_rounds(name)
            if name == self._baseline or rounds not in self.rules[name].analyses[:-1]:
                continue
            found = self._assessments[name] = self._assess(name, compared_cells)
            state = "not decided"
            if found.differs and self._is_fresh:
                # Of a history's many rows and nights, some stop by chance, and look like steps.
                state = "differs, and goes on for the history"
            elif found.can_stop and rounds >= self._repeats.min:
                self.settled.add(name)
                state = "decided" if found.settled else "too few digits are printed to decide"
            log.info(
                "%s in %s after %d rounds: %s.", self._cells[name].benchmark, name, rounds, state
            )

    @property
    def _stops_early(self) -> bool:
        return self._repeats.min < self._repeats.max

    def _rule(self, name: str, was_cut: bool) -> StoppingRule:
        """Return a new rule, the stored one, or the stored one continued by this run's plan."""
        plan, last = (self._repeats.min, self._repeats.max), self._last_contexts.get(name)
        base, own = self._successes[self._baseline], self._successes[name]
        rounds = own.keys() & base.keys()
        replicates = min(len({side[key].instance or key for key in rounds}) for side in (base, own))
        if not last or not last.max_rounds or replicates < MIN_ROUNDS:
            return StoppingRule(*plan, VERSION)  # There has been no interval, so nothing is spent.
        rule = stored_rule(last.rule, last.min_rounds, last.max_rounds)
        if plan == (last.min_rounds, last.max_rounds) and not was_cut:
            return rule
        return rule.continued(len(rounds), *plan)

    def _add_trial(self, name: str, trial: Mapping[str, Any]) -> None:
        self._seen_rounds.add(trial["round"])
        if trial["status"] == "ok":
            is_analysed = self._stops_early or self._config.budget
            found = headlines_with_steps(self._cells[name], trial["values"]) if is_analysed else {}
            success = _Success(found, len(trial["values"]) > len(found), trial["instance"])
            self._successes[name][trial["round"]] = success

    def _round(self, kind: TrialKind, names: Sequence[str], number: int) -> Round:
        cell = self._cells[self._baseline]
        order = list(dict.fromkeys([self._baseline, *names]))
        # No hash of a binary or path goes in, so a seed gives the same order on every machine.
        swept = [cell.parameters.get(key) for key in cell.swept]
        where = (cell.benchmark, cell.threads, swept, kind, len(self._seen_rounds) + number)
        random.Random(repr((self._config.seed, where))).shuffle(order)
        return Round(kind, tuple(order))

    def _assess(self, name: str, compared_cells: int) -> Assessment:
        base, own = self._successes[self._baseline], self._successes[name]
        pairs = [(base[key], success) for key, success in own.items() if key in base]
        rows = sorted({row for pair in pairs for side in pair for row in side.headlines})
        if not rows:
            return Assessment()
        absent = np.nan, np.nan
        measured = [
            [[side.headlines.get(row, absent) for row in rows] for side in p] for p in pairs
        ]
        (baseline, values), steps = np.transpose(measured, (3, 1, 0, 2))
        metrics = {**self._cells[self._baseline].metrics, **self._cells[name].metrics}
        has_others = any(side.has_other_rows for pair in pairs for side in pair)
        return assess(
            baseline,
            values,
            lower_is_better=[metrics[row.partition("/")[0]]["better"] == "lower" for row in rows],
            margin=self._config.margin,
            rule=self.rules[name],
            instances=[(first.instance, second.instance) for first, second in pairs],
            confirmation_rate=confirmation_rates(compared_cells * len(rows), has_others)[0],
            steps=steps,
        )


def headlines(cell: Cell, values: Sequence[Sequence[Any]]) -> _Headlines:
    """Return a trial's headline values by `metric/keys`. No metric's name holds a slash."""
    return {row: value for row, (value, _) in headlines_with_steps(cell, values).items()}


def headlines_with_steps(
    cell: Cell, values: Sequence[Sequence[Any]]
) -> dict[str, tuple[float, float]]:
    """Return the same, each with the step of its last printed digit, or NaN."""
    found = {}
    for name, value, keys, step in map(unpacked, values):
        metric = cell.metrics[name]
        if metric["headline"] and all(keys.get(k) in at for k, at in metric["headline_at"].items()):
            found[f"{name}/{sorted(keys.items())}"] = value, math.nan if step is None else step
    return found
