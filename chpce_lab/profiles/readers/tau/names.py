"""Classifying the timer names in a TAU profile."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Kind = Literal["function", "path", "sample", "derived"]

THROTTLED = "[THROTTLED]"
SAMPLE, CONTEXT = "[SAMPLE] ", "[CONTEXT] "
ARROW = " => "

# TAU derives these entries from other ones, so including them would count time twice.
_DERIVED = (CONTEXT, "[SUMMARY] ", "[UNWIND] ", "[CALLSITE] ")
_PARAMETER = re.compile(r" \[ <[^<>]+> = <")
_TIME = re.compile(r"TIME|_TIMERS$|CLOCK", re.IGNORECASE)


class TauName(NamedTuple):
    """A timer's kind, and its name without TAU's padding and markers."""

    kind: Kind
    name: str


@lru_cache(maxsize=2**16)
def parse_name(written: str, group: str = "") -> TauName:
    """Classify a name as TAU wrote it.

    >>> parse_name("MPI_Wait() [THROTTLED]"), parse_name("main   => MPI_Init()  ").name
    (TauName(kind='function', name='MPI_Wait()'), 'main => MPI_Init()')
    """
    steps = [step.replace(THROTTLED, "").strip() for step in written.split(ARROW)]
    name = ARROW.join(steps)
    if len(steps) > 1:
        return TauName("path", name)
    if name.startswith(SAMPLE):
        return TauName("sample", name.removeprefix(SAMPLE))
    if name.startswith(_DERIVED):
        return TauName("derived", name)
    # Like a call path, a row of parameter profiling holds a part of its function's time.
    if _PARAMETER.search(name) or "TAU_PARAM" in group.replace("|", " ").split():
        return TauName("path", name)
    return TauName("function", name)


def unit_of(metric: str) -> str:
    """Return the unit in which TAU writes a metric."""
    if not _TIME.search(metric):
        return "count"
    return "ns" if metric.startswith(("perf", "PAPI_NATIVE")) else "us"
