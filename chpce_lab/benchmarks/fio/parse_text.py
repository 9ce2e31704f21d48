"""Converting fio's default text output into the layout of its JSON report."""

import re
from typing import Any

from chpce_lab.model import Value
from chpce_lab.readers.precision import inverse, most_precise, scaled, step_of
from chpce_lab.readers.runs import COUNT, NUMBER, first, pieces, value

START = r"^Starting \d{1,9} (?:process|thread)"
SUMMARY = "Run status group"

_JOB = rf"^(.{{1,200}}?): \(groupid=({COUNT}), jobs=({COUNT})\): err= *(-?{COUNT})"
_SETTINGS = re.compile(
    rf"^(.{{1,200}}?): \(g=({COUNT})\): rw=(\w{{1,20}}), "
    r"bs=(?:\(R\) )?([^\s,/]{1,40})(?:, \(W\) |/)([^\s,/]{1,40})[,/]"
    rf".{{0,60}}? ioengine=(\S{{1,60}}), iodepth=({COUNT})\n",
    re.MULTILINE,
)
_DIRECTION = r"^ {1,4}(read|write|trim|mixed) ?: "
_RATES = re.compile(rf"IOPS=({NUMBER})([kM]?), BW=({NUMBER})([KMGT]i|[kMGT]|)B/s ")
# fio 2 counts in powers of 1024, and writes KB for KiB.
_OLD_RATES = re.compile(rf"bw= *({NUMBER}) ?([KMGT]?)i?B/s, iops= *({NUMBER})([KM]?) ?, runt=")
_FACTORS = {"": 1, "k": 1000} | {
    prefix + binary: base**power
    for power, prefix in enumerate("KMGT", start=1)
    for binary, base in (("i", 1024), ("", 1000))
}
_NANOSECONDS = {"nsec": 1, "usec": 10**3, "msec": 10**6}


def final_reports(text: str, started: bool) -> list[str]:
    """Return each report, except those of --status-interval, which a later one sums up.

    `started` says that the text begins with fio's start. Otherwise it is an excerpt.
    """
    reports: list[list[str]] = []
    (_, above), *jobs = pieces(text, _JOB)
    for _, job in jobs:
        if not reports or SUMMARY in reports[-1][-1]:
            reports.append([] if reports else [above])
        reports[-1].append(job)
    whole = list(map("".join, reports))
    pids = [*(first(r"pid=(\d+)", report) for report in whole), None]
    return [report for n, report in enumerate(whole) if not started or pids[n] != pids[n + 1]]


def as_report(before: str, text: str) -> dict[str, Any]:
    """Return the jobs of one report. `before` is the text above fio's start."""
    settings = {(found[0], found[1]): _options(*found[2:]) for found in _SETTINGS.findall(before)}
    jobs = []
    for _, part in pieces(text, _JOB)[1:]:
        head = re.match(_JOB, part)
        assert head
        options = settings.get((head[1], head[2]), {})
        job = {
            "jobname": head[1],
            "groupid": int(head[2]),
            "error": int(head[4]),
            "job options": {**options, "numjobs": head[3]},
        }
        totals = re.findall(COUNT, first(r"issued {0,9}(?:rwts?|r/w/d)?: total=(\S{1,99})", part))
        issued = dict(zip(("read", "write", "trim"), map(int, totals), strict=False))
        issued["mixed"] = sum(issued.values())
        for _, side in pieces(part, _DIRECTION)[1:]:
            name = first(_DIRECTION, side)
            job[name] = _direction(side, issued.get(name, 0), options.get("bs", ""))
        jobs.append(job)
    return {"jobs": jobs}


def _options(pattern: str, read: str, write: str, engine: str, depth: str) -> dict[str, str]:
    least, _, most = (write if pattern.endswith("write") else read).partition("-")
    size = least if least == most else f"{least}-{most}"
    return {"rw": pattern, "bs": size, "ioengine": engine, "iodepth": depth}


def _direction(text: str, issued: int, block: str) -> dict[str, Any]:
    """Return one direction of a job. JSON reports lack its `steps` and `derived`."""
    if rates := _RATES.search(text):
        operations = _figure(rates[1], _FACTORS[rates[2]])
        kib = _figure(rates[3], _FACTORS[rates[4]] / 1024)
    elif rates := _OLD_RATES.search(text):
        operations = _figure(rates[3], _FACTORS[rates[4]])
        kib = _figure(rates[1], _FACTORS[rates[2] and rates[2] + "i"] / 1024)
    else:
        return {}
    # The rates have three digits. The operations issued and the milliseconds have more.
    times = value("", first(rf"(?:/|runt= *)({COUNT})msec", text), "") if issued else []
    counted = [inverse(1000 * issued, time) for time in times]
    iops = most_precise(operations, counted)
    size = re.fullmatch(rf"({NUMBER})([KMGT]i|)B", block)
    moved = [scaled(iops, float(size[1]) * _FACTORS[size[2]] / 1024)] if size else []
    bandwidth = most_precise(kib, moved)
    side: dict[str, Any] = {
        "iops": round(iops.value, 3),
        "bw": round(bandwidth.value, 3),
        "lat_ns": {},
        "steps": {"iops": iops.step, "bw": bandwidth.step},
        "derived": {"iops": iops.derived, "bw": bandwidth.derived},
    }
    if mean := re.search(
        rf"^ {{1,8}}lat \(([num]sec)\): .{{0,60}}?avg= *({NUMBER}) ?,", text, re.M
    ):
        side["lat_ns"]["mean"] = float(mean[2]) * _NANOSECONDS[mean[1]]
        side["steps"]["mean"] = step_of(mean[2]) * _NANOSECONDS[mean[1]]
    tails = rf"clat percentiles \(([num]sec)\):(?s:.{{0,1000}}?)99\.00{{1,6}}th=\[ *({COUNT})\]"
    if tail := re.search(tails, text):
        side["clat_ns"] = {"percentile": {"99.000000": int(tail[2]) * _NANOSECONDS[tail[1]]}}
        side["steps"]["tail"] = _NANOSECONDS[tail[1]]
    return side


def _figure(text: str, factor: float) -> Value:
    return scaled(Value("", float(text), "", step=step_of(text)), factor)
