"""Reading fio's reports."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from chpce_lab.benchmarks.fio import parse_text
from chpce_lab.errors import LabError
from chpce_lab.model import Key, Metric, Value
from chpce_lab.quantities import parse_size
from chpce_lab.readers.formats import Format
from chpce_lab.readers.json_reports import JsonObject, json_reports
from chpce_lab.readers.runs import Run, cut_short, measured, pieces, value

DIRECTIONS = ("read", "write", "trim", "mixed")
METRICS = {
    f"{direction}_{name}": metric
    for direction in DIRECTIONS
    for name, metric in {
        "bandwidth": Metric("MB/s", "higher", headline=True),
        "iops": Metric("1/s", "higher"),
        "latency": Metric("us", "lower"),
        "latency_p99": Metric("us", "lower"),
    }.items()
}
_START = r'\{\s{0,20}"fio version"'
_OPTIONS = {
    "rw": "pattern",
    "readwrite": "pattern",
    "bs": "block_size",
    "blocksize": "block_size",
    "size": "file_size",
    "filesize": "file_size",
    "iodepth": "depth",
    "ioengine": "engine",
    "direct": "direct",
    "rwmixread": "read_share",
    "fsync": "sync_every",
}
_JSON_STEPS = {"bw": 1, "iops": 1e-6, "mean": 1e-6, "tail": 1}
_ALL_CLIENTS = "All clients"
_ROUNDED = (
    "fio's text output names neither the file size nor direct I/O; label runs that differ in those"
)


def read_runs(text: str) -> list[Run]:
    """Return one run for each group of jobs. A group's jobs ran at once, and add up."""
    reports = json_reports(text, _START)
    if not reports:
        return list(_from_text(text))
    return [
        replace(run, at=at)
        for (at, report), (_, later) in pairwise([*reports, (0, None)])
        if not _is_interim(report, later)
        for run in _read(report)
    ]


def _from_text(text: str) -> Iterator[Run]:
    parts = pieces(text, parse_text.START)
    for (_, before), (at, piece) in pairwise([(0, ""), *parts]):
        started = bool(re.match(parse_text.START, piece))
        reports = parse_text.final_reports(piece, started)
        for own in reports or [piece] * started:
            if stop := re.search(r"fio: terminating on signal \d+", own):
                problem = f"the run was cut short: {stop[0]}"
            else:
                problem = "" if parse_text.SUMMARY in own else cut_short("Run status")
            for run in _read(parse_text.as_report(before if started else piece, own)):
                yield replace(run, at=at, problem=problem or run.problem, note=_ROUNDED)


def _is_interim(report: JsonObject | None, later: JsonObject | None) -> bool:
    """Tell whether `report` is a --status-interval report of the same run as `later`."""
    with suppress(AttributeError, LookupError, TypeError, OverflowError):
        if report and later:
            jobs = later["jobs"]
            timed = max(job.get(side, {}).get("runtime", 0) for job in jobs for side in DIRECTIONS)
            # `elapsed` is in whole seconds and rounded up, and covers the earlier groups too.
            age = max(timed, 1000 * (max(job["elapsed"] for job in jobs) - 2))
            began_before = 0 < later["timestamp_ms"] - report["timestamp_ms"] < age
            # Simultaneous copies overlap in time too, but differ in their names or files.
            return began_before and _identity(report) == _identity(later)
    return False


def _identity(report: JsonObject) -> object:
    jobs = [(job["jobname"], job.get("job options")) for job in report["jobs"]]
    return report.get("global options"), jobs


def _read(report: JsonObject | None) -> list[Run]:
    if report is None:
        return [Run(benchmark="fio", problem=cut_short("whole JSON report"))]
    try:
        return list(_groups(report)) or [Run(benchmark="fio", problem="fio ran no job")]
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
        return [Run(benchmark="fio", problem="the JSON report is not laid out as fio's")]


