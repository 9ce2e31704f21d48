"""The whole search: explore, confirm on fresh rounds, and explore again if some gap is left."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from chpce_lab.diagnosis.search.arms import (
    ArmFailed,
    Direction,
    Ending,
    Oracle,
    OutOfBudget,
    Rounds,
    Suspect,
)
from chpce_lab.diagnosis.search.attribution import (
    CLEARED_BELOW,
    NO_PARTNER_BELOW,
    STARTUP,
    Attribution,
    Design,
)
from chpce_lab.diagnosis.search.candidates import Candidates, Exploration
from chpce_lab.diagnosis.search.estimates import UNKNOWN, WHOLE, Estimate
from chpce_lab.diagnosis.search.gap import FEWEST_ROUNDS, Gap, time_startup
from chpce_lab.diagnosis.search.halving import failing_change
from chpce_lab.diagnosis.search.screening import Screening

Status = Literal["proved", "suspected", "cleared"]

# The chance of blaming a harmless difference is divided among the confirmations, within one among
# its new candidates, and for each among the looks. So it is at most 5% in all.
_CONFIRMATIONS = (0.032, 0.012, 0.006)
_LOOKS = (0.52, 0.28, 0.1, 0.06, 0.04)
_GROWTH = 1.6
_LOOKS_TO_CLEAR, _WIDEST_SHARE = 3, 0.8
LEAST_SHARE = 0.05
"""A smaller share of the gap is no cause."""
_FIRST_SHARE_SOUGHT, _LEAST_SHARE_SOUGHT = 0.45, 0.15
_FAR_BEYOND_THE_GAP = 1.5

log = logging.getLogger(__name__)


@dataclass
class Findings:
    """What a search has shown so far."""

    state: Candidates
    attribution: Attribution = field(default_factory=Attribution)
    proved: dict[str, Direction] = field(default_factory=dict)
    startup: Estimate | None = None
    """A first estimate of start-up's share. None if the metric does not include it."""
    startup_seconds: tuple[float, float] = (math.nan, math.nan)
    """How long the fast and the slow side take to run nothing."""
    ending: Ending = "finished"
    unlike: set[str] = field(default_factory=set)
    """The differences that act otherwise on the fast side than on the slow one."""

    def status(self, key: str) -> Status:
        """Return what is known of a difference, or of STARTUP."""
        if key in self.proved:
            return "proved"
        if key == STARTUP and key not in self.attribution.shares:
            return "cleared" if self.startup and self.startup.high < CLEARED_BELOW else "suspected"
        is_failing = any(key == failing for failing, _ in self.state.failing)
        return "cleared" if self.attribution.clears(key) and not is_failing else "suspected"


def all_startup() -> Findings:
    """Return the findings for a benchmark that measures nothing but start-up and tear-down."""
    shares = Attribution(shares={STARTUP: WHOLE}, unexplained=Estimate(0.0, 0.0, 0.0))
    return Findings(Candidates(()), shares, {STARTUP: "undo"}, WHOLE)


def search(
    oracle: Oracle, gap: Gap, suspects: Sequence[Suspect], margin: float, with_startup: bool
) -> Findings:
    """Find the causes of a gap among the suspects, which come likeliest first.

    The result depends only on what the oracle returns, so a search resumes by being repeated.
    `with_startup` says whether the costs include the time before and after the program.
    """
    searcher = _Search(oracle, gap, Findings(Candidates(suspects)), margin)
    try:
        searcher.run(with_startup)
    except OutOfBudget:
        searcher.findings.ending = "budget"
    except ArmFailed:
        searcher.findings.ending = "failure"
    return searcher.findings


