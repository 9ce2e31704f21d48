"""Joining the counts that perf prints for each kind of core of a hybrid processor."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from chpce_lab.profiles.readers.perf_stat import CORE_PMU, PerfCount, PerfRun, is_on_other_cores

LEAST_COUNTED = 5.0
"""A count that perf scaled up from a smaller percentage of the run is not used."""

_ON_CORES = re.compile(rf"{CORE_PMU}/([^/]+)/:?([a-zA-Z]*)")
# A process's percentages add up to 100 at most, apart from the moments at which perf reads them.
_MOST_OF_A_PROCESS = 102


def joined(run: PerfRun, follows_process: bool = False) -> tuple[list[PerfCount], list[PerfCount]]:
    """Return one count for each event, and the parts of those that several kinds of core count.

    A process is on one kind of core at a time, yet perf scales each kind's count up to the whole
    run. That is undone here. `follows_process` says that the run is known not to be `perf stat -a`.
    """
    of_system = not follows_process and _is_of_system(run)
    totals, parts = list[PerfCount](), list[PerfCount]()
    for own in _by_event(run):
        if len(own) == 1 and not _event(own[0]):
            totals += own
            continue
        counted = [count for count in own if not math.isnan(count.value)]
        percentages = [count.counted for count in counted]
        if not counted:
            value, share = math.nan, 0.0
        elif of_system or sum(percentages) > _MOST_OF_A_PROCESS:
            value, share = sum(count.value for count in counted), min(percentages)
        else:
            value, share, counted = _of_process(counted)
        totals.append(
            replace(own[0], event=_event(own[0]) or own[0].event, value=value, counted=share)
        )
        parts += filter(_event, counted)
    return totals, parts


def _by_event(run: PerfRun) -> list[list[PerfCount]]:
    groups: dict[tuple[object, ...], list[PerfCount]] = defaultdict(list)
    key: tuple[object, ...] = ()
    for number, count in enumerate(run.counts):
        if _event(count):
            key = (_event(count), count.time, count.where)
            # perf may count one event several times, in different groups.
            while any(other.event == count.event for other in groups[key]):
                key += ("again",)
        elif not (number and is_on_other_cores(count, run.counts[number - 1], run)):
            key = (number,)
        groups[key].append(count)
    return list(groups.values())


def _of_process(counts: Sequence[PerfCount]) -> tuple[float, float, list[PerfCount]]:
    """Return the whole run's count, the percentage counted, and what each kind really counted."""
    share = sum(count.counted for count in counts)
    # In CSV and JSON, some versions cut the percentages to whole numbers. The times are exact.
    is_cut = len(counts) > 1 and all(c.running and c.counted.is_integer() for c in counts)
    if share > 100 - (len(counts) if is_cut else 0.5):
        share = 100
    weights = [count.running if is_cut else count.counted for count in counts]
    fractions = [weight / (sum(weights) or 1) for weight in weights]
    pairs = list(zip(counts, fractions, strict=True))
    parts = [replace(c, value=c.value * f * share / 100, counted=f * share) for c, f in pairs]
    return sum(count.value * fraction for count, fraction in pairs), share, parts


def _event(count: PerfCount) -> str:
    """Return `cycles:u` for `cpu_core/cycles/u`, and empty text if it names no kind of core."""
    found = _ON_CORES.fullmatch(count.event)
    return ":".join(filter(None, found.groups())) if found else ""


def _is_of_system(run: PerfRun) -> bool:
    """Tell whether each count is of its own cores, as under `perf stat -a`."""
    if run.command:
        return run.command == "system wide" or run.command.startswith("CPU(s) ")
    # By default, perf shows task-clock for a process and cpu-clock for processors.
    clocks = {count.event.partition(":")[0] for count in run.counts} & {"cpu-clock", "task-clock"}
    return clocks == {"cpu-clock"} or any(count.where for count in run.counts)
