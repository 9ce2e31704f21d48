"""What the search asks to have measured, and of whom."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol

import numpy as np

from chpce_lab.analysis.stats.arrays import Floats

Direction = Literal["undo", "impose"]
"""A difference is undone on the slow side, or imposed on the fast side."""
Ending = Literal["finished", "budget", "failure"]
"""`failure` means that one of the two sides no longer runs."""


@dataclass(frozen=True)
class Suspect:
    """A difference, and the directions in which it can be changed."""

    key: str
    directions: tuple[Direction, ...]
    broad: bool = False
    """Its change undoes others too, so it is tried only on the gap that they leave."""


@dataclass(frozen=True)
class Arm:
    """One side of the gap, with some differences changed to what the other side has."""

    direction: Direction
    changed: frozenset[str] = frozenset()
    empty: bool = False
    """It runs a command that does nothing, and so measures start-up and tear-down."""

    def plus(self, keys: Iterable[str]) -> "Arm":
        """Return the arm with further differences changed."""
        return replace(self, changed=self.changed | set(keys))

    @property
    def sign(self) -> int:
        """Which way the cost moves when a cause is changed."""
        return -1 if self.direction == "undo" else 1


SLOW, FAST = Arm("undo"), Arm("impose")
EMPTY_SLOW, EMPTY_FAST = Arm("undo", empty=True), Arm("impose", empty=True)


class Oracle(Protocol):
    """Measures arms. A cost is a time, or the inverse of a rate."""

    def measure(self, arms: Sequence[Arm], rounds: int, purpose: str) -> Mapping[Arm, Floats]:
        """Return each arm's costs in fresh paired rounds, with NaN for a failed trial.

        `purpose` is for the user. Raises OutOfBudget.
        """


class OutOfBudget(Exception):
    """There is no time for more rounds."""


class ArmFailed(Exception):
    """The program does not run in an arm."""

    def __init__(self, arm: Arm) -> None:
        super().__init__(arm)
        self.arm = arm


class Rounds:
    """The costs of some arms, in the rounds in which all of them succeeded."""

    def __init__(self, oracle: Oracle, arms: Iterable[Arm], purpose: str) -> None:
        self._oracle, self._purpose = oracle, purpose
        self._costs: dict[Arm, Floats] = {arm: np.empty(0) for arm in arms}
        self._complete = np.empty(0, dtype=bool)

    def __len__(self) -> int:
        return int(self._complete.sum())

    def __getitem__(self, arm: Arm) -> Floats:
        return self._costs[arm][self._complete]

    def fill(self, rounds: int) -> None:
        """Measure until there are this many rounds. Raises ArmFailed and OutOfBudget."""
        while len(self) < rounds:
            new = self._oracle.measure(list(self._costs), rounds - len(self), self._purpose)
            self._costs = {arm: np.append(old, new[arm]) for arm, old in self._costs.items()}
            failed = np.isnan(list(self._costs.values()))
            self._complete = ~failed.any(axis=0)
            # A program that fails now and then is no reason to give up.
            if (~self._complete).sum() > 2 * len(self) + 1:
                raise ArmFailed(list(self._costs)[int(failed.sum(axis=1).argmax())])


def fails(oracle: Oracle, arm: Arm) -> bool:
    """Tell whether the program fails in an arm twice in a row."""
    try:
        Rounds(oracle, [arm], "looking for the change that makes it fail").fill(1)
    except ArmFailed:
        return True
    return False
