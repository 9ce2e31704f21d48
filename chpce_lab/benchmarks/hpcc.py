"""The HPC Challenge benchmark."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from pydantic import field_validator, model_validator

from chpce_lab.benchmarks.base import (
    Benchmark,
    Count,
    Duration,
    Metric,
    MpiParameters,
    NotApplicable,
    Reading,
    Share,
    Task,
    Value,
)
from chpce_runners.facts import NodeFacts
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program

_INPUT, _OUTPUT = "hpccinf.txt", "hpccoutf.txt"
_DEFAULT_MEMORY = 0.7

_KERNELS = ("Copy", "Scale", "Add", "Triad")
_PATTERNS = (
    "MinPingPong",
    "AvgPingPong",
    "MaxPingPong",
    "NaturallyOrderedRing",
    "RandomlyOrderedRing",
)
_GENERATORS = ("RandomAccess", "RandomAccess_LCG")
_NAMES_BY_UNIT = {
    "TFLOP/s": ["HPL_Tflops"],
    "GFLOP/s": [
        *(f"{mode}DGEMM_Gflops" for mode in ("Single", "Star")),
        *(f"{mode}FFT_Gflops" for mode in ("Single", "Star", "MPI")),
    ],
    "GB/s": [
        *(f"{mode}STREAM_{kernel}" for mode in ("Single", "Star") for kernel in _KERNELS),
        "PTRANS_GBs",
        *(f"{pattern}Bandwidth_GBytes" for pattern in _PATTERNS),
    ],
    "GUP/s": [f"{mode}{test}_GUPs" for mode in ("Single", "Star", "MPI") for test in _GENERATORS],
    "us": [f"{pattern}Latency_usec" for pattern in _PATTERNS],
    "s": [
        "HPL_time",
        "PTRANS_time",
        *(f"MPI{test}_{phase}" for test in _GENERATORS for phase in ("time", "CheckTime")),
        *(f"MPIFFT_time{phase}" for phase in range(7)),
    ],
}
# The eight figures by which HPCC's own results table lists a machine.
_HEADLINE = {
    "HPL_Tflops",
    "PTRANS_GBs",
    "MPIRandomAccess_GUPs",
    "MPIFFT_Gflops",
    "StarSTREAM_Triad",
    "StarDGEMM_Gflops",
    "RandomlyOrderedRingBandwidth_GBytes",
    "RandomlyOrderedRingLatency_usec",
}
METRICS = {
    name: Metric(unit, "lower" if unit in ("s", "us") else "higher", name in _HEADLINE)
    for unit, names in _NAMES_BY_UNIT.items()
    for name in names
}


class HpccParameters(MpiParameters):
    n: Count | None = None
    memory: Share | None = None
    nb: Count = 128
    grid: str = "square"
    path: str = "hpcc"
    timeout: Duration = 24 * 3600

    @field_validator("grid")
    @classmethod
    def _known_grid(cls, grid: str) -> str:
        grid = grid.lower().replace(" ", "")
        if not re.fullmatch(r"square|flat|[1-9]\d*x[1-9]\d*", grid):
            raise ValueError(f"{grid!r} is no process grid. Write square, flat, or PxQ like 2x4.")
        return grid

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if self.n and self.memory:
            raise ValueError("`n` and `memory` both set the problem size. Keep one of them.")
        return self


class HPCC(Benchmark[HpccParameters]):
    parameters_type = HpccParameters

    def metrics(self) -> Mapping[str, Metric]:
        return METRICS

    def program(self, study_folder: Path) -> Program:
        remedy = "Install it (Debian's package is hpcc), load its module, or set `path:`."
        path = self.parameters.path
        if "/" in path and not path.startswith("~"):
            path = str(study_folder / path)
        return Program(path, mpi=True, launcher=self.parameters.launcher, remedy=remedy)

    def layout(self, threads: int) -> Layout:
        layout = super().layout(threads)
        if math.prod(process_grid(self.parameters.grid, layout.ranks)) != layout.ranks:
            raise NotApplicable(f"the grid {self.parameters.grid} is not {layout.ranks} ranks")
        return layout

    def resolve(self, facts: NodeFacts, layout: Layout) -> HpccParameters:
        if self.parameters.n:
            return self.parameters
        nb, share = self.parameters.nb, self.parameters.memory or _DEFAULT_MEMORY
        order = math.isqrt(int(share * facts.memory) // 8)
        return self.parameters.model_copy(update={"n": max(order // nb, 1) * nb})

    def task(self, executable: str, layout: Layout) -> Task:
        assert self.parameters.n
        rows, columns = process_grid(self.parameters.grid, layout.ranks)
        content = input_file(self.parameters.n, self.parameters.nb, rows, columns)
        return Task((Step((executable,), mpi=True),), {_INPUT: content.encode()}, (_OUTPUT,))

    def read(self, outputs: Mapping[str, str]) -> Reading:
        return read_run(outputs.get(_OUTPUT, ""))


def process_grid(grid: str, ranks: int) -> tuple[int, int]:
    """Return P and Q.

    >>> process_grid("square", 24), process_grid("flat", 24), process_grid("3x8", 24)
    ((4, 6), (1, 24), (3, 8))
    """
    if grid == "flat":
        return 1, ranks
    if grid == "square":
        rows = max(p for p in range(1, math.isqrt(ranks) + 1) if ranks % p == 0)
        return rows, ranks // rows
    rows, columns = map(int, grid.split("x"))
    return rows, columns


def input_file(n: int, nb: int, rows: int, columns: int) -> str:
    """Return hpccinf.txt. HPCC reads it by line number, and only each line's first words."""
    settings = [
        ("HPL.out", "unused output name"),
        (8, "output goes to a file"),
        (1, "how many orders"),
        (n, "N"),
        (1, "how many block sizes"),
        (nb, "NB"),
        (0, "ranks are laid out by row"),
        (1, "how many grids"),
        (rows, "P"),
        (columns, "Q"),
        (16.0, "largest residual that passes"),
        (1, "how many panel factorisations"),
        (2, "right-looking"),
        (1, "how many recursion limits"),
        (4, "NBMIN"),
        (1, "how many recursion splits"),
        (2, "NDIV"),
        (1, "how many recursive factorisations"),
        (1, "Crout"),
        (1, "how many broadcasts"),
        (1, "modified ring"),
        (1, "how many look-ahead depths"),
        (1, "DEPTH"),
        (2, "mixed swapping"),
        (64, "its threshold"),
        (0, "L1 is transposed"),
        (0, "U is transposed"),
        (1, "equilibrate"),
        (8, "alignment in doubles"),
        ("#", "PTRANS"),
        (0, "no further orders"),
        (0, "unused"),
        (0, "no further block sizes"),
        (0, "unused"),
    ]
    lines = [f"{value:<12} {meaning}\n" for value, meaning in settings]
    return "".join(["HPC Challenge input\n", "written by chpce-lab\n", *lines])


def read_run(text: str) -> Reading:
    """Read the Summary section of one run."""
    section = text.rpartition("Begin of Summary section.")[2]
    section, complete, _ = section.partition("End of Summary section.")
    if not complete:
        return Reading(problem=f"{_OUTPUT} has no whole Summary section: the run was cut short")
    summary = dict(re.findall(r"^(\w+)=(\S+)\s*$", section, re.MULTILINE))
    values = [
        Value(name, number, metric.unit)
        for name, metric in METRICS.items()
        if (number := _measured(summary.get(name, ""))) is not None
    ]
    ranks = summary.get("CommWorldProcs", "")
    problem = ""
    if summary.get("Success") != "1":
        problem = "HPCC's own checks failed (Success=0), though it still prints rates"
    return Reading(values, problem, int(ranks) if ranks.isdecimal() else None)


def _measured(text: str) -> float | None:
    """A test that did not run leaves -1, 0, or uninitialised memory that prints as about 1e-310."""
    try:
        number = float(text)
    except ValueError:
        return None
    return number if 1e-300 < number < math.inf else None
