"""What one instrumented trial measured, in the same terms for every instrument."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from chpce_runners.registry import Registry

WHOLE = "all"
"""The phase that is the whole run."""
TIME = "time"


class Spot(NamedTuple):
    """What a value is of. `function` is empty for a count over the whole process."""

    quantity: str
    function: str
    phase: str
    rank: int


@dataclass
class Measured:
    """Values in counts or seconds. `quantity` is an event's common name, or `time`."""

    values: dict[Spot, float] = field(default_factory=lambda: defaultdict(float))
    calls: dict[Spot, float] = field(default_factory=lambda: defaultdict(float))
    sources: dict[str, str] = field(default_factory=dict)
    categories: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    detail: int = 0
    """Among instruments that measured the same from the same source, the highest is used."""

    def add(self, spot: Spot, value: float, calls: float | None = None) -> None:
        """Add a value to its phase, and to the whole run. An empty phase is in no section."""
        for phase in {spot.phase or WHOLE, WHOLE}:
            self.values[spot._replace(phase=phase)] += value
            if calls is not None:
                self.calls[spot._replace(phase=phase)] += calls

    def drop(self, quantity: str) -> None:
        self.values = defaultdict(float, {s: v for s, v in self.values.items() if s[0] != quantity})
        self.sources.pop(quantity, None)


@dataclass(frozen=True)
class Output:
    """A trial's raw output, as an instrument's reader needs it."""

    files: Mapping[str, str]
    """The instrument's, by their names in its folder."""
    details: Mapping[str, Any] = field(default_factory=dict)
    sections: tuple[str, ...] = ()
    """HPCC's, in their order, where every rank marked them."""

    def per_rank(self, prefix: str) -> Iterator[tuple[str, int, str]]:
        """Yield the name, the rank and the text of each file called `PREFIX.RANK[.PID]`."""
        for name, text in self.files.items():
            if found := re.fullmatch(rf"{re.escape(prefix)}\.(\d+)(?:\.\d+)?", name):
                yield name, int(found[1]), text

    def phase(self, number: int) -> str:
        """Name a numbered phase. The set-up before the first and all after the last have none."""
        return self.sections[number - 1] if 0 < number <= len(self.sections) else ""


READERS: Registry[Callable[[Output], Measured]] = Registry(
    "chpce_lab.instrument_readers",
    {
        "papi": "chpce_lab.profiles.readers.counts:read_papi",
        "perf": "chpce_lab.profiles.readers.counts:read_perf",
        "cachegrind": "chpce_lab.profiles.readers.cachegrind:read",
        "tau": "chpce_lab.profiles.readers.tau.functions:read",
        "perf-record": "chpce_lab.profiles.readers.perf_record:read",
    },
)
