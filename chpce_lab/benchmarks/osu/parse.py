"""Reading the tables of the OSU micro-benchmarks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from chpce_lab.benchmarks.common.messages import message_metrics
from chpce_lab.model import Key, Metric, Value
from chpce_lab.readers.formats import Format
from chpce_lab.readers.jobs import FLUX_FAILURE, JOB_KILLED, job_failure
from chpce_lab.readers.precision import most_precise, scaled
from chpce_lab.readers.runs import (
    COUNT,
    MIXED,
    NUMBER,
    Run,
    count,
    cut_short,
    first,
    known,
    pieces,
    unknown_layout,
    value,
)

_TITLE = r"^# OSU ([\w-]{1,20}) (.{1,100}?) Test\b"
_HEADER = r"^(?:# ?Size|(?:#| ) *+(?:Size .{0,99}(?:\(us\)|B/s)|Avg Latency|Overall\(us\)))"
# These tests refuse to run on any other number of ranks.
_TWO_RANKS = re.compile(
    r"^osu-(?:(?:cuda|rocm|openacc)-)?"
    r"(?:latency|bw|bibw|multi-(?:thread|process)|put|get|accumulate|fetch|compare)"
)
_NAMES = {
    "latency": "latency",
    "bandwidth": "bw",
    "bi-directional bandwidth": "bibw",
    "multiple bandwidth / message rate": "mbw-mr",
    "multi latency": "multi-lat",
}
_HEADING = re.compile(
    r"(?:(Avg|Min|Max|P\d\d Tail) )?(Latency|Lat|Bandwidth|Bi-Bandwidth|BW) ?\((?:us|MB/s)\)"
    r"|(?:(?:Pure|Min|Max) Comm\.|Coll\. Init|Transmit Size|\S++)"
)
_OTHER_COLUMNS = {
    "MB/s": "bandwidth",
    "Messages/s": "message_rate",
    "Overall(us)": "latency",
    "Pure Comm.": "communication_time",
}
_DEFAULT_LAST_SIZE = 2**20


def read_runs(text: str) -> list[Run]:
    """Return one run for each table.

    OSU prints no end marker, so an interrupted run is recognised by the scheduler's messages.
    """
    runs: list[Run] = []
    for (_, before), (at, piece) in pairwise(pieces(text, _TITLE)):
        last = at + len(piece) == len(text)
        failure = FLUX_FAILURE.search(before + piece if last else before)
        for run in _read(piece):
            if failure:
                whole = not run.problem and not _stops_early(run)
                run = replace(run, problem=job_failure(failure), whole=whole)
            runs.append(replace(run, at=at))
    return _mark_truncated(runs)


def _read(text: str) -> Iterator[Run]:
    title = re.match(_TITLE, text)
    assert title
    if title[2] in ("Hello World", "Init"):
        return
    name = _name(title[1], title[2])
    datatypes = text.split("# Datatype:", 2)
    own = "".join(datatypes[:2])
    pairs = count(r"\[ pairs: (\d+) \]", own)
    run = Run(
        benchmark=name,
        parameters=known(
            window=count(r"\[ window size: (\d+) \]", own),
            window_kind=first(r"^# Window creation: (\S{1,60})\n", own),
            synchronization=first(r"^# Synchronization: (\S{1,60})\n", own),
            datatype="derived" if "Transmit Size" in own else None,
            buffers="".join(re.findall(r"\((M?[HDM])\)", first(r"^# Send Buffer on (.*)", own))),
        ),
        note="of its datatypes, only the first is read" if datatypes[2:] else "",
        ranks=pairs and 2 * pairs,
        required_ranks=2 if _TWO_RANKS.search(name) else None,
        open_ended=True,
    )
    if "window size: varied" in own:
        yield from _read_windows(own, run)
        return
    for _, table in pieces(own, _HEADER)[1:] or [(0, "\n" + own)]:
        header, _, body = table.partition("\n")
        columns = _columns(header.lstrip("# ")[:400])
        yield _with_rows(run, columns, *_rows(body, columns), table)


def _read_windows(text: str, run: Run) -> Iterator[Run]:
    """Yield a run for each window size of `osu_mbw_mr -V`, whose rates are in a second table."""
    tables = pieces(text, rf"^#(?: ++{COUNT}){{1,64}}+$")[1:3]
    if not tables:
        yield _with_rows(run, [], [], "", text)
        return
    windows = tables[0][1].partition("\n")[0].split()[1:]
    read = [_rows(table.partition("\n")[2], ["size", *windows]) for _, table in tables]
    (speeds, problem), (rates, _) = read[0], read[-1]
    has_rates = len(tables) > 1 and len(rates) == len(speeds)
    columns = ["size", "bandwidth", "message_rate"][: 2 + has_rates]
    for at, window in enumerate(windows, start=1):
        both = zip(speeds, rates if has_rates else speeds, strict=True)
        rows = [[speed[0], speed[at], rate[at]][: len(columns)] for speed, rate in both]
        own = replace(run, parameters={**run.parameters, "window": int(window)})
        yield _with_rows(own, columns, rows, problem, text)


def _with_rows(
    run: Run, columns: Sequence[str], rows: Sequence[Sequence[str]], problem: str, text: str
) -> Run:
    sizes = [int(row[0]) for row in rows] if "size" in columns else []
    metrics = message_metrics(filter(None, columns[bool(sizes) :]), sizes) if rows else {}
    values = [one for row in rows for one in _values(row, columns, metrics)]
    return replace(
        run, values=values, metrics=metrics, problem=problem or _problem(text, rows, sizes)
    )


def _name(model: str, title: str) -> str:
    test = title.lower()
    if test not in _NAMES:
        test = test.replace("all-to-all", "alltoall").replace(" personalized exchange", "")
        test = test.removesuffix(" latency").replace("non-blocking ", "i")
    name = re.sub(r"[^a-z0-9]+", "-", _NAMES.get(test, test))
    flavour = model.lower().removeprefix("mpi").strip("-_")
    return "-".join(filter(None, ["osu", flavour, name.strip("-")]))


def _columns(header: str) -> list[str]:
    """Return the metric of each column, or "" where it is not a measurement."""
    columns = []
    for heading in _HEADING.finditer(header):
        if heading[2]:
            which = (heading[1] or "avg").split()[0].lower()
            quantity = "latency" if heading[2].startswith("Lat") else "bandwidth"
            columns.append(quantity if which == "avg" else f"{which}_{quantity}")
        elif heading[0] != "(us)":
            columns.append("size" if heading[0] == "Size" else _OTHER_COLUMNS.get(heading[0], ""))
    return columns


def _rows(text: str, columns: Sequence[str]) -> tuple[list[list[str]], str]:
    """Return the table's rows, and its problem or ""."""
    sized = columns[:1] == ["size"]
    start = rf" *+{COUNT} ++\d++\.\d" if sized else r" *+\d++\.\d"
    row = re.compile(
        rf"(?={start})(?: *+(?:{NUMBER}|Pass|Fail|-?nan|inf)(?= |$)){{{len(columns)}}}"
    )
    rows: list[list[str]] = []
    *whole, unended = text.split("\n")
    width, previous = 0, 0
    for number, line in enumerate(whole):
        if row.fullmatch(line):
            if rows and (not sized or int(line.split()[0]) <= int(rows[-1][0])):
                return rows, MIXED if number == previous + 1 else ""
            rows.append(line.split())
            width, previous = len(line), number
        elif rows and line.startswith("#"):
            return rows, ""
    if not unended.lstrip()[:1].isdigit():
        return rows, ""
    # A last row without a line break is complete if it is as wide as the row above.
    if row.fullmatch(unended) and len(unended) == width:
        return [*rows, unended.split()], ""
    return rows, "the run was cut short in the middle of a row"


