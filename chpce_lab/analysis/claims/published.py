"""The numbers that the papers state, from data/published."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import yaml

from chpce_lab.shipped import shipped


@dataclass(frozen=True)
class Number:
    """One stated number. `printed` keeps the paper's digits."""

    printed: str
    unit: str
    meaning: str
    source: str

    @property
    def value(self) -> float:
        """The number, with a percentage as a fraction."""
        return float(self.printed) / (100 if self.unit == "%" else 1)

    def __str__(self) -> str:
        return self.printed + ("%" if self.unit == "%" else f" {self.unit}")


@dataclass(frozen=True)
class Paper:
    """A paper's citation, machines and numbers."""

    citation: str
    testbed: str
    numbers: Mapping[str, Number]


@cache
def papers() -> Mapping[str, Paper]:
    """Load the papers from data/published.

    Returns
    -------
    mapping of str to Paper
        Each paper's citation, testbed and numbers, by its letter.
    """
    found = {}
    for path in sorted((shipped("data") / "published").glob("paper-*.yml")):
        given = yaml.safe_load(path.read_text(encoding="utf-8"))
        numbers = {key: Number(*entry) for key, entry in given["numbers"].items()}
        found[given["paper"]] = Paper(given["citation"], given["testbed"], numbers)
    return found
