"""McCalpin's STREAM, in C or Fortran."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from chpce_lab.benchmarks.base import Benchmark, Task
from chpce_lab.benchmarks.common.installed import install_hint, tool_path
from chpce_lab.benchmarks.common.memory import MemoryParameters, warn_if_cached
from chpce_lab.fields import Count
from chpce_lab.model import Metric, Reading
from chpce_lab.readers.copies import combine
from chpce_lab.readers.formats import Format
from chpce_lab.readers.runs import (
    MIXED,
    NUMBER,
    Run,
    count,
    cut_short,
    first,
    known,
    only_run,
    pieces,
    unchecked,
    unknown_layout,
    value,
)
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program
from chpce_runners.system.facts import NodeFacts

METRICS = {
    name: Metric("GB/s", "higher", headline=name == "triad")
    for name in ("copy", "scale", "add", "triad")
}
_CUDA = "STREAM Benchmark implementation in CUDA"
_START = rf"^ {{0,8}}(?:(?:This system uses|Assuming) +\d+ bytes per|{_CUDA})"
_HEADER = r"^ {0,8}Function ++(?:(?:Best )?Rate|Avg \(\S{4,5}\) ++Best) \(?([MG]i?B/s)"
_ROW = re.compile(rf"^ {{0,8}}(Copy|Scale|Add|Triad):?+((?: *+{NUMBER}){{4,6}}+)$", re.MULTILINE)
_DOUBLE = 8
_PASSED, _FAILED = "Solution Validates", "Failed Validation"


class StreamParameters(MemoryParameters):
    """The entry of `stream` in a study. The arrays' size is fixed when STREAM is compiled."""

    path: str = "stream"
    openmp_threads: Count | None = None
    """Set from `threads`, and checked in the output to catch a build without OpenMP."""


class Stream(Benchmark[StreamParameters]):
    """Memory bandwidth over OpenMP threads."""

    parameters_type = StreamParameters
    subsystem = "memory"

    def metrics(self) -> Mapping[str, Metric]:
        return METRICS

    def program(self, study_folder: Path) -> Program:
        remedy = install_hint("compile stream.c with OpenMP, or use micro-stream")
        return Program(tool_path(self.parameters.path, study_folder), remedy=remedy)

    def resolve(self, facts: NodeFacts, layout: Layout) -> StreamParameters:
        found = {"openmp_threads": layout.threads, "last_cache_total": facts.last_cache_total}
        return self.parameters.model_copy(update=found)

    def task(self, executable: str, layout: Layout) -> Task:
        return Task((Step((executable,)),))

    def read(self, outputs: Mapping[str, str]) -> Reading:
        reading = only_run(outputs.get("stdout", ""), read_runs, "STREAM")
        threads = self.parameters.openmp_threads
        if not isinstance(reading, Run):
            return reading
        if threads and (reading.threads or 1) != threads:
            return Reading(
                problem=f"STREAM reports {reading.threads or 'no'} OpenMP threads and was given "
                f"{threads}; compile it with OpenMP (-fopenmp)"
            )
        cache, settings = self.parameters.last_cache_total, reading.parameters
        element = int(settings.get("element_bytes", 0)) or _DOUBLE
        remedy = f"compile it with -DSTREAM_ARRAY_SIZE={4 * cache // element}, or use micro-stream"
        size = element * int(settings.get("elements", 0))
        return warn_if_cached(reading, "each array", size, cache, remedy)


def read_runs(text: str) -> list[Run]:
    """Return the runs. Copies with interleaved lines ran simultaneously, and count as one run."""
    if "HPC Challenge Benchmark" in text:  # Its own STREAM tables are HPCC's results.
        text = re.sub(
            r"(?m)^Begin of S\w{1,5}STREAM section\.(?:\n(?!Begin of |End of |This is the).*+)*+",
            lambda section: "\n" * len(section[0]),
            text,
        )
    (_, before), *starts = pieces(text, _START)
    runs = [replace(_read("", table), at=at) for at, table in pieces(before, _HEADER)[1:]]
    waiting: list[tuple[int, str]] = []
    finished = 0
    for at, piece in starts:
        waiting.append((at, piece))
        # The CUDA version has no validation, and ends with its table.
        finished += piece.count("Triad:" if _CUDA in piece else _PASSED) + (_FAILED in piece)
        if finished >= len(waiting):
            begin = waiting[0][0]
            runs.append(_read_copies(text[begin : at + len(piece)], begin, len(waiting)))
            waiting, finished = [], 0
    # One of these runs was interrupted, so they only seem to be simultaneous.
    runs += [_read_single(piece, at) for at, piece in waiting]
    if len({len(run.copies) for run in runs}) > 1:
        note = "some copies ran at once, and nothing shows where a launch ends: all count as one"
        return [replace(combine(runs), note=note)]
    return runs


