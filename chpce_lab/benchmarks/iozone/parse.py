"""Reading IOzone: its table by file and record size, and its throughput mode."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from chpce_lab.benchmarks.common.storage import PAGE_CACHE
from chpce_lab.benchmarks.iozone.parse_table import read_rows
from chpce_lab.model import Key, Metric, Value
from chpce_lab.readers.formats import Format
from chpce_lab.readers.runs import (
    NUMBER,
    Run,
    count,
    cut_short,
    each_run,
    first,
    known,
    unknown_layout,
    value,
)

_BANNER = r"Iozone: Performance Test of File I/O"
_END = "iozone test complete"
_HEADLINE = ("write", "read", "random_write", "strided_read")
_WORKERS = {
    "initial writers": "write",
    "rewriters": "rewrite",
    "readers": "read",
    "re-readers": "reread",
    "reverse readers": "backward_read",
    "stride readers": "strided_read",
    "random readers": "random_read",
    "mixed workload": "mixed",
    "random writers": "random_write",
    "pwrite writers": "pwrite",
    "pread readers": "pread",
    "fwriters": "fwrite",
    "freaders": "fread",
}
_THROUGHPUT = re.compile(
    rf"^ *+(?:Children see throughput for +\d+ ([a-z -]{{1,30}}?)"
    rf"|(Parent) sees throughput for .{{1,40}}?|(Min|Max|Avg) throughput per \w+)"
    rf" *+= *+({NUMBER}) \S+/sec",
    re.MULTILINE,
)
_SETTINGS = {
    "direct": "O_DIRECT feature enabled",
    "fsync": "Include fsync in write timing",
    "sync": "SYNC Mode",
    "mmap": "Using mmap files",
    "aio": "POSIX async I/O",
}
_INVALID = (
    "Performance measurements are invalid in this mode",
    "Results not accurate",
    "Error in file: Found",
    "Dedup mis-compare",
)
_DOUBTFUL = ("Performance measurements may be invalid", "reported inaccurate results")


def metrics_of(
    names: Iterable[str], largest: Mapping[str, Key], unit: str = "MB/s"
) -> dict[str, Metric]:
    """Describe operations. A few are headline, at the largest file and record."""
    names = list(names)
    headline = set(_HEADLINE).intersection(names) or names[:1]
    at = {key: [size] for key, size in largest.items()}
    metric = Metric(unit, "lower" if unit == "us" else "higher")
    return {
        name: replace(metric, headline=True, headline_at=at) if name in headline else metric
        for name in names
    }


def read_runs(text: str) -> list[Run]:
    """Return the runs. A repeated pair of sizes in a table starts a new run."""
    return each_run(text, _BANNER, _read, excerpt=" reclen ", end=_END)


def _read(text: str) -> Iterator[Run]:
    body, ended, _ = text.partition(_END)
    benchmark, unit = "iozone", "KiB/s"
    if "operations per second" in body:
        benchmark, unit = "iozone-ops", "1/s"
    elif "microseconds per operation" in body:
        benchmark, unit = "iozone-latency", "us"
    # Scripts often save only the table, so the last line is required only after a preamble.
    has_preamble = "Run began" in body
    problem = cut_short("end") if has_preamble and not ended else ""
    if notice := next((line for line in _INVALID if line in body), ""):
        problem = f"IOzone disowns its results: {notice}"
    notes = [f"IOzone doubts its results: {line}" for line in _DOUBTFUL if line in body]
    flags = ",".join(name for name, line in _SETTINGS.items() if line in body) or "buffered"
    notes += [PAGE_CACHE] if has_preamble and "direct" not in flags else []
    run = Run(
        benchmark=benchmark,
        problem=problem,
        open_ended=not ended,
        note="; ".join(notes),
        parameters=known(access=flags if has_preamble else None),
        threads_per_rank=count(r"Throughput test with (\d+) (?:process|thread)", body),
    )
    if run.threads_per_rank:
        yield from _read_throughput(body, run, unit)
        return
    tables = list(read_rows(body, unit))
    for values, row_problem in tables or [
        ([], unknown_layout("table") if ended else cut_short("row"))
    ]:
        early = not ended and _stops_within_a_file_size(values)
        reason = (
            row_problem or problem or (cut_short("rows for the largest records") if early else "")
        )
        yield _with_values(replace(run, problem=reason), values, unit)


def _stops_within_a_file_size(values: Sequence[Value]) -> bool:
    """Tell whether the last file size lacks a record size that a smaller file has."""
    rows = [(int(one.keys["file_size"]), int(one.keys["record_size"])) for one in values]
    reached = max((record for file, record in rows if file == rows[-1][0]), default=0)
    return any(file < rows[-1][0] and record > reached for file, record in rows)


def _read_throughput(body: str, run: Run, unit: str) -> Iterator[Run]:
    """Yield a run for each number of processes. With -l and -u there are several."""
    for part in body.split("Throughput test with ")[1:]:
        sizes = re.search(r"writes a (\d{1,15}) [kK][Bb]yte file in (\d{1,15}) [kK][Bb]yte", part)
        kib = zip(("file_size", "record_size"), sizes.groups() if sizes else (), strict=False)
        keys: dict[str, Key] = {key: 1024 * int(size) for key, size in kib}
        values, details, name = [], [], ""
        for workers, parent, statistic, figure in _THROUGHPUT.findall(part):
            name = _WORKERS.get(workers, re.sub(r"\W+", "_", workers)) or name
            if workers:
                values += value(name, figure, unit, **keys)
            else:
                which = "seen_by_parent" if parent else f"{statistic.lower()}_of_process"
                details += value(f"{name}_{which}", figure, unit, **keys)
        processes = int(first(r"\A(\d{1,9}) ", part) or 0) or None
        own = replace(run, details=details, threads_per_rank=processes)
        yield _with_values(own, values, unit)


def _with_values(run: Run, values: Sequence[Value], unit: str) -> Run:
    largest = max((one.keys for one in values), key=lambda keys: [*keys.values()], default={})
    names = dict.fromkeys(one.metric for one in values)
    metrics = metrics_of(names, largest, "MB/s" if unit == "KiB/s" else unit)
    return replace(run, values=values, metrics=metrics)


FORMAT = Format(
    (_BANNER, " reclen "),
    read_runs,
    mpi=False,
    subsystem="disk",
    byte_dimensions=("file_size", "record_size"),
    tools=("iozone*",),
    description="File reads and writes (IOzone)",
)
