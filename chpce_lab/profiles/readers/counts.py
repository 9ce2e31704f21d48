"""Whole-process counts per rank, from the `papi` and `perf` instruments and from imports."""

import math
from collections.abc import Iterator

from chpce_lab.profiles.measured import WHOLE, Measured, Output, Spot
from chpce_lab.profiles.readers import papi_json, perf_stat
from chpce_lab.profiles.readers.errors import damaged, shown
from chpce_lab.profiles.sources import source_of, weakest
from chpce_lab.readers.detection import find_runs
from chpce_lab.readers.files import Unreadable
from chpce_lab.readers.text import by_rank
from chpce_runners.instruments.events import EVENTS, KERNEL_ONLY, common_name

IMPORTED = "output"
"""The name under which an import keeps a single file."""


def is_seconds(event: str) -> bool:
    return event in EVENTS and EVENTS[event].seconds


def read_papi(output: Output) -> Measured:
    measured, refused = Measured(detail=1), dict[str, str]()
    for rank, event, phase, count in [*_counted(output, refused), *_in_regions(output)]:
        name = common_name(event)
        if event == "rusage::switches" and name in measured.sources and _has_own_switches(output):
            continue
        measured.sources[name] = source_of(event)
        measured.add(Spot(name, "", phase, rank), count / 1e9 if is_seconds(name) else count)
    moved = {spot.quantity for spot, value in measured.values.items() if value > 0}
    for name, source in list(measured.sources.items()):
        if source == "hardware" and name not in moved:
            refused[name] = "it stayed at zero"
    # A sum over some of the ranks would pass for the whole.
    refused.pop("context_switches", None)  # The kernel's accounting has them.
    for name in refused:
        measured.drop(name)
    for reason in dict.fromkeys(refused.values()):
        names = ", ".join(name for name in refused if refused[name] == reason)
        measured.notes.append(f"PAPI could not count {names}: {reason}.")
    return measured


def read_perf(output: Output) -> Measured:
    texts, earlier = list(output.per_rank("perf-stat")), 0
    if whole := output.files.get(IMPORTED):
        texts = [(IMPORTED, *own) for own in enumerate(by_rank(whole))]
        before = find_runs(whole)[: output.details.get("position", 0)]
        earlier = sum(run.benchmark == "perf" for run in before)
    measured, lost = Measured(), dict[str, None]()
    for file, rank, text in texts:
        for block in perf_stat.parse(text)[earlier : earlier + 1]:
            if block.problem:
                raise Unreadable(f"{file}, {block.problem}")
            for count in block.counts:
                name = common_name(count.event)
                if math.isnan(count.value) or (name in KERNEL_ONLY and count.event.endswith(":u")):
                    lost[name] = None
                    continue
                source = source_of(count.event, count.counted < 100)
                measured.sources[name] = weakest([source, measured.sources.get(name, "")])
                scale = {"msec": 1e-3, "ns": 1e-9}.get(count.unit, 1) if is_seconds(name) else 1
                measured.add(Spot(name, "", WHOLE, rank), count.value * scale)
    for name in lost:
        measured.drop(name)
    measured.notes += [f"perf could not count {', '.join(lost)}."] if lost else []
    return measured


def _counted(output: Output, refused: dict[str, str]) -> Iterator[tuple[int, str, str, float]]:
    for name, rank, text in output.per_rank("papi"):
        for number, line in enumerate(text.splitlines(), start=1):
            match line.split("\t"):
                case [event, "unavailable", reason]:
                    refused[common_name(event)] = reason
                case [event, phase, count] if count.lstrip("-").isdecimal():
                    section = output.phase(int(phase)) if phase.isdecimal() else ""
                    yield rank, event, section, float(count)
                case _:
                    raise damaged(name, number, f"{shown(line)} is no count")


def _has_own_switches(output: Output) -> bool:
    return any("SWITCHES:u=1:k=1\t0\t" in text for _, _, text in output.per_rank("papi"))


def _in_regions(output: Output) -> Iterator[tuple[int, str, str, float]]:
    """An imported file's outermost regions are its phases."""
    ranks = {IMPORTED: 0} if IMPORTED in output.files else papi_json.ranks_of(list(output.files))
    for name, rank in ranks.items():
        for region in papi_json.parse(name, output.files[name]):
            for event, count in () if region.nested else region.counts.items():
                if event not in papi_json.TIMERS:
                    yield rank, event, region.name, count