def _groups(report: JsonObject) -> Iterator[Run]:
    entries = report.get("jobs") or report.get("client_stats") or []
    groups = defaultdict(list)
    for job in entries:
        if job["jobname"] != _ALL_CLIENTS:
            groups[job.get("groupid")].append(job)
    totals = [job for job in entries if job["jobname"] == _ALL_CLIENTS and len(groups) == 1]
    for jobs in groups.values():
        options = [{**report.get("global options", {}), **j.get("job options", {})} for j in jobs]
        errors = [job["error"] for job in jobs if job.get("error")]
        workers = len(jobs)
        if workers == 1:  # With group_reporting, one entry stands for all of a job's clones.
            workers = int(options[0].get("numjobs", 1))
        yield Run(
            benchmark="fio",
            values=_sum(totals or jobs),
            metrics=METRICS,
            details=[
                replace(one, metric=f"{one.metric}_of_job", keys={"job_number": number})
                for number, job in enumerate(jobs if len(jobs) > 1 else ())
                for one in _sum([job])
            ],
            problem=f"a job of fio ended with error {errors[0]}" if errors else "",
            # Old versions print no options, so their jobs are told apart by name.
            parameters=_parameters(options) or {"job": str(jobs[0]["jobname"])[:100]},
            threads_per_rank=workers if any(options) and 0 < workers < 2**31 else None,
        )


def _parameters(options: Sequence[JsonObject]) -> dict[str, Key]:
    found: dict[str, dict[Key, None]] = defaultdict(dict)
    for own in options:
        for option in (name for name in _OPTIONS if name in own):
            setting: Key = str(own[option])[:100]
            if _OPTIONS[option].endswith("size"):
                with suppress(LabError):  # To fio, 4k and 4kB are both 4096 bytes.
                    setting = parse_size(re.sub(r"(?i)(?<=[kmgt])b$", "", str(setting)))
            elif str(setting).isdecimal():
                setting = int(setting)
            found[_OPTIONS[option]][setting] = None
    return {
        name: next(iter(settings)) if len(settings) == 1 else "+".join(map(str, settings))
        for name, settings in found.items()
    }


def _sum(jobs: Sequence[JsonObject]) -> list[Value]:
    values: list[Value] = []
    for direction in DIRECTIONS:
        # With unified_rw_reporting=both, `mixed` repeats the other directions.
        if direction == "mixed" and values:
            break
        active = [job[direction] for job in jobs if measured(job.get(direction, {}).get("iops"))]
        if not active:
            continue
        operations = sum(side["iops"] for side in active)
        suffix, unit = ("_ns", "ns") if "lat_ns" in active[0] else ("", "us")
        means = (side["iops"] * side.get(f"lat{suffix}", {}).get("mean", 0) for side in active)
        tails = (side.get(f"clat{suffix}", {}).get("percentile", {}) for side in active)
        slowest = max(tail.get("99.000000", 0) for tail in tails)
        steps = {
            name: [float(side.get("steps", {}).get(name, step)) for side in active]
            for name, step in _JSON_STEPS.items()
        }
        derived = {"bandwidth": _derived(active, "bw"), "iops": _derived(active, "iops")}
        for name, number, own_unit, step in (
            ("bandwidth", sum(side["bw"] for side in active), "KiB/s", sum(steps["bw"])),
            ("iops", operations, "1/s", sum(steps["iops"])),
            ("latency", round(sum(means) / operations, 6), unit, max(steps["mean"])),
            ("latency_p99", slowest, unit, max(steps["tail"])),
        ):
            found = value(f"{direction}_{name}", number, own_unit)
            values += [replace(one, step=step, derived=derived.get(name)) for one in found]
    return values


def _derived(sides: Sequence[JsonObject], name: str) -> float | None:
    found = [side.get("derived", {}).get(name) for side in sides]
    total = sum(better or side[name] for better, side in zip(found, sides, strict=True))
    return float(total) if any(found) else None


FORMAT = Format(
    ('"fio version"', "(groupid=", ": (g="),
    read_runs,
    mpi=False,
    description="File reads and writes (fio)",
    metric_names={
        f"{direction}_{name}": f"{direction.capitalize()} {words}"
        for direction in DIRECTIONS
        for name, words in {"iops": "operations", "latency_p99": "latency, 99th percentile"}.items()
    },
)
