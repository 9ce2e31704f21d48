"""What an instrument's reader takes and returns, and the registry of those readers."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from chpce_runners.instruments.events import EVENTS
from chpce_runners.registry import Registry

WHOLE = "all"
"""The phase that is the whole run."""
TIME = "time"
IMPORTED = "output"
"""The name under which an import keeps a single file."""


def is_seconds(event: str) -> bool:
    """Return whether an event is a time in seconds, and not a count."""
    return event in EVENTS and EVENTS[event].seconds


class Spot(NamedTuple):
    """The key of one measured value.

    Attributes
    ----------
    quantity
        An event's common name, or ``"time"``.
    function
        The function's name, or empty for a count over the whole process.
    phase
        The section of the run, or ``"all"``.
    rank
        The MPI rank.
    """

    quantity: str
    function: str
    phase: str
    rank: int


@dataclass
class Measured:
    """What one instrumented trial measured. An instrument's reader returns it.

    Attributes
    ----------
    values
        Counts, or times in seconds.
    calls
        The number of calls of each function, where it is known.
    sources
        For each quantity, one of ``"hardware"``, ``"software"``, ``"multiplexed"`` and
        ``"simulated"``. A quantity without a source is left out of the datasets.
    categories
        For each function, its kind of work, such as ``"compute"`` or ``"communication"``.
    notes
        Sentences for the user, such as why an event is missing.
    detail
        If several instruments measured a quantity from the same source, the highest one is used.
    libraries
        For each function, the names of the files that hold it, where they are known.

    Examples
    --------
    >>> measured = Measured(sources={"cycles": "hardware"})
    >>> measured.add(Spot("cycles", "", "HPL", rank=0), 4000)
    >>> measured.values[Spot("cycles", "", WHOLE, rank=0)]
    4000.0
    """

    values: dict[Spot, float] = field(default_factory=lambda: defaultdict(float))
    calls: dict[Spot, float] = field(default_factory=lambda: defaultdict(float))
    sources: dict[str, str] = field(default_factory=dict)
    categories: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    detail: int = 0
    libraries: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def add(self, spot: Spot, value: float, calls: float | None = None) -> None:
        """Add a value to its phase, and to the whole run.

        Parameters
        ----------
        spot
            What was measured. With an empty phase, the value counts only towards the whole run.
        value
            A count, or seconds.
        calls
            The number of calls of the function, if it is known.
        """
        for phase in {spot.phase or WHOLE, WHOLE}:
            self.values[spot._replace(phase=phase)] += value
            if calls is not None:
                self.calls[spot._replace(phase=phase)] += calls

    def drop(self, quantity: str) -> None:
        """Remove a quantity's values and its source."""
        self.values = defaultdict(float, {s: v for s, v in self.values.items() if s[0] != quantity})
        self.sources.pop(quantity, None)


@dataclass(frozen=True)
class Output:
    """A trial's raw output. An instrument's reader takes it.

    Attributes
    ----------
    files
        The text of each file in the instrument's folder, by name.
    details
        What the instrument recorded about its pass.
    sections
        The names of HPCC's sections in order, if every rank marked them.
    """

    files: Mapping[str, str]
    details: Mapping[str, Any] = field(default_factory=dict)
    sections: tuple[str, ...] = ()

    def per_rank(self, prefix: str) -> Iterator[tuple[str, int, str]]:
        """Yield the name, the rank and the text of each file called `PREFIX.RANK[.PID]`."""
        for name, text in self.files.items():
            if found := re.fullmatch(rf"{re.escape(prefix)}\.(\d+)(?:\.\d+)?", name):
                yield name, int(found[1]), text

    def phase(self, number: int) -> str:
        """Return a numbered phase's name. It is empty outside all sections."""
        return self.sections[number - 1] if 0 < number <= len(self.sections) else ""


READERS: Registry[Callable[[Output], Measured]] = Registry(
    "chpce_lab.instrument_readers",
    {
        "papi": "chpce_lab.profiles.readers.papi:read_papi",
        "perf": "chpce_lab.profiles.readers.perf:read_perf",
        "cachegrind": "chpce_lab.profiles.readers.cachegrind:read",
        "tau": "chpce_lab.profiles.readers.tau.functions:read",
        "perf-record": "chpce_lab.profiles.readers.perf_record:read",
    },
    replaceable={"ptrace": "chpce_lab.profiles.readers.perf_record:read"},
)
