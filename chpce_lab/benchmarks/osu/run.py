"""Running the OSU micro-benchmarks."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Self

from pydantic import model_validator

from chpce_lab.benchmarks.base import (
    Benchmark,
    Count,
    Metric,
    MpiParameters,
    NotApplicable,
    Reading,
    Size,
    Task,
)
from chpce_lab.benchmarks.common.arguments import Words
from chpce_lab.benchmarks.common.installed import as_asked, install_hint, tool_path
from chpce_lab.benchmarks.osu.parse import message_metrics, read_runs
from chpce_lab.readers.runs import only_run
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program

_LARGEST = 2**30


class OsuParameters(MpiParameters):
    """The entry of an OSU test in a study."""

    min_size: Size = 4
    max_size: Size = 2**20
    iterations: Count | None = None
    arguments: Words = ()
    path: str | None = None

    @model_validator(mode="after")
    def _doubling_sizes(self) -> Self:
        least, most = self.min_size, self.max_size
        if least.bit_count() > 1 or most.bit_count() > 1 or not least <= most <= _LARGEST:
            raise ValueError(
                "OSU doubles the size from `min_size` up to `max_size`. "
                "Give two rising powers of two up to 1GiB, such as 8 and 4MiB."
            )
        return self


class Osu(Benchmark[OsuParameters]):
    """One of the programs, at every power of two between two sizes."""

    parameters_type = OsuParameters
    subsystem = "interconnect"
    byte_dimensions = ("size",)
    keys = ("size",)
    executable: ClassVar[str]
    measures: ClassVar[tuple[str, ...]] = ("latency",)
    element: ClassVar[int] = 1
    """The bytes of the smallest message."""

    def sizes(self) -> list[int]:
        least = max(self.parameters.min_size, self.element)
        most = max(self.parameters.max_size, least)
        return [1 << power for power in range(least.bit_length() - 1, most.bit_length())]

    def metrics(self) -> Mapping[str, Metric]:
        return message_metrics(self.measures, self.sizes())

    def program(self, study_folder: Path) -> Program:
        path = tool_path(self.parameters.path or self.executable, study_folder)
        remedy = install_hint("OSU's programs lie under libexec/osu-micro-benchmarks")
        return Program(path, mpi=True, launcher=self.parameters.launcher, remedy=remedy)

    def layout(self, threads: int) -> Layout:
        layout = super().layout(threads)
        if need := self.unmet_need(layout.ranks):
            raise NotApplicable(f"{self.executable} needs {need}")
        return layout

    def unmet_need(self, ranks: int) -> str:
        return "" if ranks > 1 else "at least 2 ranks"

    def task(self, executable: str, layout: Layout) -> Task:
        given, sizes = self.parameters, self.sizes()
        words = ["-m", f"{sizes[0]}:{sizes[-1]}"]
        words += ["-i", str(given.iterations)] if given.iterations else []
        return Task((Step((executable, *words, *given.arguments), mpi=True),))

    def read(self, outputs: Mapping[str, str]) -> Reading:
        reading = only_run(outputs.get("stdout", ""), read_runs, self.executable)
        # Small messages may print as 0.00, which is missing. The largest shows that it ended.
        return as_asked(reading, self.measures, [(self.measures[0], {"size": self.sizes()[-1]})])


class OnePair(Osu):
    """A test between two ranks."""

    def unmet_need(self, ranks: int) -> str:
        return "" if ranks == 2 else "exactly 2 ranks"


class Latency(OnePair):
    executable = "osu_latency"


class Bandwidth(OnePair):
    executable = "osu_bw"
    measures = ("bandwidth",)


class BothWays(OnePair):
    executable = "osu_bibw"
    measures = ("bandwidth",)


class ManyPairs(Osu):
    executable = "osu_mbw_mr"
    measures = ("bandwidth", "message_rate")

    def unmet_need(self, ranks: int) -> str:
        return "an even number of ranks" if ranks % 2 else ""


class Alltoallv(Osu):
    executable = "osu_alltoallv"


class Allreduce(Osu):
    executable = "osu_allreduce"
    element = 4
