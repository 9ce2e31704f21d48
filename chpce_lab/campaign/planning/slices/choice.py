"""Following one comparison's trials, to tell whether its rounds may still be sliced.

Only rounds that never count can cause a fallback, together with the sliced ones that it sets
aside. So the ordinary rounds after it are fresh data, and their interval is not biased by it.
"""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from chpce_lab.campaign.planning.comparisons import Comparison, NextRound, ResultsLookup
from chpce_lab.campaign.planning.rounds import Round, RoundPlan, headlines
from chpce_lab.campaign.planning.run_plan import RunPlan
from chpce_lab.campaign.planning.slices import obstacles
from chpce_lab.campaign.planning.slices.agreement import (
    Check,
    Pair,
    ratio_disagreement,
    time_disagreement,
)
from chpce_lab.store.records import Trial
from chpce_lab.store.results import BenchmarkResults

_Trials = Mapping[str, Mapping[str, Any]]

# A disagreement must last for this many checks.
_CHECKS_TO_CONFIRM = 4
# A first interval takes six rounds, a probe and a check.
_FEWEST_ROUNDS = 8
# A cold cache or a busy disk can make a program wait this much once.
_PASSING_WAIT = 0.25
_HAS_ORDINARY_ROUNDS = "the store already has ordinary rounds of it"

log = logging.getLogger(__name__)


def choose_designs(run_plan: RunPlan, earlier: ResultsLookup) -> None:
    """Give each comparison of a sliced study its `choice`. A plan keeps only rounds that stay."""
    for comparison in run_plan.comparisons:
        results = earlier(comparison.workload.name)
        if comparison.study.config.interleave == "slices":
            comparison.choice = DesignChoice(comparison, results)
            if comparison.choice.fallback == _HAS_ORDINARY_ROUNDS:
                run_plan.notes.append(
                    f"{comparison.label} goes on in ordinary rounds, which the store already has. "
                    "For slices, use a new store."
                )
        elif _has_sliced_rounds(comparison, results):
            _start_again(comparison)
            run_plan.notes.append(
                f"{comparison.label} has sliced rounds in the store, and ordinary ones will "
                "replace them. To keep them, set `interleave: slices` or use a new store."
            )


