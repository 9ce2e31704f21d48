"""The arms that confirm some candidates, and the shares of the gap that their rounds show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.diagnosis.search.arms import EMPTY_FAST, EMPTY_SLOW, FAST, SLOW, Arm, Rounds
from chpce_lab.diagnosis.search.candidates import Candidates
from chpce_lab.diagnosis.search.estimates import UNKNOWN, WHOLE, Estimate, share, shift

STARTUP = "start-up"
"""The key of the time outside the program, which is a cause of its own."""

# To be cleared, a difference must surely move less than the first share of the gap in one
# experiment, and less than the second in all.
CLEARED_BELOW, NO_PARTNER_BELOW = 0.25, 0.5
_ONE_SIDED_5_PERCENT = 0.1

Step = tuple[Arm, Arm]
"""An arm, and the same with something more changed."""


@dataclass(frozen=True)
class Attribution:
    """What some confirming rounds show. Estimates are shares of the gap, except the last."""

    rounds: int = 0
    shares: Mapping[str, Estimate] = field(default_factory=dict)
    """Of each candidate: the mean of its effects when it is changed first, and last."""
    alone: Mapping[str, Estimate] = field(default_factory=dict)
    """What undoing a candidate, and nothing else, closes."""
    together: Estimate = UNKNOWN
    """What undoing all candidates closes, if there are several."""
    bounds: Mapping[str, Sequence[Estimate]] = field(default_factory=dict)
    """For each difference, the effects of the groups that it was changed in."""
    unexplained: Estimate = WHOLE
    log_ratio: Estimate = UNKNOWN
    """The gap itself in these rounds."""

    def clears(self, key: str) -> bool:
        """Tell whether the rounds show that a difference is of little matter."""
        highs = [each.high for each in self.bounds.get(key, ())]
        return any(h < CLEARED_BELOW for h in highs) and all(h < NO_PARTNER_BELOW for h in highs)


class Design:
    """The steps between arms that measure each candidate, and all other differences as a group."""

    def __init__(self, state: Candidates, with_startup: bool) -> None:
        self.steps: dict[str, list[Step]] = {}
        for key, direction in state.found.items():
            base, whole = Arm(direction), state.arm(direction)
            if key not in whole.changed:
                # A broad change gets only what is left after those that were found before it.
                earlier = state.found_by(direction)
                before = whole.plus(earlier[: earlier.index(key)])
                self.steps[key] = [(before, before.plus([key]))]
                continue
            others = replace(whole, changed=whole.changed - {key})
            self.steps[key] = list(dict.fromkeys([(base, base.plus([key])), (others, whole)]))
        self._undone = SLOW.plus(state.found_by("undo"))
        self._imposed = FAST.plus(state.found_by("impose"))
        if with_startup:
            # A candidate may be what slows the start, and that time is then its own.
            self.steps[STARTUP] = [(EMPTY_FAST, EMPTY_SLOW.plus(self._undone.changed))]
        undoable = [*state.changeable("undo"), *state.changeable("undo", broad=True)]
        self._remedies = [key for key in undoable if key in state.found]
        self._groups: dict[Step, list[str]] = {}
        for direction in state.searched:
            if rest := state.rest(direction):
                # In a closed gap, what is left of it bounds their effect beside the candidates.
                for base in [Arm(direction), *([] if state.closed else [state.arm(direction)])]:
                    self._groups[base, base.plus(rest)] = rest
        self._closed = state.closed
        self._others = [s.key for s in state.suspects if s.directions and s.key not in state.found]

    @property
    def arms(self) -> list[Arm]:
        """Every arm of a round."""
        steps = [*(step for steps in self.steps.values() for step in steps), *self._groups]
        arms = [FAST, SLOW, self._undone, self._imposed, SLOW.plus(self._remedies)]
        arms += [SLOW.plus([key]) for key in self._remedies]
        return list(dict.fromkeys([*arms, *(arm for step in steps for arm in step)]))

    def log_effect(self, rounds: Rounds, key: str, error_rate: float) -> Estimate:
        """Return a candidate's effect as a log ratio.

        Were it harmless, the arms of each step would be alike, so that the test is exact.
        """
        ratios = [a.sign * np.log(rounds[b] / rounds[a]) for a, b in self.steps[key]]
        return shift(np.mean(ratios, axis=0), error_rate)

    def attribute(self, rounds: Rounds, proved: Sequence[str]) -> Attribution:
        """Divide the gap among the candidates. What the `proved` ones leave is unexplained."""
        gaps = rounds[SLOW] - rounds[FAST]

        def moved(step: Step) -> Floats:
            return step[0].sign * (rounds[step[1]] - rounds[step[0]])

        def bound(effects: Floats) -> Estimate:
            return share(effects, gaps, _ONE_SIDED_5_PERCENT)

        effects = {key: np.mean([*map(moved, steps)], axis=0) for key, steps in self.steps.items()}
        for arm in (self._undone, self._imposed):
            if len(arm.changed) > 2:  # For up to two, the means are Shapley values and add up.
                whole = float(np.median(moved((Arm(arm.direction), arm))))
                _scale(effects, arm.changed, whole)
        if len({self.steps[key][0][0] for key in proved}) > 1:
            # Effects from different sides may be the same time, seen twice.
            total = share(np.sum([effects[key] for key in proved], axis=0), gaps).value
            effects |= {key: effects[key] / total for key in proved if total > 1}
        left = gaps - sum(effects[key] for key in proved)
        bounds = {key: [bound(moved(step)) for step in steps] for key, steps in self.steps.items()}
        remainder = [bound(gaps - sum(effects.values()))] if self._closed else []
        groups = [(set(keys), bound(moved(step))) for step, keys in self._groups.items()]
        for key in self._others:
            bounds[key] = [*remainder, *(found for keys, found in groups if key in keys)]
        closes = {key: moved((SLOW, SLOW.plus([key]))) for key in self._remedies}
        return Attribution(
            len(rounds),
            {key: share(each, gaps) for key, each in effects.items()},
            {key: share(each, gaps) for key, each in closes.items()},
            share(moved((SLOW, SLOW.plus(closes))), gaps) if len(closes) > 1 else UNKNOWN,
            bounds,
            share(left, gaps) if proved else WHOLE,
            shift(np.log(rounds[SLOW] / rounds[FAST])),
        )


def _scale(effects: dict[str, Floats], keys: frozenset[str], whole: float) -> None:
    """Make some effects add up to what changing all of them does."""
    total = float(np.median(sum(effects[key] for key in sorted(keys))))
    if total > 0 and whole > 0:
        effects |= {key: effects[key] * whole / total for key in keys}
