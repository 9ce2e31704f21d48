"""Intel's Linpack for one shared-memory node."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

from pydantic import model_validator

from chpce_lab.benchmarks.base import Benchmark, Parameters, Task
from chpce_lab.benchmarks.common.installed import install_hint, tool_path
from chpce_lab.benchmarks.common.linear_system import matrix_order
from chpce_lab.fields import Count, Duration, Share
from chpce_lab.model import Metric, Reading, Value
from chpce_lab.readers.formats import Format
from chpce_lab.readers.runs import (
    COUNT,
    NUMBER,
    Run,
    count,
    cut_short,
    each_run,
    only_run,
    unknown_layout,
    value,
)
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program
from chpce_runners.system.facts import NodeFacts

METRICS = {
    "gflops": Metric("GFLOP/s", "higher", headline=True),
    "best_gflops": Metric("GFLOP/s", "higher"),
}
_INPUT = "lininput"
_SUMMARY = "Performance Summary (GFlops)"
_SIZE = rf"^ {{0,8}}({COUNT}) ++({COUNT}) ++{COUNT} ++"
_SOLVE_ROW = re.compile(
    rf"{_SIZE}({NUMBER}) ++({NUMBER}) ++\S++ ++\S++(?: ++(\w++))?\n", re.MULTILINE
)
_SUMMARY_ROW = re.compile(rf"{_SIZE}({NUMBER}) ++({NUMBER})\n", re.MULTILINE)


class LinpackParameters(Parameters):
    """The entry of `linpack` in a study."""

    n: Count | None = None
    memory: Share | None = None
    passes: Count = 1
    path: str = "xlinpack_xeon64"
    timeout: Duration = 24 * 3600

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if self.n and self.memory:
            raise ValueError("`n` and `memory` both set the problem size. Keep one of them.")
        return self


class Linpack(Benchmark[LinpackParameters]):
    """One dense system, solved by MKL's threads."""

    parameters_type = LinpackParameters
    subsystem = "compute"

    def metrics(self) -> Mapping[str, Metric]:
        return METRICS

    def program(self, study_folder: Path) -> Program:
        remedy = install_hint("it lies in oneMKL's benchmarks/linpack")
        return Program(tool_path(self.parameters.path, study_folder), remedy=remedy)

    def resolve(self, facts: NodeFacts, layout: Layout) -> LinpackParameters:
        order = self.parameters.n or matrix_order(self.parameters.memory, facts, 1000)
        return self.parameters.model_copy(update={"n": order})

    def task(self, executable: str, layout: Layout) -> Task:
        order = self.parameters.n
        assert order
        # An odd multiple of 8 keeps the columns aligned, and out of each other's cache sets.
        leading = order + (8 - order) % 16
        lines = (
            "Linpack input",
            "written by chpce-lab",
            1,
            order,
            leading,
            self.parameters.passes,
            4,
        )
        content = "".join(f"{line}\n" for line in lines)
        return Task((Step((executable, _INPUT)),), {_INPUT: content.encode()})

    def read(self, outputs: Mapping[str, str]) -> Reading:
        return only_run(outputs.get("stdout", ""), read_runs, "Intel's Linpack")


def read_runs(text: str) -> list[Run]:
    """Return one run for each size in a summary. Its individual solves become details."""
    return each_run(text, r"^ {0,8}Current date/time:", _read, excerpt=_SUMMARY, end="End of tests")


def _read(text: str) -> Iterator[Run]:
    solves, _, summary = text.partition(_SUMMARY)
    summary, whole, _ = summary.partition("End of tests")
    details: dict[tuple[str, str], list[Value]] = defaultdict(list)
    failed = set()
    for order, leading, seconds, rate, check in _SOLVE_ROW.findall(solves):
        own = details[order, leading]
        own += value("solve_time", seconds, "s", solve=len(own) // 2)
        own += value("solve_gflops", rate, "GFLOP/s", solve=len(own) // 2)
        if check not in ("", "pass"):
            failed.add((order, leading))
    threads = count(r"^ {0,8}Number of threads: *(\d+)\n", text)
    rows = _SUMMARY_ROW.findall(summary)
    if not rows:
        problem = (unknown_layout if whole else cut_short)("summary")
        yield Run(benchmark="linpack", problem=problem, threads_per_rank=threads)
    failed_somewhere = not failed and re.search(r"Residual checks FAILED", summary)
    for order, leading, average, best in rows:
        problem = "" if whole or "checks PASSED" in summary else cut_short("end")
        if failed_somewhere or (order, leading) in failed:
            problem = "the residual check failed, though Linpack still prints a rate"
        yield Run(
            benchmark="linpack",
            values=value("gflops", average, "GFLOP/s") + value("best_gflops", best, "GFLOP/s"),
            metrics=METRICS,
            details=details.pop((order, leading), []),
            problem=problem,
            parameters={"n": int(order), "leading_dimension": int(leading)},
            threads_per_rank=threads,
        )


FORMAT = Format(
    ("Number of equations to solve", _SUMMARY),
    read_runs,
    mpi=False,
    description="Dense linear solver on threads (Linpack)",
    metric_names={"gflops": "Linpack performance", "best_gflops": "Best Linpack performance"},
)
