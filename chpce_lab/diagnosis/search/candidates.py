"""Choosing the differences that are worth confirming."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from chpce_lab.diagnosis.search.arms import FAST, SLOW, Arm, Direction, Suspect
from chpce_lab.diagnosis.search.gap import Gap
from chpce_lab.diagnosis.search.halving import Halving
from chpce_lab.diagnosis.search.screening import Screening

MOST_CANDIDATES = 6
# A cause that acts only with another one moves about as much as that one does.
_PARTNER_SHARE = 0.7
_MOSTLY_STARTUP = 0.75


@dataclass
class Candidates:
    """The state of a search."""

    suspects: Sequence[Suspect]
    found: dict[str, Direction] = field(default_factory=dict)
    """Each candidate, with the direction in which it showed an effect."""
    failing: set[tuple[str, Direction]] = field(default_factory=set)
    """The changes that make the program fail."""
    searched: list[Direction] = field(default_factory=list)
    closed: bool = False
    """The candidates and start-up seem to account for the whole gap."""

    def changeable(self, direction: Direction, broad: bool = False) -> list[str]:
        """Return the differences that can be changed in a direction, the likeliest first."""
        keys = [s.key for s in self.suspects if direction in s.directions and s.broad == broad]
        return [key for key in keys if (key, direction) not in self.failing]

    def found_by(self, direction: Direction) -> list[str]:
        """Return the candidates that showed their effect in a direction."""
        return [key for key, own in self.found.items() if own == direction]

    def arm(self, direction: Direction) -> Arm:
        """Return the arm with every candidate changed that can be, except broad ones."""
        return Arm(direction).plus(key for key in self.changeable(direction) if key in self.found)

    def rest(self, direction: Direction) -> list[str]:
        """Return the other differences that can be changed in a direction."""
        return [key for key in self.changeable(direction) if key not in self.found]


class Exploration:
    """Adds candidates until they close the gap, or no further difference has an effect."""

    def __init__(self, state: Candidates, screening: Screening, gap: Gap, startup: float) -> None:
        self._state, self._screening, self._startup = state, screening, startup
        self._halving = Halving(screening, [each.key for each in state.suspects])
        self._fast, self._slow = gap.levels
        whole = self._slow - self._fast
        self._is_mostly_startup = startup > _MOSTLY_STARTUP * whole
        # A difference may be what makes the start slow, so that gap is searched too.
        self._gap = whole if self._is_mostly_startup else whole - startup

    def run(self, share: float) -> None:
        """Look for causes of about this share of the gap. Raises ArmFailed and OutOfBudget."""
        state = self._state
        likeliest = next(
            (each for each in state.suspects if each.directions and not each.broad), None
        )
        # Undoing comes first, since it also measures the remedy.
        first: Direction = "undo"
        second: Direction = "impose"
        if likeliest and "undo" not in likeliest.directions and not self._is_mostly_startup:
            first, second = second, first
        self._search(first, share)
        if state.closed:
            self._find_partners_of_others(second, first)
        else:
            self._search(second, share)
        self._try_broad_changes(share)

    def _try_broad_changes(self, share: float) -> None:
        state = self._state
        for suspect in state.suspects:
            usable = [way for way in suspect.directions if (suspect.key, way) not in state.failing]
            if suspect.broad and usable and not state.closed and suspect.key not in state.found:
                base = state.arm(usable[0]).plus(state.found_by(usable[0]))
                if self._add(base, [suspect.key], share):
                    state.closed = self._is_closed(share)

    def _search(self, direction: Direction, share: float) -> None:
        state = self._state
        if direction not in state.searched:
            state.searched.append(direction)
        state.closed = bool(state.found) and self._is_closed(share)
        if not state.closed and not state.found_by(direction):
            # The likeliest is tried alone, which is the whole search if the ranking is right.
            self._add(state.arm(direction), state.rest(direction)[:1], max(share, _PARTNER_SHARE))
        while not (closed := self._is_closed(share)):
            if not self._add(state.arm(direction), state.rest(direction), share):
                break
        state.closed = closed or (self._is_mostly_startup and not state.found)
        # Where each of two is needed, or they multiply, changing one hides the other's effect.
        # A later exploration knows from the confirming rounds how much that other one moves.
        hidden = share if self._screening.care > 1 else _PARTNER_SHARE
        while state.found_by(direction) and self._add(
            Arm(direction), state.rest(direction), hidden
        ):
            pass

    def _find_partners_of_others(self, direction: Direction, searched: Direction) -> None:
        """Search the differences that only this direction can change, if the causes need one."""
        state, arm = self._state, self._state.arm(direction)
        group = [key for key in state.rest(direction) if key not in state.changeable(searched)]
        if not group or not state.found or len(arm.changed) < len(state.found):
            return
        base, purpose = Arm(direction), "checking the cause on the other side"
        if self._screening.effect(base, arm, self._size(base, _PARTNER_SHARE), purpose).sign > 0:
            return
        if self._add(arm, group, _PARTNER_SHARE) and direction not in state.searched:
            state.searched.append(direction)

    def _add(self, base: Arm, group: Sequence[str], share: float) -> bool:
        if not group or len(self._state.found) >= MOST_CANDIDATES:
            return False
        found = self._halving.find(base, group, self._size(base, share))
        self._state.found |= dict.fromkeys(found, base.direction)
        return bool(found)

    def _is_closed(self, share: float) -> bool:
        if not self._state.found:
            return False
        low, high = (
            FAST.plus(self._state.found_by("impose")),
            SLOW.plus(self._state.found_by("undo")),
        )
        size = self._step(self._screening.level(low) + self._startup + share * self._gap, share)
        purpose = "measuring what is left of the gap"
        return self._screening.excess(low, high, size, purpose, self._startup).sign <= 0

    def _size(self, base: Arm, share: float) -> float:
        """Return the log ratio by which a cause of this share would move an arm's cost."""
        level = self._screening.level(base)
        return self._step(level + share * self._gap if base.sign > 0 else level, share)

    def _step(self, upper: float, share: float) -> float:
        cost = share * self._gap
        upper = min(max(upper, self._fast + cost), self._slow)
        return math.log(upper / (upper - cost))
