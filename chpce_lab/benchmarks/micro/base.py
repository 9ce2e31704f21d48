"""What the micro benchmarks share: how they are built, started and read."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field

from chpce_lab.benchmarks.base import Benchmark, MpiParameters, P, Task
from chpce_lab.benchmarks.micro.parse import read_report
from chpce_lab.fields import Size, as_list, sorted_sizes
from chpce_lab.model import Key, Reading
from chpce_runners.build.toolchain import Native
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program

Sizes = Annotated[tuple[Size, ...], BeforeValidator(as_list), sorted_sizes(64)]
Passes = Annotated[int, Field(ge=1, le=1_000_000)]
Statistic = Literal["best", "median", "mean"]
Argument = int | str | tuple[int, ...]


class Micro(Benchmark[P]):
    """A bundled C program that takes `name=value` arguments and prints the micro line format."""

    source: ClassVar[str]
    """Its name in `native/micro/` and in its output."""
    flags: ClassVar[tuple[str, ...]] = ()
    blas: ClassVar[bool] = False
    turns = "on command"

    @abstractmethod
    def arguments(self, layout: Layout) -> Mapping[str, Argument]:
        """Return the program's arguments by name."""

    def positions(self) -> Sequence[Mapping[str, Key]]:
        """Return the keys at which a complete run gives each metric."""
        return [{}]

    def program(self, study_folder: Path) -> Program:
        return self._program()

    def program_for_slices(self, study_folder: Path) -> Program:
        return self._program("-DTURNS")

    def _program(self, *flags: str) -> Program:
        mpi = self.parameters if isinstance(self.parameters, MpiParameters) else None
        native = Native(
            f"micro-{self.source}",
            (f"micro/{self.source}.c",),
            (*flags, *self.flags, "-lm"),
            tuned=True,
            mpi=mpi is not None,
            blas=self.blas,
        )
        return Program(native, mpi=native.mpi, launcher=mpi.launcher if mpi else None)

    def task(self, executable: str, layout: Layout) -> Task:
        words = [f"{name}={_text(value)}" for name, value in self.arguments(layout).items()]
        mpi = isinstance(self.parameters, MpiParameters)
        return Task((Step((executable, *words), mpi=mpi),))

    def read(self, outputs: Mapping[str, str]) -> Reading:
        reading = read_report(outputs.get("stdout", ""), self.source)
        if reading.problem:
            return reading
        found = Counter(_label(value.metric, value.unit, value.keys) for value in reading.values)
        expected = Counter(
            _label(name, metric.unit, keys)
            for name, metric in self.metrics().items()
            for keys in self.positions()
        )
        if absent := expected - found:
            return replace(reading, values=(), problem=f"the output lacks {min(absent)}")
        if extra := found - expected:
            return replace(reading, values=(), problem=f"the output has an extra {min(extra)}")
        return reading


def _text(value: Argument) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _label(metric: str, unit: str, keys: Mapping[str, Key]) -> str:
    return " ".join([f"{metric} ({unit})", *(f"{name}={keys[name]}" for name in sorted(keys))])
