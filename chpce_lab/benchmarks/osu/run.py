"""Running the OSU micro-benchmarks."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from chpce_lab.benchmarks.base import Task
from chpce_lab.benchmarks.common.installed import install_hint, keep_requested, tool_path
from chpce_lab.benchmarks.common.messages import SizeRangeBenchmark, SizeRangeParameters
from chpce_lab.benchmarks.osu.parse import read_runs
from chpce_lab.model import Reading
from chpce_lab.readers.runs import only_run
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program

_COLLECTIVE_LIMIT = 2**29


class OsuParameters(SizeRangeParameters):
    """The entry of an OSU test in a study."""

    path: str | None = None


class Osu(SizeRangeBenchmark[OsuParameters]):
    """One of the OSU programs."""

    parameters_type = OsuParameters
    executable: ClassVar[str]
    memory_options = ("-M", "--mem-limit")
    memory_limit = 2**30

    def program(self, study_folder: Path) -> Program:
        path = tool_path(self.parameters.path or self.executable, study_folder)
        remedy = install_hint("OSU's programs lie under libexec/osu-micro-benchmarks")
        return Program(path, mpi=True, launcher=self.parameters.launcher, remedy=remedy)

    def task(self, executable: str, layout: Layout) -> Task:
        given, sizes = self.parameters, self.sizes()
        words = ["-m", f"{sizes[0]}:{sizes[-1]}"]
        # Otherwise a collective stops at a smaller size.
        if (buffer := self.buffer_size(layout.ranks)) > self.memory_limit:
            words += ["-M", str(buffer)]
        words += ["-i", str(given.iterations)] if given.iterations else []
        return Task((Step((executable, *words, *given.arguments), mpi=True),))

    def read(self, outputs: Mapping[str, str]) -> Reading:
        reading = only_run(outputs.get("stdout", ""), read_runs, self.executable)
        # Only the largest size is required: small ones may print 0.00, which counts as missing.
        return keep_requested(
            reading, self.measures, [(self.measures[0], {"size": self.sizes()[-1]})]
        )


class OnePair(Osu):
    """A test between two ranks."""

    def unmet_need(self, ranks: int) -> str:
        return "" if ranks == 2 else "exactly 2 ranks"


class Latency(OnePair):
    """Half the time of a ping-pong."""

    description = "MPI latency between two ranks (OSU)"
    executable = "osu_latency"


class Bandwidth(OnePair):
    """One rank streams messages to the other."""

    description = "MPI bandwidth between two ranks (OSU)"
    executable = "osu_bw"
    measures = ("bandwidth",)


class BidirectionalBandwidth(OnePair):
    """Both ranks stream messages to each other."""

    description = "MPI bandwidth in both directions (OSU)"
    executable = "osu_bibw"
    measures = ("bandwidth",)


class MultiPairBandwidth(Osu):
    """Bandwidth and message rate, summed over pairs of ranks."""

    description = "MPI bandwidth of several pairs (OSU)"
    executable = "osu_mbw_mr"
    measures = ("bandwidth", "message_rate")

    def unmet_need(self, ranks: int) -> str:
        return "an even number of ranks" if ranks % 2 else ""


class Alltoallv(Osu):
    """`MPI_Alltoallv` over all ranks."""

    description = "MPI all-to-all exchange (OSU)"
    executable = "osu_alltoallv"
    to_every_rank = True
    buffers = 3
    memory_limit = _COLLECTIVE_LIMIT


class Allreduce(Osu):
    """`MPI_Allreduce` over all ranks."""

    description = "MPI reduction to all ranks (OSU)"
    executable = "osu_allreduce"
    element = 4
    memory_limit = _COLLECTIVE_LIMIT
