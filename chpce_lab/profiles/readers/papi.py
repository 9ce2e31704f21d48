"""Whole-process counts per rank, from the `papi` instrument or imported PAPI output."""

from collections.abc import Iterator

from chpce_lab.profiles.measured import IMPORTED, Measured, Output, Spot, is_seconds
from chpce_lab.profiles.readers import papi_json
from chpce_lab.profiles.readers.errors import damaged, quoted
from chpce_lab.profiles.sources import source_of
from chpce_runners.instruments.events import common_name


def read_papi(output: Output) -> Measured:
    """Read PAPI's counts. An event that any rank could not count is dropped, with a note."""
    measured, unavailable = Measured(detail=1), dict[str, str]()
    for rank, event, phase, count in [*_counted(output, unavailable), *_in_regions(output)]:
        name = common_name(event)
        if event == "rusage::switches" and name in measured.sources and _has_own_switches(output):
            continue
        measured.sources[name] = source_of(event)
        measured.add(Spot(name, "", phase, rank), count / 1e9 if is_seconds(name) else count)
    nonzero = {spot.quantity for spot, value in measured.values.items() if value > 0}
    for name, source in list(measured.sources.items()):
        if source == "hardware" and name not in nonzero:
            unavailable[name] = "it stayed at zero"
    unavailable.pop("context_switches", None)  # getrusage reports these instead.
    # Drop an event on all ranks, since a sum over only some would look like the total.
    for name in unavailable:
        measured.drop(name)
    for reason in dict.fromkeys(unavailable.values()):
        names = ", ".join(name for name in unavailable if unavailable[name] == reason)
        measured.notes.append(f"PAPI could not count {names}: {reason}.")
    return measured


def _counted(output: Output, unavailable: dict[str, str]) -> Iterator[tuple[int, str, str, float]]:
    for name, rank, text in output.per_rank("papi"):
        for number, line in enumerate(text.splitlines(), start=1):
            match line.split("\t"):
                case [event, "unavailable", reason]:
                    unavailable[common_name(event)] = reason
                case [event, phase, count] if count.lstrip("-").isdecimal():
                    section = output.phase(int(phase)) if phase.isdecimal() else ""
                    yield rank, event, section, float(count)
                case _:
                    raise damaged(name, number, f"{quoted(line)} is no count")


def _has_own_switches(output: Output) -> bool:
    return any("SWITCHES:u=1:k=1\t0\t" in text for _, _, text in output.per_rank("papi"))


def _in_regions(output: Output) -> Iterator[tuple[int, str, str, float]]:
    """Yield the counts of an imported file, with its outermost regions as phases."""
    ranks = {IMPORTED: 0} if IMPORTED in output.files else papi_json.ranks_of(list(output.files))
    for name, rank in ranks.items():
        for region in papi_json.parse(name, output.files[name]):
            for event, count in region.counts.items():
                if not region.nested and event not in papi_json.TIMERS:
                    yield rank, event, region.name, count
