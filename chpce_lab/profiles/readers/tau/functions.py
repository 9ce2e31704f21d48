"""Exclusive time per function, phase and rank, from a TAU profile's timers and samples together."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePath

import numpy as np

from chpce_lab.profiles.functions import COMPUTE, from_symbol, from_timer, library_name
from chpce_lab.profiles.measured import TIME, Measured, Output, Spot, is_seconds
from chpce_lab.profiles.readers.tau.file import Numbers, TauFile, parse_file
from chpce_lab.profiles.readers.tau.folder import rank_threads
from chpce_lab.profiles.readers.tau.names import ARROW, CONTEXT, SAMPLE, parse_name, unit_of
from chpce_lab.profiles.sources import source_of
from chpce_runners.instruments.events import common_name, tool_events

UNSAMPLED = "[not sampled]"

_PHASE = re.compile(r"chpce phase (\d+)")
# These timers wrap the program's own code. Their time is split among functions by the samples.
_ENCLOSING = re.compile(r"\.TAU application|(int )?taupreload_main|chpce phase |\[PTHREAD\] ")
_CALLS_AND_EXCLUSIVE = [0, 2]


def read(output: Output) -> Measured:
    """Read the profiles of the `tau` instrument, or imported ones."""
    measured, named = Measured(), output.details.get("names_functions", True)
    files = [
        (parse_file(n, output.files[n]), place) for n, place in rank_threads(output.files).items()
    ]
    clocks = {file.metric for file, _ in files if unit_of(file.metric) == "us"}
    clock = "TIME" if "TIME" in clocks else min(clocks, default="")
    nonzero = {file.metric for file, _ in files if file.numbers[:, 2].any()}
    for file, place in files:
        if file.metric not in nonzero:
            measured.notes.append(f"TAU could not count {_event(file.metric)}.")
        elif file.metric == clock or file.metric not in clocks:
            event = _event(file.metric)
            quantity = TIME if file.metric == clock else event
            scale = 1e-6 if quantity == TIME else 1e-9 if is_seconds(event) else 1
            measured.sources[quantity] = "software" if quantity == TIME else source_of(event)
            for phase, (name, category), value, calls in _functions(file, named):
                measured.categories[name] = category
                spot = Spot(quantity, name, output.phase(phase), place.rank)
                measured.add(spot, value * scale, calls)
    asked = tool_events([m for m in output.details.get("metrics", ()) if m != "TIME"], "papi")
    written = {_event(file.metric) for file, _ in files}
    if files and (lost := [n for n in dict.fromkeys(map(common_name, asked)) if n not in written]):
        measured.notes.append(
            f"TAU wrote no profile of {', '.join(lost)}. It needs to be configured with -papi, "
            "and an environment that allows perf_event_open."
        )
    _add_libraries(measured, {name for file, _ in files for name in file.names}, named)
    has_mpi = any(name.startswith("MPI_") for name in measured.categories)
    measured.detail = 1 if has_mpi or named else -1
    return measured


def _event(metric: str) -> str:
    return common_name(metric.removeprefix("PAPI_NATIVE_").replace("__", "::"))


def _add_libraries(measured: Measured, names: set[str], named: bool) -> None:
    """TAU gives a sample's binary only where it does not know the source file."""
    for sample in {name.partition(SAMPLE)[2].strip() for name in names} - {""}:
        symbol, binary = _sample_place(sample, named)
        if _is_binary(binary):
            measured.libraries[from_symbol(symbol, binary)[0]].add(library_name(binary))


def _functions(
    file: TauFile, named: bool
) -> Iterator[tuple[int, tuple[str, str], float, float | None]]:
    timers, samples = _by_phase(file, named)
    for (phase, timer), (calls, exclusive) in timers.items():
        if not _ENCLOSING.match(timer):
            if calls > 0:
                yield phase, from_timer(timer), max(exclusive, 0), calls
            continue
        # A sample covers all the time since the previous one, including time in other timers.
        # So scale the samples down to this timer's exclusive time.
        own = samples[phase, timer]
        scale = min(1, max(exclusive, 0) / (sum(own.values()) or 1))
        yield from ((phase, function, value * scale, None) for function, value in own.items())
        if (rest := exclusive - sum(own.values())) > 0:
            yield phase, (UNSAMPLED, COMPUTE), rest, None


def _by_phase(
    file: TauFile,
    named: bool,
) -> tuple[dict[tuple[int, str], Numbers], dict[tuple[int, str], dict[tuple[str, str], float]]]:
    """Return each timer's calls and exclusive value, and its samples. Phase 0 is the remainder."""
    timers: dict[tuple[int, str], Numbers] = defaultdict(lambda: np.zeros(2))
    samples: dict[tuple[int, str], dict[tuple[str, str], float]] = defaultdict(dict)
    rows = zip(file.names, file.groups, file.numbers[:, _CALLS_AND_EXCLUSIVE], strict=True)
    for written, group, numbers in rows:
        kind, name = parse_name(written, group)
        *callers, leaf = name.split(ARROW)
        phase = int(found[1]) if (found := _PHASE.search(name)) else 0
        contexts = [step.removeprefix(CONTEXT).strip() for step in callers if CONTEXT in step]
        if kind == "function":
            timers[phase, name] += numbers
        elif contexts and leaf.startswith(SAMPLE):
            own, function = (
                samples[phase, contexts[-1]],
                from_symbol(*_sample_place(leaf.removeprefix(SAMPLE), named)),
            )
            own[function] = own.get(function, 0) + numbers[1]
        elif (
            kind == "path"
            and phase
            and parse_name(leaf).kind == "function"
            and not _PHASE.match(leaf)
        ):
            timers[phase, leaf] += numbers
            timers[0, leaf] -= numbers
    return timers, samples


def _sample_place(name: str, named: bool) -> tuple[str, str]:
    """Return a sample's symbol and file. Unless `named`, TAU's symbols are unreliable."""
    if name.startswith("UNRESOLVED "):
        return "", name.removeprefix("UNRESOLVED ").partition(" ADDR")[0]
    symbol, _, location = name.partition(" [{")
    file = location.partition("}")[0]
    return (symbol, file) if named else ("", file if _is_binary(file) else "unknown")


def _is_binary(file: str) -> bool:
    return file.startswith("/") and (".so" in file or not PurePath(file).suffix)
