"""What a table's rows say about their metrics: the unit, which way is better, what is headline."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from chpce_lab.benchmarks.base import Key, Metric
from chpce_lab.errors import LabError

_TIME = re.compile(r"[num\u00b5\u03bc]?(?:s|sec|seconds?)|min|minutes?|h|hours?", re.IGNORECASE)
_RATE = re.compile(r".*/(?:s|sec)|[kmgtp]?(?:flops|iops)", re.IGNORECASE)
# Units go to a parser of expressions, which must not be asked for 9**9**9.
_UNIT = re.compile(r"(?!.*(?:\*\*|\^).*(?:\*\*|\^))(?!.*(?:\*\*|\^)[ (+-]*\d\d).{0,40}")
_YES, _NO = ("true", "yes", "y", "1", "wahr", "vrai"), ("false", "no", "n", "0", "falsch", "faux")


@dataclass(frozen=True)
class Mention:
    """One row's word on a metric."""

    place: str
    unit: str
    better: str
    headline: str
    keys: Mapping[str, Key]


def truth(text: str, column: str, place: str, default: bool) -> bool:
    """Return what a cell of yes or no says."""
    if text and text.lower() not in (*_YES, *_NO):
        raise LabError(f"{column} is {text[:40]!r} in {place}; write true or false")
    return text.lower() in _YES if text else default


def metric_of(name: str, mentions: Sequence[Mention]) -> Metric:
    """Return the metric that all its rows describe. The first row's unit is the stored one."""
    units = {one.unit: one.place for one in reversed(mentions)}
    for unit, place in units.items():
        if not _UNIT.fullmatch(unit):
            raise LabError(f"{unit[:50]!r} in {place} is no unit")
        if twin := next((u for u in units if u != unit and u.lower() == unit.lower()), None):
            raise LabError(
                f"{name} is in {unit} in {place} and in {twin} in {units[twin]}; letter case "
                "changes a unit, so write it one way"
            )
    chosen = [one for one in mentions if truth(one.headline, "headline", one.place, True)]
    positions: dict[str, dict[Key, None]] = defaultdict(dict)
    for one in chosen if len(chosen) < len(mentions) else ():
        for key, at in one.keys.items():
            positions[key][at] = None
    at_keys = {key: list(at) for key, at in positions.items()}
    return Metric(mentions[0].unit, _better(name, mentions), bool(chosen), at_keys)


def usual_spellings(texts: Iterable[str]) -> dict[str, str]:
    """Map each text to its most common spelling, where several differ in case or a last point."""
    usual: dict[str, str] = {}
    counted = Counter(texts).most_common()
    return {text: usual.setdefault(text.casefold().removesuffix("."), text) for text, _ in counted}


def _better(name: str, mentions: Sequence[Mention]) -> Literal["higher", "lower"]:
    said = {one.better.lower(): one.place for one in mentions if one.better}
    for word in said.keys() - {"higher", "lower"}:
        raise LabError(f"better is {word[:40]!r} in {said[word]}; write higher or lower")
    if len(said) > 1:
        raise LabError(f"{name} is better higher in {said['higher']}, and lower in {said['lower']}")
    if "lower" in said or (not said and _TIME.fullmatch(mentions[0].unit)):
        return "lower"
    if said or _RATE.fullmatch(mentions[0].unit):
        return "higher"
    raise LabError(
        f"nothing says whether a higher or a lower {name} is better; add the column `better`"
    )
