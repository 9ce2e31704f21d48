"""HPCG: running it, and reading its `key=value` or YAML report or the output of NVIDIA's build."""

import math
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import field_validator

from chpce_lab.benchmarks.base import Benchmark, MpiParameters, NotApplicable, Task
from chpce_lab.benchmarks.common.installed import install_hint, tool_path
from chpce_lab.benchmarks.common.memory import check_fits
from chpce_lab.fields import Duration
from chpce_lab.model import Metric, Reading, Value
from chpce_lab.readers.formats import Format
from chpce_lab.readers.runs import (
    NUMBER,
    Run,
    count,
    cut_short,
    each_run,
    first,
    known,
    only_run,
    unknown_layout,
    value,
)
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program
from chpce_runners.system.facts import NodeFacts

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
# The reference code and Intel's build name their reports differently, and add the time.
_REPORT_FILES = ("HPCG-Benchmark*", "n*-*p-*t*")
_MAX_ASPECT_RATIO = 8
_BYTES_PER_POINT = 715  # The "Bytes per equation" of the reference code's report.


class HpcgParameters(MpiParameters):
    """The entry of `hpcg` in a study."""

    local_grid: str = "104x104x104"
    """The points of each rank, as NXxNYxNZ. One number gives a cube."""
    duration: Duration = 60
    """The least time of the timed phase. An official result needs 30 minutes."""
    path: str = "xhpcg"
    timeout: Duration = 24 * 3600

    @field_validator("local_grid")
    @classmethod
    def _valid_grid(cls, grid: str) -> str:
        words = grid.lower().replace(" ", "").split("x")
        if len(words) not in (1, 3) or not all(re.fullmatch(r"[0-9]{1,4}", w) for w in words):
            raise ValueError(f"{grid!r} is no grid. Write it like 104, or 128x104x104.")
        sides = [int(word) for word in (words if len(words) == 3 else 3 * words)]
        # HPCG enlarges a side below 16 without a warning, and halves each side three times.
        if any(side < 16 or side % 8 for side in sides):
            raise ValueError("Each side of the grid must be a multiple of 8, and at least 16.")
        if max(sides) > _MAX_ASPECT_RATIO * min(sides):
            raise ValueError("The grid's longest side may be at most 8 times its shortest.")
        return "x".join(map(str, sides))


class HPCG(Benchmark[HpcgParameters]):
    """Preconditioned conjugate gradients on a sparse system, over MPI."""

    parameters_type = HpcgParameters
    subsystem = "compute"

    def metrics(self) -> Mapping[str, Metric]:
        return METRICS

    def program(self, study_folder: Path) -> Program:
        path = tool_path(self.parameters.path, study_folder)
        remedy = install_hint("HPCG's reference code builds xhpcg")
        return Program(path, mpi=True, launcher=self.parameters.launcher, remedy=remedy)

    def layout(self, threads: int) -> Layout:
        layout = super().layout(threads)
        if not _has_process_grid(layout.ranks):
            raise NotApplicable(f"{layout.ranks} ranks form no 3D grid that is close to a cube")
        return layout

    def resolve(self, facts: NodeFacts, layout: Layout) -> HpcgParameters:
        points = math.prod(map(int, self.parameters.local_grid.split("x")))
        check_fits(layout.ranks * points * _BYTES_PER_POINT, facts, "local_grid")
        return self.parameters

    def task(self, executable: str, layout: Layout) -> Task:
        given = self.parameters
        sides, seconds = given.local_grid.replace("x", " "), math.ceil(given.duration)
        settings = f"HPCG input\nwritten by chpce-lab\n{sides}\n{seconds}\n"
        step = Step((executable,), mpi=True)
        return Task((step,), {"hpcg.dat": settings.encode()}, _REPORT_FILES)

    def read(self, outputs: Mapping[str, str]) -> Reading:
        reports = [name for name in outputs if any(fnmatchcase(name, p) for p in _REPORT_FILES)]
        text = "\n".join(outputs[name] for name in reports) or outputs.get("stdout", "")
        run, asked = only_run(text, read_runs, "HPCG"), self.parameters.threads_per_rank
        if isinstance(run, Run) and run.threads_per_rank not in (None, asked):
            return Reading(
                problem=f"HPCG reports {run.threads_per_rank} threads per rank and was given "
                f"{asked}; compile it with OpenMP (-fopenmp)"
            )
        return run


def _has_process_grid(ranks: int) -> bool:
    """Tell whether the ranks can form a 3D grid with an aspect ratio that HPCG accepts."""
    return any(
        ranks % (x * y) == 0 and y <= ranks // (x * y) <= _MAX_ASPECT_RATIO * x
        for x in range(1, round(math.cbrt(ranks)) + 1)
        for y in range(x, _MAX_ASPECT_RATIO * x + 1)
    )


def read_runs(text: str) -> list[Run]:
    """Return one run for each report in a text."""
    reports = each_run(
        text, _REPORT, _read_report, excerpt="HPCG result is", end=r"HPCG result is.*+\n?"
    )
    # NVIDIA's build writes a report too. Where both are in one file, they are the same runs.
    return reports or each_run(text, _NVIDIA, _read_nvidia)


def _read_report(text: str) -> Iterator[Run]:
    # `Raw SpMV` counts operations in one section, and is a rate in the next.
    rates = text.partition("GFLOP/s Summary")[2]
    values = value("gflops", first(_RATING, text), "GFLOP/s")
    unread = re.search(r"HPCG result is.*+\n", text)
    problem = "" if values else (unknown_layout if unread else cut_short)("rating")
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


FORMAT = Format(
    ("HPCG", "start of application ("),
    read_runs,
    description="Sparse iterative solver (HPCG)",
    metric_names={
        "gflops": "HPCG performance",
        "ddot_gflops": "Dot product performance",
        "waxpby_gflops": "Vector update performance",
        "spmv_gflops": "Sparse matrix-vector performance",
        "mg_gflops": "Multigrid performance",
        "symgs_gflops": "Gauss-Seidel performance",
        "raw_gflops": "Performance of all kernels",
        "bandwidth": "Memory bandwidth",
    },
)
