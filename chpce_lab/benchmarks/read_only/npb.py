"""The NAS Parallel Benchmarks: serial, OpenMP, MPI and multi-zone."""

import re
from collections.abc import Iterator

from chpce_lab.model import Metric
from chpce_lab.readers.formats import Format
from chpce_lab.readers.runs import (
    NUMBER,
    Run,
    count,
    cut_short,
    each_run,
    first,
    known,
    pieces,
    unchecked,
    value,
)

METRICS = {"mops": Metric("Mop/s", "higher", headline=True), "time": Metric("s", "lower")}
_BANNER = r"NAS Parallel Benchmarks.{0,80}? ([A-Z]{2}(?:-MZ|IO)?) Benchmark"
_REPORT = r"^ *+([A-Z]{2}(?:-MZ|IO)?)\S{0,20} Benchmark Completed"


def read_runs(text: str) -> list[Run]:
    """Return one run for each report."""
    return each_run(text, _BANNER, _read, excerpt="Benchmark Completed")


def _read(text: str) -> Iterator[Run]:
    reports = pieces(text, _REPORT)[1:]
    if not reports and (kernel := first(_BANNER, text)):
        yield Run(benchmark=f"npb-{kernel.lower()}", problem=cut_short("report"))
    for at, report in reports:
        values = value("mops", first(rf"^ *+Mop/s total += ++({NUMBER})\n", report), "Mop/s")
        values += value("time", first(rf"^ *+Time in seconds += ++({NUMBER})\n", report), "s")
        verdict = first(r"^ *+Verification += ++(.{1,40})\n", report)
        problem = "" if re.search(r"Mop/s total.*+\n", report) else cut_short("rate")
        if verdict == "UNSUCCESSFUL":
            problem = "NPB's own verification failed, though it still prints a rate"
        problem_class = first(r"^ *+[Cc]lass(?:_npb)? += ++(\w)\n", report)
        ranks = count(r"^ *+Active processes *= ++(\d+)\n", report)
        ranks = ranks or count(r"^ *+Total processes += ++(\d+)\n", report)
        threads = count(r"^ *+(?:Total t|T)hreads += ++(\d+)\n", report)
        # Class U stands for any size that is not a standard one.
        size = first(r"^ *+Size += ++(.{1,40})\n", report) if problem_class == "U" else ""
        yield Run(
            benchmark=f"npb-{first(_REPORT, report).lower()}",
            values=values,
            metrics=METRICS,
            problem=problem,
            note="" if verdict == "SUCCESSFUL" else unchecked("verification"),
            parameters=known(problem_class=problem_class, problem_size=size.replace(" ", "")),
            ranks=ranks,
            threads_per_rank=threads and (threads // (ranks or 1) or None),
            at=at,
        )


FORMAT = Format(
    ("NAS Parallel Benchmarks", "Benchmark Completed"),
    read_runs,
    tools=("npb-*",),
    description="Numerical kernels (NAS Parallel Benchmarks)",
    metric_names={"mops": "Operation rate", "time": "Run time"},
)
