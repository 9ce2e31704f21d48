"""The rules by which intervals support or contradict a claim. docs/papers.md states them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

HOLDS, CONTRADICTED, UNDECIDED, NO_DATA = OUTCOMES = "holds", "contradicted", "undecided", "no data"

Rule = Literal["about", "up to", "at most", "at least", "matches", "free", "costs", "positive"]
# One contradicting result refutes these rules. The others state a typical size, which may vary.
_FOR_EVERY_RESULT = ("at most", "at least", "matches", "free", "costs", "positive")


@dataclass(frozen=True)
class Observation:
    """One measured effect with its 95% interval, whose ends are NaN after too few runs."""

    where: str
    estimate: float
    low: float
    high: float
    margin: float
    values: str = ""
    """The two measurements behind it."""


def band(rule: Rule, stated: Sequence[float], margin: float, factor: float) -> tuple[float, float]:
    """Return the range in which an effect agrees with the claim.

    >>> band("about", [0.3], 0.03, 2), band("free", [], 0.03, 2)
    ((0.15, 0.6), (-inf, 0.03))
    """
    if rule in ("about", "up to"):
        return min(stated) / factor, max(stated) * factor
    if rule == "at most":
        return -math.inf, max(stated)
    if rule == "at least":
        return min(stated), math.inf
    return {
        "matches": (-margin, margin),
        "free": (-math.inf, margin),
        "costs": (margin, math.inf),
        "positive": (0, math.inf),
    }[rule]


def outcome_of(observation: Observation, allowed: tuple[float, float]) -> str:
    """Tell whether the interval lies wholly inside the range, wholly outside it, or neither."""
    if observation.low >= allowed[0] and observation.high <= allowed[1]:
        return HOLDS
    outside = observation.high < allowed[0] or observation.low > allowed[1]
    return CONTRADICTED if outside else UNDECIDED


def overall(rule: Rule, outcomes: Sequence[str]) -> str:
    """Return the outcome of a claim from those of its observations."""
    if len(set(outcomes)) == 1:
        return outcomes[0]
    return CONTRADICTED if rule in _FOR_EVERY_RESULT and CONTRADICTED in outcomes else UNDECIDED


def largest(observations: Sequence[Observation]) -> Observation:
    """Return the largest effect. Its interval allows for another being the true largest."""
    top = max(observations, key=lambda observation: observation.estimate)
    if math.isnan(top.low):
        return top
    low = max(observation.low for observation in observations if not math.isnan(observation.low))
    high = max(
        math.inf if math.isnan(observation.high) else observation.high
        for observation in observations
    )
    return replace(top, low=low, high=high)
