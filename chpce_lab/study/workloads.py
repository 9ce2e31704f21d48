"""The `benchmarks:` part of a study."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chpce_lab.analysis.columns import COLUMNS
from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.benchmarks.base import Benchmark, Strict
from chpce_lab.errors import EntryError, suggest
from chpce_lab.study.document import Place
from chpce_lab.study.schema import Counts
from chpce_lab.study.sweeps import unfold
from chpce_lab.study.validation import check_name, field_types, located, validate
from chpce_runners.programs import Program

_DIMENSIONS = ("env", "arch", "threads", "nodes", "ranks", "rep")
_COORDINATES = (
    *("round", "instance", "cell", "binary", "emulated", "oversubscribed"),
    *("min_rounds", "max_rounds", "peak_gflops"),
)
# These say how to run a trial. They are no property of its result, and so no dimension.
_NOT_SWEPT = ("timeout",)


@dataclass(frozen=True)
class Workload:
    """A benchmark of the study, at one combination of its swept values."""

    name: str
    tool: str
    benchmark: Benchmark[Any]
    program: Program
    sweep: Mapping[str, Any]
    threads: tuple[int, ...]
    place: Place

    @property
    def sweep_label(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.sweep.items())


class _Placement(Strict):
    at_threads: Counts


def read_workloads(entries: Any, threads: tuple[int, ...], study_folder: Path) -> list[Workload]:
    """Return every benchmark at every combination of its swept values."""
    workloads: list[Workload] = []
    names = set()
    for name, entry, place in _named_entries(entries):
        if check_name(name, place) in names:
            remedy = f"Sweep a parameter, or give one another name and `tool: {name}`."
            raise EntryError(place, f"Two benchmarks have this name. {remedy}")
        names.add(name)
        if not isinstance(entry, dict | None):
            raise EntryError(place, f"Expected settings like {{n: 2000}}, but found {entry!r}.")
        workloads += _read_entry(name, dict(entry or {}), place, threads, study_folder)
    if not workloads:
        raise EntryError(("benchmarks",), "This is empty. Name a benchmark, such as micro-stream.")
    return workloads


def _named_entries(entries: Any) -> Iterator[tuple[Any, Any, Place]]:
    if isinstance(entries, dict):
        yield from ((name, entry, ("benchmarks", name)) for name, entry in entries.items())
        return
    for index, item in enumerate(entries if isinstance(entries, list) else [entries]):
        place: Place = ("benchmarks", index)
        if not isinstance(item, dict):
            yield item, None, place
        elif len(item) == 1:
            yield from ((name, entry, (*place, name)) for name, entry in item.items())
        else:
            remedy = "Indent its settings further than its name."
            raise EntryError(place, f"An item of this list is one benchmark. {remedy}")


def _read_entry(
    name: str, entry: dict[str, Any], place: Place, threads: tuple[int, ...], study_folder: Path
) -> Iterator[Workload]:
    tool = _tool_of(name, entry, place)
    kind = BENCHMARKS[tool]
    if "at_threads" in entry:
        threads = validate(_Placement, {"at_threads": entry.pop("at_threads")}, place).at_threads
    _check_parameter_names(entry, kind, place)
    programs: list[Program] = []
    for choice, parameters in unfold(kind.parameters_type, entry, place):
        benchmark = kind(parameters)
        for metric in benchmark.metrics():
            check_name(metric, (*place, "metrics", metric))
            if "/" in metric or metric in (*_DIMENSIONS, *_COORDINATES, *choice):
                reason = "A metric's name cannot hold a slash, or be that of a dimension."
                raise EntryError((*place, "metrics", metric), f"{reason} Rename it.")
        with located(place):
            program = benchmark.program(study_folder)
        # A sweep would otherwise hold one copy of the inputs per value.
        programs = [programs[0] if programs == [program] else program]
        sweep = {key: getattr(parameters, key) for key in choice}
        yield Workload(name, tool, benchmark, programs[0], sweep, threads, place)


def _tool_of(name: str, entry: dict[str, Any], place: Place) -> str:
    if "tool" in entry:
        tool = entry.pop("tool")
        if not isinstance(tool, str) or tool not in BENCHMARKS:
            remedy = suggest(str(tool), BENCHMARKS)
            raise EntryError((*place, "tool"), f"Unknown benchmark {tool!r}. {remedy}")
        return tool
    if "command" in entry:
        return "command"
    if name in BENCHMARKS:
        return name
    for key in entry:
        if (remedy := suggest(key, ["command", "tool"])).startswith("Did"):
            raise EntryError((*place, key), f"Unknown key. {remedy}")
    remedy = f"{suggest(name, BENCHMARKS)} Your own program needs `command:`."
    raise EntryError(place, f"Unknown benchmark {name!r}. {remedy}")


def _check_parameter_names(
    entry: Mapping[str, Any], kind: type[Benchmark[Any]], place: Place
) -> None:
    reserved = {*_DIMENSIONS, *_COORDINATES, *COLUMNS, *kind.keys}
    for key in (entry.keys() - field_types(kind.parameters_type).keys()) & reserved:
        remedy = {
            "threads": "Use `at_threads` for this benchmark's own thread counts.",
            "env": "Variables belong to an environment, under its `env:`.",
        }.get(key, "Rename it.")
        reason = "A parameter cannot take the name of a dimension or of a column of the verdicts."
        raise EntryError((*place, key), f"{reason} {remedy}")
    for key in _NOT_SWEPT:
        if isinstance(entry.get(key), list):
            raise EntryError((*place, key), "This cannot be swept. Give one value.")
