"""What HPL and HPCC share: the problem's size, the process grid and the input file."""

import math
import re
from typing import Self, TypeVar

from pydantic import field_validator, model_validator

from chpce_lab.benchmarks.base import Benchmark, MpiParameters, NotApplicable
from chpce_lab.fields import Count, Duration, Share
from chpce_runners.jobs import Layout
from chpce_runners.system.facts import NodeFacts

_DEFAULT_MEMORY = 0.7


class SystemParameters(MpiParameters):
    """The entry of a benchmark that solves a dense system over a grid of ranks."""

    n: Count | None = None
    memory: Share | None = None
    nb: Count = 128
    grid: str = "square"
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


S = TypeVar("S", bound=SystemParameters)


class LinearSystem(Benchmark[S]):
    """A benchmark that takes HPL's input file."""

    def layout(self, threads: int) -> Layout:
        layout = super().layout(threads)
        if math.prod(process_grid(self.parameters.grid, layout.ranks)) != layout.ranks:
            raise NotApplicable(f"the grid {self.parameters.grid} is not {layout.ranks} ranks")
        return layout

    def resolve(self, facts: NodeFacts, layout: Layout) -> S:
        if self.parameters.n:
            return self.parameters
        order = matrix_order(self.parameters.memory, facts, self.parameters.nb)
        return self.parameters.model_copy(update={"n": order})

    def input_file(self, layout: Layout, to_file: bool) -> bytes:
        """Return the content of the input file for this layout."""
        assert self.parameters.n
        rows, columns = process_grid(self.parameters.grid, layout.ranks)
        return input_file(self.parameters.n, self.parameters.nb, rows, columns, to_file).encode()


def matrix_order(share: float | None, facts: NodeFacts, block: int) -> int:
    """Return the order, in whole blocks, of the matrix that fills a share of the memory."""
    order = math.isqrt(int((share or _DEFAULT_MEMORY) * facts.memory) // 8)
    return max(order // block, 1) * block


def process_grid(grid: str, ranks: int) -> tuple[int, int]:
    """Return the rows and columns (HPL's P and Q) of a grid of ranks.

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


def input_file(n: int, nb: int, rows: int, columns: int, to_file: bool) -> str:
    """Return HPL.dat or hpccinf.txt. HPL reads the first word of each line, by line number."""
    settings = [
        ("HPL.out", "unused output name"),
        (8, "output goes to a file") if to_file else (6, "output goes to the terminal"),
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
    return "".join(["HPL and HPC Challenge input\n", "written by chpce-lab\n", *lines])
