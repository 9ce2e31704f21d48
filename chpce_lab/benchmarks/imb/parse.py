"""Reading the tables of the Intel MPI Benchmarks."""

import re
from collections.abc import Iterator, Sequence

from chpce_lab.benchmarks.common.messages import message_metrics
from chpce_lab.model import Key, Value
from chpce_lab.readers.formats import Format
from chpce_lab.readers.precision import agree, inverse, with_inverses
from chpce_lab.readers.runs import (
    COUNT,
    MIXED,
    Run,
    count,
    cut_short,
    first,
    known,
    pieces,
    unknown_layout,
    value,
)

_START = r"^# {1,8}Intel ?\(R\) MPI Benchmark"
_TABLE = r"^# Benchmarking (\S{1,60})"
_END = "All processes entering MPI_Finalize"
_METRICS = {
    "t[usec]": "latency",
    "t_avg[usec]": "latency",
    "t_ovrl[usec]": "latency",
    "t_min[usec]": "min_latency",
    "t_max[usec]": "max_latency",
    "t_pure[usec]": "communication_time",
    "Mbytes/sec": "bandwidth",
    "Msg/sec": "message_rate",
}
# One, two or four messages count, and a megabyte is 10^6 or 2^20 bytes.
_BYTES_COUNTED = [messages * 1e6 / mega for messages in (1, 2, 4) for mega in (1e6, 2**20)]
_KEYS = {"#bytes": "size", "Group": "group"}


def read_runs(text: str) -> list[Run]:
    """Return one run for each table, that is for each test and number of processes."""
    return [run for at, piece in pieces(text, _START) for run in _read_tables(piece, at)]


def _read_tables(text: str, at: int) -> Iterator[Run]:
    (_, preamble), *tables = pieces(text, _TABLE)
    largest = count(r"^# Maximum message length in bytes: +(\d+)\n", preamble)
    if not tables and re.match(_START, text):
        yield Run(benchmark="imb", problem=cut_short("table"), at=at)
    for number, (offset, table) in enumerate(tables, start=1):
        yield _read(table, at + offset, largest, number < len(tables) or _END in table)


def _read(text: str, at: int, largest: int | None, ended: bool) -> Run:
    header = re.search(r"^ *+((?:Group +)?#(?:bytes|repetitions).{0,300})\n", text, re.MULTILINE)
    columns = header[1].split() if header else []
    rows, unmeasured = [], 0
    for line in text[header.end() :].partition(_END)[0].split("\n")[:-1] if header else ():
        cells = line.split()
        if "out-of-mem" in line or "time-out" in line or "int-overflow" in line:
            unmeasured += 1
        elif len(cells) == len(columns):
            row = dict(zip(columns, cells, strict=True))
            if all(re.fullmatch(COUNT, row.get(c, "0")) for c in (*_KEYS, "#repetitions")):
                rows.append(row)
    sizes = sorted({int(row["#bytes"]) for row in rows if "#bytes" in row})
    measured_columns = [name for name in columns if name in _METRICS]
    metrics = message_metrics([_METRICS[name] for name in measured_columns], sizes)
    by_row: list[list[Value]] = []
    for row in rows:
        keys: dict[str, Key] = {key: int(row[name]) for name, key in _KEYS.items() if name in row}
        by_row.append([])
        for name in measured_columns:
            by_row[-1] += value(_METRICS[name], row[name], metrics[_METRICS[name]].unit, **keys)
    groups = count(r"^# \( *(\d+) groups of", text)
    ranks = count(r"^# #processes = (\d+)\n", text) or count(r"groups of +(\d+) processes", text)
    problem = "" if ended or (largest and largest in sizes) else cut_short("end")
    if ended and not rows and not unmeasured:
        problem = unknown_layout("table")
    if len({tuple(map(row.get, _KEYS)) for row in rows}) < len(rows):
        problem = MIXED
    if any(row.get("defects", "0").strip("0.") for row in rows):
        problem = "IMB's own check found defects in the data"
    elif "defects" in columns:
        problem = problem or "IMB was built with CHECK, under which its timings are not valid"
    return Run(
        benchmark="imb-" + re.sub(r"[^a-z0-9]+", "-", first(_TABLE, text).lower()),
        values=_with_precise_times(by_row, columns),
        metrics=metrics,
        problem=problem,
        note=f"IMB left out {unmeasured} sizes, for lack of memory or time" if unmeasured else "",
        parameters=known(groups=groups, mode=first(r"^# +MODE: (\S{1,20})\n", text).lower()),
        ranks=ranks and ranks * (groups or 1),
        at=at,
    )


def _with_precise_times(rows: Sequence[list[Value]], columns: Sequence[str]) -> list[Value]:
    """Return the rows' values, with a short time taken from the bandwidth, or the reverse.

    The bytes that count for a message depend on the test and on IMB's version. They are used only
    if one choice fits every row.
    """
    time = "max_latency" if "t_max[usec]" in columns else "latency"
    by_name = ({one.metric: one for one in row} for row in rows)
    pairs = [(row[time], row["bandwidth"]) for row in by_name if {time, "bandwidth"} <= row.keys()]
    fitting = [
        factor
        for factor in _BYTES_COUNTED
        if all(agree(rate, inverse(factor * _size(rate), taken)) for taken, rate in pairs)
    ]
    if len(fitting) == 1:
        rows = [with_inverses(r, (time, "bandwidth", fitting[0] * _size(r[0]))) for r in rows if r]
    return [one for row in rows for one in row]


def _size(found: Value) -> int:
    return int(found.keys.get("size", 0))


FORMAT = Format(
    ("MPI Benchmark", "#repetitions"),
    read_runs,
    subsystem="interconnect",
    byte_dimensions=("size",),
    tools=("imb-*",),
    description="MPI messages (IMB)",
    metric_names={"min_latency": "Lowest latency", "max_latency": "Highest latency"},
)
