"""BabelStream's table, as text or with --csv."""

import re
from collections.abc import Iterator
from itertools import pairwise

from chpce_lab.model import Metric
from chpce_lab.readers.formats import Format
from chpce_lab.readers.runs import (
    COUNT,
    MIXED,
    NUMBER,
    Run,
    cut_short,
    each_run,
    first,
    known,
    pieces,
    unknown_layout,
    value,
)

_KERNELS = ("copy", "mul", "add", "triad", "dot", "nstream")
_BANNER = r"^(?:BabelStream|GPU-STREAM)\n++Version"
_HEADER = (
    r"^(?:Function ++(\w{1,8})/s(?:ec)? ++Min \(sec\)"
    r"|function,num_times,n_elements,sizeof,max_(\w{1,8}?)_per_sec)"
)
_FAILED = r"(?:Validation failed on|FAILED validation of) (\w*+)"
_ROW = re.compile(
    rf"^(Copy|Mul|Add|Triad|Dot|Nstream)(?: ++|,{COUNT},({COUNT}),({COUNT}),)({NUMBER})"
    rf"(?:[ ,]++{NUMBER}){{3}}$",
    re.MULTILINE,
)


def read_runs(text: str) -> list[Run]:
    """Return one run for each table."""
    return each_run(text, _BANNER, _read, excerpt="unction")


def _read(text: str) -> Iterator[Run]:
    parts = pieces(text, _HEADER)
    if not parts[1:] and re.match(_BANNER, text):
        problem = (unknown_layout if "Bandwidth (" in text else cut_short)("table")
        yield Run(benchmark="babelstream", problem=problem)
    for (_, before), (at, table) in pairwise(parts):
        header, rows = re.match(_HEADER, table), _ROW.findall(table)
        assert header
        prefix = (header[1] or header[2]).lower().removesuffix("ytes").removesuffix("b")
        unit = {"mi": "MiB/s", "gi": "GiB/s", "ti": "TiB/s"}.get(prefix, f"{prefix.upper()}B/s")
        names = [row[0].lower() for row in rows]
        problem = MIXED if len(set(names)) < len(names) else ""
        all_kernels = re.search(r"Running ++(?:Classic |All )?kernels", before)
        if not rows or (all_kernels and text.startswith("Babel") and "dot" not in names):
            unread = re.search(r"(?m)^(?:Dot|Triad)\b.*+\n", table) and not rows
            problem = (unknown_layout if unread else cut_short)("whole table")
        failed = set(re.findall(_FAILED, before + table))
        if failed - {"sum"}:
            problem = "BabelStream's own validation failed, though it still prints rates"
        elif failed:  # Only Dot computes the sum, whose rounding often fails on large arrays.
            rows = [row for row in rows if row[0] != "Dot"]
        headline = "triad" if "triad" in names or not names else names[0]
        elements, element_bytes = rows[0][1:3] if rows else ("", "")
        yield Run(
            benchmark="babelstream",
            values=[one for row in rows for one in value(row[0].lower(), row[3], unit)],
            metrics={name: Metric("GB/s", "higher", name == headline) for name in _KERNELS},
            problem=problem,
            note="dot is left out, since its sum failed validation" if failed == {"sum"} else "",
            parameters=known(
                implementation=first(r"^Implementation: ([^;\n]{1,60})", text),
                precision=first(r"^Precision: (\w{1,20})", text)
                or {"4": "float", "8": "double"}.get(element_bytes),
                array_size=first(r"^Array size: (\S{1,20} \w{2,3})", text),
                elements=int(elements) if elements else None,
            ),
            at=at,
        )


FORMAT = Format(
    ("BabelStream", "Min (sec)", "num_times,n_elements"),
    read_runs,
    mpi=False,
    subsystem="memory",
    description="Memory bandwidth (BabelStream)",
    metric_names={"mul": "Multiply bandwidth", "dot": "Dot product bandwidth", "*": "{} bandwidth"},
)
