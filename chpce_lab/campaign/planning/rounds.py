"""Which rounds a comparison still needs, and in what order their trials run."""

import logging
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chpce_lab.analysis.stats.stopping import interim_analyses, settled
from chpce_lab.store.records import Cell, TrialKind
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.study.loader import Study

# More failures in a row than this, with no success at all, are not bad luck.
GIVE_UP_AFTER = 3

_Headlines = dict[str, float]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Round:
    """One trial of each of some envs, in this order."""

    kind: TrialKind
    order: tuple[str, ...]


@dataclass(frozen=True)
class _Success:
    headlines: _Headlines
    instance: str


class RoundPlan:
    """Follows one comparison's results, and plans its next block of rounds from them.

    An env needs rounds in which it and the baseline both succeeded. One run tries each missing
    round once, so a failing benchmark ends, and running the study again fills the holes.
    """

    def __init__(
        self, study: Study, cells: Mapping[str, Cell], earlier: BenchmarkResults | None
    ) -> None:
        self._config, self._cells = study.config, cells
        # In a sweep, the keys are its values, and the first is the baseline.
        self._baseline = study.baseline if study.baseline in cells else next(iter(cells))
        self._looks = interim_analyses(study.config.repeats.min, study.config.repeats.max)
        self._successes: dict[str, dict[str, _Success]] = {env: {} for env in cells}
        self._failures: Counter[str] = Counter()
        self._seen_rounds: set[str] = set()
        self._warm = False
        self._worked: set[str] = set()
        self.settled: set[str] = set()
        for env, cell in cells.items():
            for trial in earlier.counted.get(cell.id, ()) if earlier else ():
                self._note(env, trial)
        # The baseline runs for the others' sake, unless it is alone.
        self._judged = [env for env in cells if env != self._baseline] or [self._baseline]
        self._tries_left = {env: self._looks[-1] - self.rounds(env) for env in self._judged}

    def rounds(self, env: str) -> int:
        """Return in how many rounds an env and the baseline both succeeded."""
        return len(self._successes[env].keys() & self._successes[self._baseline].keys())

    @property
    def active(self) -> list[str]:
        """The envs that need more rounds."""
        if self.given_up(self._baseline):
            return []
        return [
            env
            for env in self._judged
            if self._tries_left[env] > 0 and env not in self.settled and not self.given_up(env)
        ]

    def given_up(self, env: str) -> bool:
        return self._failures[env] >= GIVE_UP_AFTER and env not in self._worked

    def most_trials(self) -> int:
        """Return how many trials are still to run if nothing stops early."""
        tries = [self._tries_left[env] for env in self.active]
        if not tries:
            return 0
        beside = self.active != [self._baseline]
        warmups = 0 if self._warm else self._config.warmup * (len(tries) + beside)
        return warmups + sum(tries) + beside * max(tries)

    def next_block(self, most_rounds: int) -> list[Round]:
        """Return the rounds up to each env's next look, after warm-up rounds the first time."""
        needs = {}
        for env in self.active:
            have = self.rounds(env)
            goal = min(n for n in self._looks if n > have)
            needs[env] = min(goal - have, self._tries_left[env], most_rounds)
        block = []
        for number in range(self._config.warmup if needs and not self._warm else 0):
            block.append(self._round("warm-up", list(needs), number))
        for number in range(max(needs.values(), default=0)):
            block.append(self._round("timed", [e for e in needs if needs[e] > number], number))
        return block

    def add_round(self, trials: Mapping[str, Mapping[str, Any]]) -> None:
        """Take note of a whole timed round, given as each env's trial record."""
        self._warm = True
        for env, trial in trials.items():
            self._note(env, trial)
            if trial["status"] == "ok":
                self._worked.add(env)
            else:
                self._failures[env] += 1
            if env in self._tries_left:
                self._tries_left[env] -= 1

    def look(self, table_rows: int) -> None:
        """Settle the envs that stand at a look and are decided."""
        for env in self.active:
            at_a_look = env != self._baseline and self.rounds(env) in self._looks[:-1]
            if not at_a_look:
                continue
            if is_decided := self._is_decided(env, table_rows):
                self.settled.add(env)
            where = self._cells[env].benchmark, env, self.rounds(env)
            log.info(
                "%s in %s after %d rounds: %s.", *where, "decided" if is_decided else "not decided"
            )

    def _note(self, env: str, trial: Mapping[str, Any]) -> None:
        self._seen_rounds.add(trial["round"])
        if trial["status"] == "ok":
            watched = len(self._looks) > 1
            headlines = _headlines(self._cells[env], trial["values"]) if watched else {}
            self._successes[env][trial["round"]] = _Success(headlines, trial["instance"])

    def _round(self, kind: TrialKind, envs: Sequence[str], number: int) -> Round:
        cell = self._cells[self._baseline]
        order = list(dict.fromkeys([self._baseline, *envs]))
        # No hash of a binary or path goes in, so a seed gives the same order on every machine.
        swept = [cell.parameters.get(name) for name in cell.swept]
        where = (cell.benchmark, cell.threads, swept, kind, len(self._seen_rounds) + number)
        random.Random(repr((self._config.seed, where))).shuffle(order)
        return Round(kind, tuple(order))

    def _is_decided(self, env: str, table_rows: int) -> bool:
        base, own = self._successes[self._baseline], self._successes[env]
        pairs = [(base[key], success) for key, success in own.items() if key in base]
        rows = sorted({row for pair in pairs for side in pair for row in side.headlines})
        if not rows:
            return False
        baseline, values = (
            np.array([[pair[side].headlines.get(row, np.nan) for row in rows] for pair in pairs])
            for side in (0, 1)
        )
        metrics = {**self._cells[self._baseline].metrics, **self._cells[env].metrics}
        return settled(
            baseline,
            values,
            lower_is_better=[metrics[row.partition("/")[0]]["better"] == "lower" for row in rows],
            margin=self._config.margin,
            min_rounds=self._config.repeats.min,
            max_rounds=self._config.repeats.max,
            instances=[(first.instance, second.instance) for first, second in pairs],
            table_rows=table_rows,
        )


def _headlines(cell: Cell, values: Sequence[Sequence[Any]]) -> _Headlines:
    """Return a trial's headline values by `metric/keys`. No metric's name holds a slash."""
    found = {}
    for name, value, *rest in values:
        metric, keys = cell.metrics[name], rest[0] if rest else {}
        if metric["headline"] and all(keys.get(k) in at for k, at in metric["headline_at"].items()):
            found[f"{name}/{sorted(keys.items())}"] = value
    return found
