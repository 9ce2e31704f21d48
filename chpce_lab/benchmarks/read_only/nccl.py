"""The tables of nccl-tests and rccl-tests."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from chpce_lab.model import Metric, Value
from chpce_lab.readers.formats import Format
from chpce_lab.readers.precision import inverse, most_precise
from chpce_lab.readers.runs import (
    COUNT,
    NUMBER,
    Run,
    cut_short,
    first,
    known,
    measured,
    pieces,
    unchecked,
    unknown_layout,
    value,
)

Row = list[str]
"""The size, and then the measured cells: first those out of place, then those in place."""

_HEADER = r"^# ++size ++count .{0,200}busbw.{0,200}\n"
_END = "# Avg bus bandwidth"
_UNITS = {"latency": "us", "bandwidth": "GB/s", "bus_bandwidth": "GB/s"}
_TIMESTAMP = re.compile(r" ++\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$")


def read_runs(text: str) -> list[Run]:
    """Return one run for each table, data type, reduction and root."""
    # With NCCL_DEBUG, the first rank's messages land in the middle of its rows.
    for host in set(re.findall(r"# ++Rank ++0 .{0,40}? on ++(\S{1,200}) device", text)[:100]):
        text = re.sub(rf"{re.escape(host)}:\d+:\d+ \[\d+\] NCCL INFO .*+\n", "", text)
    parts = pieces(text, _HEADER)
    # A script's loop may name its program once, above all of its tables.
    only = names if len(set(names := _collectives(text))) == 1 else []
    runs = [
        replace(run, at=at)
        for (_, before), (at, table) in pairwise(parts)
        for run in _read(before.rpartition(_END)[2], table, only)
    ]
    if "# nThread" in parts[-1][1]:
        runs.append(Run(benchmark="nccl", problem=cut_short("table"), at=len(text)))
    return runs


def _collectives(text: str) -> list[str]:
    return re.findall(r"\b([a-z_]{1,40})_perf(?:_mpi)?\b", text.replace("concluded: ", "_ended"))


def _read(before: str, text: str, only: Sequence[str]) -> Iterator[Run]:
    table, ended, rest = text.partition(_END)
    header, *lines = table.split("\n")
    headings = [word for word in header.split() if word != "timestamp"]
    width = len(headings) - headings.index("algbw") + 1 if "algbw" in headings else 0
    passes = _passes(lines[:-1], width)
    problem = "" if ended else cut_short("average bandwidth")
    if ended and not passes:
        problem = unknown_layout("table")
    elif re.search(r"Out of bounds values *+: *+\d+ FAILED", table):
        problem = "the check of nccl-tests found wrong values, though it still prints rates"
    names = _collectives(before) or only
    notes = [] if names else ["the output does not name its collective; label runs that differ"]
    if re.search(r"validation: 0", before):
        notes.append(unchecked("validation"))
    run = Run(
        benchmark="nccl",
        problem=problem,
        note="; ".join(notes),
        ranks=len(set(re.findall(r"(?m)^# ++Rank ++(\d+) ", before))) or None,
    )
    if not passes:
        yield run
    average = first(rf"\A *+: ({NUMBER})[ \n]", rest) if len(passes) == 1 else ""
    for (datatype, *labels), rows in passes:
        values = [one for row in rows for one in _values(row)]
        values += value("average_bus_bandwidth", average, "GB/s", size=int(rows[-1][0]))
        # The ratio of the two bandwidths is what tells most collectives apart.
        plain, bus = measured(rows[-1][2]), measured(rows[-1][3])
        ratio = bus / plain if plain and bus and plain > 1 and not names else 0
        yield replace(
            run,
            values=values,
            metrics=_metrics(values, int(rows[0][0]), int(rows[-1][0])),
            subject=f"a collective whose busbw is {ratio:.1f} times its algbw" if ratio else "",
            parameters=known(
                collective=names[-1] if names else None,
                datatype=datatype,
                reduction=next((w for w in labels if w.isalpha() and w != "none"), None),
                root=next((int(w) for w in labels if re.fullmatch(COUNT, w)), None),
            ),
        )


def _passes(lines: Sequence[str], width: int) -> list[tuple[tuple[str, ...], list[Row]]]:
    """Return each pass over the sizes, with the cells that label it. `width` cells are measured."""
    by_labels: dict[tuple[str, ...], list[list[Row]]] = defaultdict(list)
    for line in lines if width >= 6 else ():
        cells = _TIMESTAMP.sub("", line[:1000]).split()
        if not width + 3 <= len(cells) <= width + 5 or not re.fullmatch(COUNT, cells[0]):
            continue
        # Sizes that are too small to share among the ranks are printed as 0.
        if size := int(cells[0]):
            own = by_labels[tuple(cells[2:-width])]
            if not own or size <= int(own[-1][0][0]):
                own.append([])
            if not own[-1] or size > int(own[-1][-1][0]):
                own[-1].append([cells[0], *cells[-width:]])
    return [(labels, rows) for labels, own in by_labels.items() for rows in own]


def _values(row: Row) -> Iterator[Value]:
    size, half = int(row[0]), 1 + len(row) // 2
    for place, cells in (("", row[1:4]), ("in_place_", row[half : half + 3])):
        times, speeds, buses = (
            value(place + name, cell, unit, size=size)
            for (name, unit), cell in zip(_UNITS.items(), cells, strict=True)
        )
        yield from times + buses
        yield from (most_precise(one, [inverse(size / 1e3, t) for t in times]) for one in speeds)


def _metrics(values: Sequence[Value], smallest: int, largest: int) -> dict[str, Metric]:
    """Latency is headline at the smallest size, and bus bandwidth at the largest."""
    headline = {"latency": {"size": [smallest]}, "bus_bandwidth": {"size": [largest]}}
    return {
        name: Metric(
            unit, "lower" if unit == "us" else "higher", name in headline, headline.get(name, {})
        )
        for name, unit in {one.metric: one.unit for one in values}.items()
    }


FORMAT = Format(
    ("busbw", "# nThread"),
    read_runs,
    subsystem="interconnect",
    byte_dimensions=("size",),
    description="GPU collectives (NCCL tests)",
)
