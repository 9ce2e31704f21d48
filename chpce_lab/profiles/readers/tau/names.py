"""What the names in a TAU profile mean."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Kind = Literal["function", "path", "sample", "derived"]

THROTTLED = "[THROTTLED]"
SAMPLE, CONTEXT = "[SAMPLE] ", "[CONTEXT] "
ARROW = " => "

# TAU works these out from the samples or the timers, whose time they would count again.
_DERIVED = (CONTEXT, "[SUMMARY] ", "[UNWIND] ", "[CALLSITE] ")
_PARAMETER = re.compile(r" \[ <[^<>]+> = <")
_TIME = re.compile(r"TIME|_TIMERS$|CLOCK", re.IGNORECASE)


class Entry(NamedTuple):
    """A name without TAU's padding and marks."""

    kind: Kind
    name: str


@lru_cache(maxsize=2**16)
def entry(written: str) -> Entry:
    """Classify a name.

    >>> entry("MPI_Wait() [THROTTLED]"), entry("main   => MPI_Init()  ").name
    (Entry(kind='function', name='MPI_Wait()'), 'main => MPI_Init()')
    """
    steps = [step.replace(THROTTLED, "").strip() for step in written.split(ARROW)]
    name = ARROW.join(steps)
    if len(steps) > 1:
        return Entry("path", name)
    if name.startswith(SAMPLE):
        return Entry("sample", name.removeprefix(SAMPLE))
    if name.startswith(_DERIVED) or _PARAMETER.search(name):
        return Entry("derived", name)
    return Entry("function", name)


def unit_of(metric: str) -> str:
    """Return the unit in which TAU writes a metric."""
    if not _TIME.search(metric):
        return "count"
    return "ns" if metric.startswith(("perf", "PAPI_NATIVE")) else "us"
