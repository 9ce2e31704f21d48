"""Each metric's unit, better direction and headline, from the rows of a table."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from chpce_lab.errors import LabError
from chpce_lab.model import Key, Metric
from chpce_lab.store.units import usual_unit

_TIME = re.compile(
    r"(?i)(?:[num\u00b5\u03bc]|nano|micro|milli)?(?:s|secs?|seconds?)|min|minutes?|h|hours?"
)
_RATE = re.compile(r"(?i).*/(?:s|sec|second|min|h|hour|day)|[kmgtp]?(?:flops|iops|bps)")
# pint evaluates a unit as an expression, so refuse those such as 9**9**9 that never finish.
_UNIT = re.compile(r"(?!.*(?:\*\*|\^).*(?:\*\*|\^))(?!.*(?:\*\*|\^)[ (+-]*\d\d).{0,40}")
_YES, _NO = ("true", "yes", "y", "1", "wahr", "vrai"), ("false", "no", "n", "0", "falsch", "faux")


@dataclass(frozen=True)
class MetricRow:
    """What one row says about its metric. `place` names the row in messages."""

    place: str
    unit: str
    better: str
    headline: str
    keys: Mapping[str, Key]


def parse_bool(text: str, column: str, place: str, default: bool) -> bool:
    """Parse a yes-or-no cell. An empty one gives `default`."""
    if text and text.lower() not in (*_YES, *_NO):
        raise LabError(f"{column} is {text[:40]!r} in {place}; write true or false")
    return text.lower() in _YES if text else default


def metric_of(name: str, rows: Sequence[MetricRow]) -> Metric:
    """Return the metric that its rows describe, in the unit of the first row."""
    units = {one.unit: one.place for one in reversed(rows)}
    for unit, place in units.items():
        if not _UNIT.fullmatch(unit):
            raise LabError(f"{unit[:50]!r} in {place} is no unit")
        alike = (other for other in units if other.lower() == unit.lower())
        if twin := next((u for u in alike if usual_unit(u) != usual_unit(unit)), None):
            raise LabError(
                f"{name} is in {unit} in {place} and in {twin} in {units[twin]}; letter case "
                "changes a unit, so write it one way"
            )
    chosen = [one for one in rows if parse_bool(one.headline, "headline", one.place, True)]
    positions: dict[str, dict[Key, None]] = defaultdict(dict)
    if len(chosen) < len(rows):
        for one in chosen:
            for key, at in one.keys.items():
                positions[key][at] = None
    at_keys = {key: list(at) for key, at in positions.items()}
    return Metric(rows[0].unit, _better(name, rows), bool(chosen), at_keys)


def better_by_unit(unit: str) -> Literal["higher", "lower", ""]:
    """Return `lower` for a time, `higher` for a rate, and nothing for any other unit."""
    return "lower" if _TIME.fullmatch(unit) else "higher" if _RATE.fullmatch(unit) else ""


def _better(name: str, rows: Sequence[MetricRow]) -> Literal["higher", "lower"]:
    said = {one.better.lower(): one.place for one in rows if one.better}
    if word := next((word for word in said if word not in ("higher", "lower")), None):
        raise LabError(f"better is {word[:40]!r} in {said[word]}; write higher or lower")
    if len(said) > 1:
        raise LabError(f"{name} is better higher in {said['higher']}, and lower in {said['lower']}")
    if said:
        return "lower" if "lower" in said else "higher"
    if better := better_by_unit(rows[0].unit):
        return better
    raise LabError(
        f"nothing says whether a higher or a lower {name} is better; add the column `better`"
    )
