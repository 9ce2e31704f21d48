"""One run of a tool, and the pieces from which its reader is made."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from chpce_lab.benchmarks.base import Key, Metric, Reading, Value
from chpce_lab.readers.text import clean

# Bounded, so that no pattern built from them can take more than linear time.
NUMBER = r"[-+]?(?:\d{1,24}+(?:\.\d{0,24}+)?+|\.\d{1,24}+)(?:[eE][-+]?\d{1,3}+)?+"
COUNT = r"\d{1,18}+"


@dataclass(frozen=True, kw_only=True)
class Run(Reading):
    """One run found in a file, with what the file itself says about it."""

    benchmark: str
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    """How each of `values` is stored and judged."""
    details: Sequence[Value] = ()
    """Further numbers that `lab.read` shows. They are neither stored nor judged."""
    parameters: Mapping[str, Key] = field(default_factory=dict)
    """The problem that was solved. Runs that differ here are never pooled."""
    threads_per_rank: int | None = None
    copies: Sequence["Run"] = ()
    """The simultaneous copies whose mean this is."""
    subject: str = ""
    """What was measured, where a difference deserves a warning and may still be a repeat."""
    open_ended: bool = False
    """Nothing in the output shows that its table is whole."""
    at: int = 0
    """Where it starts in the text."""

    @property
    def threads(self) -> int:
        """Total parallelism, or 0 where the output names neither ranks nor threads."""
        if self.ranks is None and self.threads_per_rank is None:
            return 0
        return (self.ranks or 1) * (self.threads_per_rank or 1)


def cut_short(missing: str) -> str:
    """Return the problem of a run whose output stops early."""
    return f"the run was cut short: its output has no {missing}"


def measured(text: object) -> float | None:
    """Return a measurement. A test that did not run leaves -1, 0, or memory that prints 1e-310."""
    try:
        number = float(str(text))
    except ValueError:
        return None
    return number if 1e-300 < number < math.inf else None


def value(metric: str, text: object, unit: str, **keys: Key) -> list[Value]:
    """Return a list of the one value, or an empty list where it was not measured."""
    number = measured(text)
    return [] if number is None else [Value(metric, number, unit, keys)]


def first(pattern: str, text: str) -> str:
    """Return the group of a pattern's first match, or nothing. `^` and `$` match at each line."""
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else ""


def count(pattern: str, text: str) -> int | None:
    """Return the positive whole number that a pattern's group finds."""
    found = first(pattern, text)
    return int(found) or None if found.isdecimal() and len(found) < 19 else None


def known(**parameters: Key | None) -> dict[str, Key]:
    """Return the parameters that the output states."""
    return {name: found for name, found in parameters.items() if found is not None and found != ""}


def pieces(text: str, start: str) -> list[tuple[int, str]]:
    """Cut a text before each match of `start`. The first piece, which may be empty, has none."""
    starts = [match.start() for match in re.finditer(start, text, re.MULTILINE)]
    return [(begin, text[begin:end]) for begin, end in pairwise([0, *starts, len(text)])]


def each_run(
    text: str, start: str, read: Callable[[str], Iterable[Run]], excerpt: str | None = None
) -> list[Run]:
    """Read each piece that begins with `start`, and the text before them if it has `excerpt`."""
    found = pieces(text, start)
    if excerpt is None or excerpt not in found[0][1]:
        del found[0]
    return [replace(run, at=at + run.at) for at, piece in found for run in read(piece)]


def only_run(output: str, read: Callable[[str], Sequence[Run]], tool: str) -> Reading:
    """Read the output of a trial, which is one run."""
    runs = read(clean(output))
    if not runs:
        return Reading(problem=f"the output holds no run of {tool}")
    if len(runs) > 1:
        return Reading(
            problem=f"{len(runs)} separate runs of {tool} printed, not one; check that the "
            "launcher belongs to the MPI that the program was built with"
        )
    return runs[0]