class _Search:
    def __init__(self, oracle: Oracle, gap: Gap, findings: Findings, margin: float) -> None:
        self._oracle, self._gap, self._margin = oracle, gap, margin
        self.findings, self._state = findings, findings.state
        self._screening = Screening(oracle, gap)
        self._startup = 0.0
        self._error_rates = list(_CONFIRMATIONS)

    def run(self, with_startup: bool) -> None:
        if with_startup:
            self._time_startup()
        exploration = Exploration(self._state, self._screening, self._gap, self._startup)
        sought, confirmed = _FIRST_SHARE_SOUGHT, None
        while self._error_rates:
            try:
                exploration.run(sought)
                if confirmed == self._state.found.keys():
                    return
                self._confirm()
            except ArmFailed as failure:
                self._exclude_failing_change(failure)
                continue
            if self._error_rates and self._exclude_unlike_effects():
                confirmed = None
                continue
            if not (left := self._share_left()):
                return
            sought = min(max(left, _LEAST_SHARE_SOUGHT), _FIRST_SHARE_SOUGHT)
            self._screening.care += 1
            self._state.found = {k: d for k, d in self.findings.proved.items() if k != STARTUP}
            confirmed = set(self._state.found)

    def _time_startup(self) -> None:
        self.findings.startup = UNKNOWN
        cost, self.findings.startup_seconds = time_startup(self._oracle)
        fast, slow = self._gap.levels
        self.findings.startup = Estimate(*(each / (slow - fast) for each in cost))
        if self.findings.startup.value >= LEAST_SHARE and cost.value > self._margin * fast:
            self._startup = min(cost.value, slow - fast)

    def _exclude_failing_change(self, failure: ArmFailed) -> None:
        arm, state = failure.arm, self._state
        if arm.empty:
            self._startup = 0.0
            return
        if not arm.changed:
            raise failure
        ranking = [*state.found, *(s.key for s in state.suspects if s.key not in state.found)]
        key = failing_change(self._oracle, arm, ranking)
        log.info("The program fails with this change: %s %s.", arm.direction, key)
        if key in self.findings.proved:
            raise failure
        state.failing.add((key, arm.direction))
        if state.found.get(key) == arm.direction:
            del state.found[key]

    def _exclude_unlike_effects(self) -> bool:
        """Drop causes that cost the fast side far more than the gap, and whose undoing fails.

        The sides then differ in what the change acts on, so imposing it says nothing of the gap.
        """
        findings, state, found = self.findings, self._state, self.findings.attribution
        unlike = [
            key
            for key, direction in findings.proved.items()
            if direction == "impose"
            and found.shares[key].low > _FAR_BEYOND_THE_GAP
            and found.alone.get(key, UNKNOWN).high < NO_PARTNER_BELOW
        ]
        for key in unlike:
            findings.unlike.add(key)
            state.failing.add((key, "impose"))
            del state.found[key]
        if unlike:
            findings.proved, findings.attribution, state.closed = {}, Attribution(), False
        return bool(unlike)

    def _confirm(self) -> None:
        """Run fresh rounds until each candidate is proved or dropped, and the rest is cleared."""
        design, findings = Design(self._state, bool(self._startup)), self.findings
        if len(design.arms) == 2:
            return
        names = ", ".join(design.steps) or "that the differences are harmless"
        rounds = Rounds(self._oracle, design.arms, f"confirming {names}")
        rounds.fill(2)  # An arm that fails must not use up a confirmation.
        proved = dict(findings.proved)
        open_keys = [key for key in design.steps if key not in proved]
        error_rate = self._error_rates.pop(0) / max(len({*open_keys} - {STARTUP}), 1)
        # In n rounds, the smallest error rate of the test is 2**-n.
        count = max(math.ceil(-math.log2(error_rate * _LOOKS[0])), FEWEST_ROUNDS)
        for look, part in enumerate(_LOOKS, start=1):
            rounds.fill(count)
            shares = design.attribute(rounds, []).shares
            for key in list(open_keys):
                effect = design.log_effect(rounds, key, 2 * error_rate * part)
                matters = effect.value > math.log1p(self._margin)
                matters &= shares[key].value >= LEAST_SHARE
                if matters and effect.low > 0:
                    proved[key] = self._state.found.get(key, "undo")
                if key in proved or (
                    not matters and (look > 1 or shares[key].high < CLEARED_BELOW)
                ):
                    open_keys.remove(key)
            kept = [key for key in proved if key in design.steps]
            findings.attribution = design.attribute(rounds, kept)
            findings.proved = {key: proved[key] for key in kept}
            log.info("After %d fresh rounds, these are proved: %s.", count, kept)
            if not open_keys and (look >= _LOOKS_TO_CLEAR or not self._needs_more_rounds()):
                return
            count = math.ceil(count * _GROWTH)

    def _needs_more_rounds(self) -> bool:
        """Tell whether a share is too vague, or a harmless difference is not yet cleared."""
        found = self.findings.attribution
        shares = [found.shares[key] for key in self.findings.proved]
        if not all(each.high - each.low <= _WIDEST_SHARE for each in shares):
            return True
        return not self._share_left() and any(
            bounds and not found.clears(key) and all(b.value < CLEARED_BELOW / 2 for b in bounds)
            for key, bounds in found.bounds.items()
            if key not in self.findings.proved
        )

    def _share_left(self) -> float:
        """Return the share of the gap that the differences which are not proved surely move."""
        found, proved = self.findings.attribution, self.findings.proved
        bounds = [b for key, bounds in found.bounds.items() if key not in proved for b in bounds]
        if self._state.closed:
            bounds.append(found.unexplained)
        sure = [each.value for each in bounds if each.low > 0 and each.value > _LEAST_SHARE_SOUGHT]
        return max(sure, default=0.0)
