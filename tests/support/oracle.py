"""A simulated machine for the search of `chpce why`. Nothing here is a measurement."""

import math
import random

import numpy as np

from chpce_lab.diagnosis.search.arms import FAST, SLOW, OutOfBudget, Suspect
from chpce_lab.diagnosis.search.findings import search
from chpce_lab.diagnosis.search.gap import establish_gap

BOTH = ("undo", "impose")
HIDDEN = "hidden"
"""What the slow side has, and no observation shows."""


class SimulatedOracle:
    """`cost` maps the set of differences that have their slow value to a time.

    The noise has a part that drifts, and now and then a trial takes half as long again.
    """

    def __init__(
        self, seed, cost, causes, harmless=30, noise=0.12, startup=0.0, fails=None, rank=None
    ):
        self._random = random.Random(seed)
        self._cost, self._noise, self._startup = cost, noise, startup
        self._fails = fails or (lambda arm: False)
        self.suspects = [Suspect(f"v{number}", BOTH) for number in range(harmless)]
        for key, directions in causes.items():
            place = self._random.randint(0, harmless) if rank is None else rank
            self.suspects.insert(place, Suspect(key, directions))
        self._all = {HIDDEN, *(each.key for each in self.suspects)}
        self._drift, self.trials, self.most_trials = 0.0, 0, math.inf

    def measure(self, arms, rounds, purpose):
        allowed = {(each.key, way) for each in self.suspects for way in each.directions}
        assert all((key, arm.direction) in allowed for arm in arms for key in arm.changed)
        self.trials += rounds * sum(not arm.empty for arm in arms)
        if self.trials > self.most_trials:
            raise OutOfBudget
        costs = {arm: np.empty(rounds) for arm in arms}
        for number in range(rounds):
            for arm in self._random.sample(list(arms), len(arms)):
                costs[arm][number] = math.nan if self._fails(arm) else self._trial(arm)
        return costs

    def _trial(self, arm):
        is_slow, gauss = arm.direction == "undo", self._random.gauss
        has = self._all - arm.changed if is_slow else arm.changed
        seconds = (0.005 if arm.empty else self._cost(has)) + self._startup * is_slow
        self._drift = 0.9 * self._drift + gauss(0, 0.25 * self._noise)
        stall = 1.5 if self._random.random() < 0.02 else 1
        return seconds * stall * math.exp(self._drift + gauss(0, 0.8 * self._noise))

    def diagnose(self):
        """Return the findings, or None where no gap is found."""
        study = self.measure([FAST, SLOW], 6, "")
        gap = establish_gap(self, study[FAST], study[SLOW], 0.03)
        return search(self, gap, self.suspects, 0.03, True) if gap.exists else None
