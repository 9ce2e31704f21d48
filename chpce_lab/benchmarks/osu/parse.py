"""Reading the tables of the OSU micro-benchmarks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from chpce_lab.benchmarks.common.messages import message_metrics
from chpce_lab.model import Key, Metric, Value
from chpce_lab.readers.formats import Format
from chpce_lab.readers.jobs import FLUX_FAILURE, JOB_KILLED, job_failure
from chpce_lab.readers.precision import most_precise, scaled
from chpce_lab.readers.runs import COUNT, NUMBER, Run, count, cut_short, first, known, pieces, value

_TITLE = r"^# OSU ([\w-]{1,20}) (.{1,100}?) Test\b"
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
# These refuse to start with any other number of ranks.
_TWO_RANKS = re.compile(r"osu-(?:cuda-|rocm-|openacc-)?(?:latency|bw|bibw)")


def read_runs(text: str) -> list[Run]:
    """Return one run for each table.

    OSU prints no end marker, so an interrupted run is recognised by the scheduler's messages.
    """
    parts = pieces(text, _TITLE)
    runs: list[Run] = []
    for (_, before), (at, piece) in pairwise(parts):
        if not (run := _read(piece)):
            continue
        last = at + len(piece) == len(text)
        if failure := FLUX_FAILURE.search(before + piece if last else before):
            sizes = (int(one.keys.get("size", _DEFAULT_LAST_SIZE)) for one in run.values)
            whole = not run.problem and max(sizes, default=0) >= _DEFAULT_LAST_SIZE
            run = replace(run, problem=job_failure(failure), whole=whole)
        if _TWO_RANKS.fullmatch(run.benchmark):
            run = replace(run, required_ranks=2)
        runs.append(replace(run, at=at))
    return _mark_truncated(runs)


def _read(text: str) -> Run | None:
    title = re.match(_TITLE, text)
    assert title
    if title[2] in ("Hello World", "Init"):
        return None
    header = re.search(r"^# ?((?:Size|Avg Latency|Overall\(us\)).{0,400})\n", text, re.MULTILINE)
    columns = _columns(header[1]) if header else []
    rows, cut = _rows(text[header.end() :], columns) if header else ([], False)
    sizes = [int(row[0]) for row in rows] if "size" in columns else []
    metrics = message_metrics(filter(None, columns[bool(sizes) :]), sizes) if rows else {}
    pairs = count(r"\[ pairs: (\d+) \]", text)
    return Run(
        benchmark=_name(title[1], title[2]),
        values=[one for row in rows for one in _values(row, columns, metrics)],
        metrics=metrics,
        problem=_problem(text, rows, sizes, cut),
        parameters=known(
            window=count(r"\[ window size: (\d+) \]", text),
            window_kind=first(r"^# Window creation: (\S{1,60})\n", text),
            synchronization=first(r"^# Synchronization: (\S{1,60})\n", text),
            datatype="derived" if header and "Transmit Size" in header[1] else None,
            buffers="".join(re.findall(r"\((M?[HDM])\)", first(r"^# Send Buffer on (.*)", text))),
        ),
        note="of its datatypes, only the first is read" if text.count("# Datatype:") > 1 else "",
        ranks=pairs and 2 * pairs,
        open_ended=True,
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


def _rows(text: str, columns: Sequence[str]) -> tuple[list[list[str]], bool]:
    """Return the table's rows, and whether the text ends in the middle of one."""
    sized = columns[:1] == ["size"]
    start = rf"{COUNT} ++\d++\.\d" if sized else r" *+\d++\.\d"
    row = re.compile(
        rf"(?={start})(?: *+(?:{NUMBER}|Pass|Fail|-?nan|inf)(?= |$)){{{len(columns)}}}"
    )
    rows: list[list[str]] = []
    *whole, unended = text.split("\n")
    width = 0
    for line in whole:
        if row.fullmatch(line):
            if rows and (not sized or int(line.split()[0]) <= int(rows[-1][0])):
                return rows, False
            rows.append(line.split())
            width = len(line)
        elif rows and line.startswith("#"):
            return rows, False
    if not unended.lstrip()[:1].isdigit():
        return rows, False
    # A last row without a line break is complete if it is as wide as the row above.
    if row.fullmatch(unended) and len(unended) == width:
        return [*rows, unended.split()], False
    return rows, True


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


def _problem(text: str, rows: Sequence[Sequence[str]], sizes: Sequence[int], cut: bool) -> str:
    if any("Fail" in row for row in rows):
        return "OSU's own validation failed"
    if cut:
        return "the run was cut short in the middle of a row"
    if (not rows or (sizes and sizes[-1] < _DEFAULT_LAST_SIZE)) and (
        killed := JOB_KILLED.search(text)
    ):
        return f"the run was cut short: {killed[0].strip('* ')}"
    if not rows and re.search(rf"^{COUNT} ++\d++\.\d.*+\n", text, re.MULTILINE):
        return "its table has a layout that is not read, such as that of osu_mbw_mr -V"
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


def _warn_if_short(run: Run) -> Run:
    """Warn if an imported table stops below 1 MiB, the least that OSU's defaults reach."""
    sizes = [int(one.keys["size"]) for one in run.values if one.keys]
    if run.problem or not sizes or max(sizes) >= _DEFAULT_LAST_SIZE:
        return run
    warning = "its table stops below 1 MiB, so it was cut short unless -m or -M asked for that"
    return replace(run, note="; ".join(filter(None, [run.note, warning])))


FORMAT = Format(
    ("# OSU ",),
    lambda text: [_warn_if_short(run) for run in read_runs(text)],
    subsystem="interconnect",
    byte_dimensions=("size",),
    tools=("osu-*",),
)