class DesignChoice:
    """Says which round comes next. It is rebuilt from the store by going through its trials."""

    def __init__(self, comparison: Comparison, earlier: BenchmarkResults | None) -> None:
        self._comparison, self._config = comparison, comparison.study.config
        self._is_stopped = comparison.benchmark.turns == "stop and continue"
        self._partial: dict[str, dict[str, Mapping[str, Any]]] = defaultdict(dict)
        self._probes: dict[str, obstacles.Evidence] = {}
        self._probe_doubt = ""
        self._stops: dict[str, Counter[str]] = defaultdict(Counter)
        self._sliced: dict[str, dict[str, list[Pair]]] = {name: {} for name in comparison.cells}
        self._checks: dict[str, dict[str, list[Check]]] = {name: {} for name in comparison.cells}
        self._doubted: set[str] = set()
        self._just_checked = False
        self.fallback = ""
        """Why its rounds are ordinary ones. Once set, it stays."""
        self._resume(earlier)

    def next_round(self, planned: Sequence[Round]) -> NextRound:
        """Return what runs next, given the rounds that are left of a block."""
        if self.fallback or planned[0].kind != "timed":
            return "ordinary"
        names = planned[0].order
        if self._probe_doubt or not self._probes.keys() >= set(names):
            return "probe"
        for name in names:
            # Doubts are settled before the block's last round, which may be the comparison's.
            ends = len(planned) == 1 or name not in planned[1].order
            if name in self._doubted and (ends or not self._just_checked):
                return "check"
            for row, sliced in self._sliced[name].items():
                is_due = len(self._checks[name].get(row, ())) < _checks_due(len(sliced))
                if is_due and not self._just_checked:
                    return "check"
        return "sliced"

    def describe(self) -> str:
        """Say what is planned, as far as it is known before the next trial."""
        if self.fallback:
            return f"in ordinary rounds: {self.fallback}"
        return "in slices, if a probe round and a few check rounds besides these agree"

    def judged(self, name: str, trial: Trial, refusal: str = "") -> Trial:
        """Take in a trial before it is stored, and return it with the reason of any fallback."""
        if not self.fallback and (reason := self._add(name, vars(trial), refusal)):
            log.info("%s falls back to ordinary rounds: %s.", self._comparison.label, reason)
            self.fallback = reason
            if any(self._sliced.values()):
                _start_again(self._comparison)
        return replace(trial, fallback=self.fallback)

    def _resume(self, earlier: BenchmarkResults | None) -> None:
        names = {cell.id: name for name, cell in self._comparison.cells.items()}
        stored = [t for t in earlier.trials if t["cell"] in names] if earlier else []
        unsliced = earlier.unsliced if earlier else {}
        reasons = (unsliced[cell] or _HAS_ORDINARY_ROUNDS for cell in names if cell in unsliced)
        self.fallback = obstacles.known_in_advance(self._comparison) or next(reasons, "")
        for trial in stored:
            if not (self.fallback or trial["status"] == "superseded"):
                self._partial[trial["round"]][names[trial["cell"]]] = trial
        whole, self._partial = self._partial, defaultdict(dict)
        for trials in whole.values():
            if not self.fallback and all(trial["status"] == "ok" for trial in trials.values()):
                self.fallback = self._add_round(trials)
        if self.fallback:
            log.info("%s has ordinary rounds: %s.", self._comparison.label, self.fallback)
            if _has_sliced_rounds(self._comparison, earlier):
                _start_again(self._comparison)

    def _add(self, name: str, trial: Mapping[str, Any], refusal: str) -> str:
        if refusal:
            return f"in {name}, {refusal}"
        if trial["status"] != "ok":
            # Ordinary rounds then show whether the program or the slicing is at fault.
            kind = "sliced" if trial["kind"] == "timed" else trial["kind"]
            return f"{name} failed in a {kind} round ({trial['reason'][:200]})"
        trials = self._partial[trial["round"]]
        trials[name] = trial
        is_whole = len(trials) == trial["round_size"]
        return self._add_round(self._partial.pop(trial["round"])) if is_whole else ""

    def _add_round(self, trials: _Trials) -> str:
        """Take in a whole round without failures, and return the reason for a fallback."""
        kind = next(iter(trials.values()))["kind"]
        self._just_checked = kind == "check"
        if kind == "warm-up" and not self._probes:
            return self._judge_warm_up({name: trial["seconds"] for name, trial in trials.items()})
        if kind == "probe":
            return self._judge_probe(trials)
        if kind == "check":
            return self._judge_check(trials)
        return self._judge_sliced(trials) if kind == "timed" else ""

    def _judge_sliced(self, trials: _Trials) -> str:
        for name, row, pair in self._pairs(trials):
            self._sliced[name].setdefault(row, []).append(pair)
        for name, trial in trials.items() if self._is_stopped else ():
            self._stops[name].update(trial["evidence"])
            if reason := obstacles.reads_the_clock(name, self._stops[name], self._config.margin):
                return reason
        return ""

    def _judge_warm_up(self, seconds: Mapping[str, float]) -> str:
        rounds = self._config.warmup + _FEWEST_ROUNDS
        if rounds * sum(seconds.values()) > (self._config.budget or math.inf):
            return "the time budget is too short for the rounds that check slices"
        return obstacles.too_short(seconds) if self._is_stopped else ""

    def _judge_probe(self, trials: _Trials) -> str:
        self._probes |= {name: trial["evidence"] for name, trial in trials.items()}
        if (reason := obstacles.in_resources(self._probes)) or not self._is_stopped:
            return reason
        if reason := obstacles.too_short({n: own["seconds"] for n, own in self._probes.items()}):
            return reason
        reason = obstacles.in_behaviour(self._probes, self._config.margin)
        if self._probe_doubt or any(p["waiting"] > _PASSING_WAIT for p in self._probes.values()):
            self._probe_doubt = ""
            return reason
        self._probe_doubt = reason
        return ""

    def _judge_check(self, trials: _Trials) -> str:
        self._doubted.clear()
        for name, row, pair in self._pairs(trials):
            if sliced := self._sliced[name].get(row):
                checks = self._checks[name].setdefault(row, [])
                checks.append(Check(pair, sliced[-1]))
                if reason := self._disagreement(name, sliced, checks):
                    if len(checks) >= _CHECKS_TO_CONFIRM:
                        return reason
                    self._doubted.add(name)
        return ""

    def _disagreement(self, name: str, sliced: Sequence[Pair], checks: Sequence[Check]) -> str:
        if found := ratio_disagreement(sliced, checks, self._config.margin):
            return f"{name} had {found}"
        # A program that takes turns on command sums up its passes differently in the two designs.
        for side, owner in enumerate((self._comparison.baseline, name) if self._is_stopped else ()):
            if found := time_disagreement(sliced, checks, side):
                return f"{owner} took {found}"
        return ""

    def _pairs(self, trials: _Trials) -> Iterator[tuple[str, str, Pair]]:
        """Yield each side's name, with each of its headline rows and that row's pair."""
        cells, baseline = self._comparison.cells, self._comparison.baseline
        values = {name: headlines(cells[name], trial["values"]) for name, trial in trials.items()}
        base = values.pop(baseline, {})
        for name, own in values.items():
            for row, value in own.items():
                if min(value, base.get(row, 0)) > 0:
                    yield name, row, (math.log(base[row]), math.log(value))


def _checks_due(sliced_rounds: int) -> int:
    """Return how many checks should have run by now: after 2, 8, 18, 32, ... sliced rounds."""
    return math.isqrt(sliced_rounds // 2)


def _has_sliced_rounds(comparison: Comparison, results: BenchmarkResults | None) -> bool:
    counted = results.counted if results else {}
    cells = comparison.cells.values()
    return any(t.get("design") == "slices" for cell in cells for t in counted.get(cell.id, ()))


def _start_again(comparison: Comparison) -> None:
    """Plan without the sliced rounds, which the first ordinary one sets aside."""
    comparison.plan = RoundPlan(comparison.study, comparison.cells, None)
