"""Reading HPCG: its report as `key=value` lines or as YAML, and the output of NVIDIA's build."""

import math
import re
from collections.abc import Iterator

from chpce_lab.benchmarks.base import Metric, Value
from chpce_lab.readers.formats import Format
from chpce_lab.readers.runs import NUMBER, Run, count, cut_short, each_run, first, known, value

_KERNELS = {"ddot": "DDOT", "waxpby": "WAXPBY", "spmv": "SpMV", "mg": "MG", "raw": "Total"}
METRICS = {
    "gflops": Metric("GFLOP/s", "higher", headline=True),
    **{f"{kernel}_gflops": Metric("GFLOP/s", "higher") for kernel in (*_KERNELS, "symgs")},
    "bandwidth": Metric("GB/s", "higher"),
}
_REPORT = r"^ {0,8}(?:HPCG-Benchmark(?: version:.*)?|n\d+-\d+p-\d+t(?: version:.*)?)$"
_NVIDIA = r"^start of application \("
_IS = r"(?:=|: +)"
_RATING = rf"HPCG result is VALID with a GFLOP/s rating of{_IS}({NUMBER})\n"


def read_runs(text: str) -> list[Run]:
    reports = each_run(text, _REPORT, _read_report, excerpt="HPCG result is")
    # NVIDIA's build writes a report too. Where both are in one file, they are the same runs.
    return reports or each_run(text, _NVIDIA, _read_nvidia)


def _read_report(text: str) -> Iterator[Run]:
    # `Raw SpMV` counts operations in one section, and is a rate in the next.
    rates = text.partition("GFLOP/s Summary")[2]
    values = value("gflops", first(_RATING, text), "GFLOP/s")
    problem = "" if values else cut_short("rating")
    if re.search(r"HPCG result is[=: ]+INVALID", text):
        problem = "HPCG's own checks failed: it calls the result INVALID"
    for name, label in _KERNELS.items():
        values += value(f"{name}_gflops", first(rf"Raw {label}{_IS}({NUMBER})\n", rates), "GFLOP/s")
    values += value("bandwidth", first(rf"Raw Total B/W{_IS}({NUMBER})\n", text), "GB/s")
    local = text.partition("Local Domain Dimensions")[2]
    sides = [first(rf"[ :]n{axis}{_IS}(\d+)\n", local) for axis in "xyz"]
    yield Run(
        benchmark="hpcg",
        values=values,
        metrics=METRICS,
        problem=problem,
        parameters=known(local_grid="x".join(sides) if all(sides) else None),
        ranks=count(rf"Distributed Processes{_IS}(\d+)\n", text),
        threads_per_rank=count(rf"Threads per processes{_IS}(\d+)\n", text),
    )


def _read_nvidia(text: str) -> Iterator[Run]:
    labels = {
        "final": "gflops",
        "total": "raw_gflops",
        "SpMV": "spmv_gflops",
        "SymGS": "symgs_gflops",
    }
    values: list[Value] = []
    for label, name in labels.items():
        values += value(name, first(rf"^{label} += +({NUMBER}) GF ", text), "GFLOP/s")
    values += value("bandwidth", first(rf"^total += +\S+ GF \( *({NUMBER}) GB/s", text), "GB/s")
    grid = first(r"^(\d{1,6}x\d{1,6}x\d{1,6}) process grid", text)
    yield Run(
        benchmark="hpcg",
        values=values,
        metrics=METRICS,
        problem="" if "end of application" in text else cut_short("end"),
        parameters=known(local_grid=first(r"^(\d+x\d+x\d+) local domain", text)),
        ranks=math.prod(map(int, grid.split("x"))) or None if grid else None,
        threads_per_rank=count(r"\((\d+) OMP threads\)", text),
    )


FORMAT = Format(("HPCG", "start of application ("), read_runs, subsystem="compute")
