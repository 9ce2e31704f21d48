"""A claim, and its test on the evidence."""

import math
from dataclasses import dataclass

from chpce_lab.analysis.claims import rules
from chpce_lab.analysis.claims.effects import Effect, Scale
from chpce_lab.analysis.claims.evidence import Evidence, Observations
from chpce_lab.analysis.claims.published import papers
from chpce_lab.analysis.claims.rules import (
    CONTRADICTED,
    HOLDS,
    NO_DATA,
    UNDECIDED,
    Observation,
    Rule,
)
from chpce_lab.analysis.table.wording import listed, number, percent

_POSITIONS = {
    HOLDS: "The claim allows {}, and the whole interval lies within that.",
    CONTRADICTED: "The claim allows {}, and the whole interval lies outside that.",
    UNDECIDED: "The claim allows {}, and the interval lies partly outside that.",
}
_NO_INTERVAL = "The claim allows {}, but there is no interval after so few runs."
_SIDES = {
    HOLDS: ("agrees", "agree"),
    CONTRADICTED: ("disagrees", "disagree"),
    UNDECIDED: ("is open", "are open"),
}


@dataclass(frozen=True)
class Claim:
    """What a paper says of an effect. The id starts with the paper's letter."""

    id: str
    text: str
    """`{size}` stands for the published number, and `{0}` for the first of several."""
    effect: Effect
    rule: Rule
    numbers: tuple[str, ...] = ()
    """Keys in the paper's file in data/published."""
    source: str = ""
    """Where the paper says it, if it gives no number."""
    factor: float = 1.5
    """How far a size may be off, either way, and still be about the same."""
    from_values: bool = False
    """The two numbers are the reference's rate and the subject's, and the claim is their gap."""

    def test(self, evidence: Evidence) -> dict[str, object]:
        """Judge the claim, and return its row of `check_claims`."""
        paper = self.id[0]
        numbers = [papers()[paper].numbers[key] for key in self.numbers]
        stated = [each.value for each in numbers]
        row = {
            "id": self.id,
            "paper": paper,
            "claim": self.text.format(*numbers, size=" or ".join(map(str, numbers))),
            "published": " and ".join(map(str, numbers)),
            "source": "; ".join(dict.fromkeys(each.source for each in numbers)) or self.source,
        }
        found = self.effect.find(evidence)
        if not found.usable:
            why = f"It needs {self.effect.needs}.{_set_aside(found)}{_unrecorded(evidence)}"
            return {**row, "measured": "", "outcome": NO_DATA, "why": why, "results": 0}
        return {
            **row,
            **self._judge(found, [1 - stated[1] / stated[0]] if self.from_values else stated),
        }

    def _judge(self, found: Observations, stated: list[float]) -> dict[str, object]:
        observations = [rules.largest(found.usable)] if self.rule == "up to" else found.usable
        bands = [rules.band(self.rule, stated, each.margin, self.factor) for each in observations]
        outcomes = list(map(rules.outcome_of, observations, bands))
        outcome = rules.overall(self.rule, outcomes)
        # Show the median of the observations that have the overall outcome.
        deciding = [at for at, own in enumerate(outcomes) if own == outcome] or range(len(outcomes))
        at = sorted(deciding, key=lambda at: observations[at].estimate)[len(deciding) // 2]
        shown, scale = observations[at], self.effect.scale
        position = _NO_INTERVAL if math.isnan(shown.low) else _POSITIONS[outcomes[at]]
        size = _estimate(shown, scale, "95% interval ")
        if self.effect.predicate.endswith((" by", "gains")):
            size = size.removeprefix("+")
        why = f"{shown.where} {self.effect.predicate} {size}. "
        why += f"{position.format(_range(*bands[at], scale))}"
        if len(observations) > 1:
            why += f" {_tally(outcomes)}"
        elif len(found.usable) > 1:
            why += f" This is the largest of {len(found.usable)} results."
        return {
            "measured": _measured(shown, scale),
            "outcome": outcome,
            "why": why + _set_aside(found),
            "results": len(found.usable),
            "estimate": shown.estimate,
            "low": shown.low,
            "high": shown.high,
        }


def _amount(value: float, scale: Scale) -> str:
    if math.isinf(value):
        return "no bound"
    if scale in ("times", "MB"):
        return f"{number(value)} {scale}"
    return f"{value:.1%}" if scale == "share" else percent(value)


def _range(low: float, high: float, scale: Scale) -> str:
    if (low, high) == (0, math.inf):
        return "any change in that direction"
    if math.isinf(low) or math.isinf(high):
        return f"up to {_amount(high, scale)}" if low < 0 else f"{_amount(low, scale)} or more"
    return f"{_amount(low, scale)} to {_amount(high, scale)}"


def _estimate(observation: Observation, scale: Scale, interval: str = "") -> str:
    estimate, low, high = (
        _amount(value, scale) for value in (observation.estimate, observation.low, observation.high)
    )
    return estimate if math.isnan(observation.low) else f"{estimate} ({interval}{low} to {high})"


def _measured(observation: Observation, scale: Scale) -> str:
    text = _estimate(observation, scale)
    return f"{text}, from {observation.values}" if observation.values else text


def _tally(outcomes: list[str]) -> str:
    counts = {words: outcomes.count(own) for own, words in _SIDES.items() if own in outcomes}
    if len(counts) == 1:
        every = "Both" if len(outcomes) == 2 else f"All {len(outcomes)}"
        return f"{every} results {next(iter(counts))[1]}."
    parts = (f"{count} {words[count > 1]}" for words, count in counts.items())
    return f"Of {len(outcomes)} results, {listed(parts)}."


def _set_aside(found: Observations) -> str:
    defects = " and ".join(sorted(found.set_aside))
    return f" {defects.capitalize()} results are no evidence, and were left out." if defects else ""


def _unrecorded(evidence: Evidence) -> str:
    cells = evidence.cells.values()
    unknown = cells and not any(cell.runtime for cell in cells)
    return " No result records its runtime." if unknown else ""