def _read_copies(text: str, at: int, copies: int) -> Run:
    if copies == 1:
        return _read_single(text, at)
    found = _rows(text)
    rows = {name: [row for row in found if row[0].lower() == name] for name in METRICS}
    problem = _problem(text, min(map(len, rows.values())) >= copies)
    shared = replace(_read(text, ""), problem=problem, note=_note(text, copies), at=at)
    unit = first(_HEADER, text)
    each = [
        replace(shared, values=[one for row in own for one in value(row[0].lower(), row[1], unit)])
        for own in zip(*rows.values(), strict=False)
    ]
    return combine(each or [shared], copies)


def _read_single(text: str, at: int) -> Run:
    tables = pieces(text, _HEADER)
    run = replace(_read(text, tables[1][1] if tables[1:] else ""), at=at)
    if not tables[1:]:
        run = replace(run, problem=_problem(text, whole=False))
    if tables[2:]:
        run = replace(run, problem="the tables of several copies are mixed, and some are missing")
    return run


def _read(settings: str, table: str) -> Run:
    unit, found = first(_HEADER, table), _rows(table)
    rows = {row[0].lower(): row for row in found}
    element = count(r"(\d{1,3}) bytes per (?:array|DOUBLE)", settings)
    on_gpu = _CUDA in settings
    if on_gpu and "(single precision)" in settings:
        element = 4
    return Run(
        benchmark="stream",
        values=[one for name, row in rows.items() for one in value(name, row[1], unit)],
        metrics=METRICS,
        details=[
            one
            for name, row in rows.items()
            for which, seconds in zip(("mean", "min", "max"), row[2:], strict=True)
            for one in value(f"{name}_{which}_time", seconds, "s")
        ],
        problem=MIXED if len(found) > len(rows) else _problem(table, len(rows) == len(METRICS)),
        note=_note(table, 1),
        parameters=known(
            elements=count(r"^ {0,8}(?:Total Aggregate )?Array size *= *(\d+)[ ,\n]", settings),
            element_bytes=None if element == _DOUBLE else element,
            device="gpu" if on_gpu else None,
            array_size=(on_gpu and first(r"precision\) = *(\S{1,20} \wi?B)", settings)) or None,
        ),
        ranks=count(r"Data is distributed across (\d+) MPI ranks", settings),
        threads_per_rank=count(r"Number of Threads counted[a-zA-Z 0]{0,20}= *(\d+)\n", settings)
        or count(r"Number of Threads[a-zA-Z ]{0,40}= *(\d+)\n", settings),
    )


def _rows(text: str) -> list[list[str]]:
    """Return each row's kernel, its best rate, and its mean, least and greatest time."""
    # Some builds print the mean and the worst rate on either side of the best.
    width = 6 if "Worst (" in text else 4
    rows = ((name, cells.split()) for name, cells in _ROW.findall(text))
    return [[name, own[width == 6], *own[-3:]] for name, own in rows if len(own) == width]


def _problem(text: str, whole: bool) -> str:
    if _FAILED in text:
        return "STREAM's own validation failed, though it still prints rates"
    if whole:
        return ""
    ended = _PASSED in text or re.search(r"Triad.{0,300}\n", text)
    return unknown_layout("table") if ended else cut_short("whole table")


def _note(text: str, copies: int) -> str:
    return unchecked("validation") if text.count(_PASSED) < copies else ""


FORMAT = Format(
    ("bytes per array", "bytes per DOUBLE", "Triad:", "| Triad", _CUDA),
    read_runs,
    mpi=False,
    description="Memory bandwidth (STREAM)",
    metric_names={"*": "{} bandwidth"},
)