def _values(
    row: Sequence[str], columns: Sequence[str], metrics: Mapping[str, Metric]
) -> list[Value]:
    keys: dict[str, Key] = {"size": int(row[0])} if "size" in columns else {}
    values = [
        one
        for name, cell in zip(columns, row, strict=True)
        if name in metrics
        for one in value(name, cell, metrics[name].unit, **keys)
    ]
    if not keys or "message_rate" not in metrics:
        return values
    # Small messages leave MB/s with few digits, and large ones do so for messages per second.
    megabytes = int(row[0]) / 1e6
    by_name = {one.metric: one for one in values}
    if megabytes and (rate := by_name.get("message_rate")) and (speed := by_name.get("bandwidth")):
        by_name["bandwidth"] = most_precise(speed, [scaled(rate, megabytes)])
        by_name["message_rate"] = most_precise(rate, [scaled(speed, 1 / megabytes)])
    return list(by_name.values())


def _problem(text: str, rows: Sequence[Sequence[str]], sizes: Sequence[int]) -> str:
    if any("Fail" in row for row in rows):
        return "OSU's own validation failed"
    if (not rows or (sizes and sizes[-1] < _DEFAULT_LAST_SIZE)) and (
        killed := JOB_KILLED.search(text)
    ):
        return f"the run was cut short: {killed[0].strip('* ')}"
    if not rows and re.search(r"^[ |]*+\d[\d ,;|]{0,99}\.\d[-\d .,;|]*+\n", text, re.MULTILINE):
        return unknown_layout("table")
    return "" if rows else cut_short("row")


def _mark_truncated(runs: list[Run]) -> list[Run]:
    """Mark the last table as cut short if it stops before the previous table of its test does."""
    if not runs or runs[-1].problem:
        return runs
    last = runs[-1]
    earlier = next((r for r in reversed(runs[:-1]) if r.benchmark == last.benchmark), None)
    keys = [one.keys for one in last.values]
    longer = [one.keys for one in earlier.values] if earlier else []
    if len(keys) < len(longer) and longer[: len(keys)] == keys:
        problem = "the run was cut short: its table stops before that of the run above it"
        return [*runs[:-1], replace(last, problem=problem)]
    return runs


def _stops_early(run: Run) -> bool:
    sizes = [int(one.keys["size"]) for one in run.values if one.keys]
    return bool(sizes) and max(sizes) < _DEFAULT_LAST_SIZE


def _warn_if_short(run: Run) -> Run:
    """Warn if an imported table stops below 1 MiB, the least that OSU's defaults reach."""
    if run.problem or not _stops_early(run):
        return run
    warning = "its table stops below 1 MiB, so it was cut short unless -m or -M asked for that"
    return replace(run, note="; ".join(filter(None, [run.note, warning])))


FORMAT = Format(
    ("# OSU ",),
    lambda text: [_warn_if_short(run) for run in read_runs(text)],
    subsystem="interconnect",
    byte_dimensions=("size",),
    tools=("osu-*",),
    description="MPI messages (OSU)",
    metric_names={"min_latency": "Lowest latency", "max_latency": "Highest latency"},
)
