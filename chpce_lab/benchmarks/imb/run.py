"""Running one test of IMB-MPI1."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from chpce_lab.benchmarks.base import Task
from chpce_lab.benchmarks.common.installed import install_hint, keep_requested, tool_path
from chpce_lab.benchmarks.common.messages import SizeRangeBenchmark, SizeRangeParameters
from chpce_lab.benchmarks.imb.parse import read_runs
from chpce_lab.model import Reading
from chpce_lab.readers.runs import only_run
from chpce_runners.jobs import Layout, Step
from chpce_runners.programs import Program


class ImbParameters(SizeRangeParameters):
    """The entry of an IMB test in a study."""

    path: str = "IMB-MPI1"


class Imb(SizeRangeBenchmark[ImbParameters]):
    """One test of IMB-MPI1, on all ranks. The default metrics are those of a collective."""

    parameters_type = ImbParameters
    measures: ClassVar[tuple[str, ...]] = ("latency", "min_latency", "max_latency")
    test: ClassVar[str]
    """Its name on IMB's command line."""
    memory_options = ("-mem",)
    memory_limit = 2**30 - 1  # 2 GiB for both buffers and a little more.

    def program(self, study_folder: Path) -> Program:
        path = tool_path(self.parameters.path, study_folder)
        remedy = install_hint("IMB-MPI1 comes with Intel MPI, and builds with any other MPI")
        return Program(path, mpi=True, launcher=self.parameters.launcher, remedy=remedy)

    def task(self, executable: str, layout: Layout) -> Task:
        given, sizes = self.parameters, self.sizes()
        # Without -npmin, IMB repeats the test on 2, 4, 8, ... of the ranks.
        words = [self.test, "-npmin", str(layout.ranks)]
        words += ["-msglog", f"{sizes[0].bit_length() - 1}:{sizes[-1].bit_length() - 1}"]
        # Older versions leave out the sizes whose buffers reach 1 GiB.
        if gibibytes := self.buffers * self.buffer_size(layout.ranks) >> 30:
            words += ["-mem", str(gibibytes + 2)]
        words += ["-iter", str(given.iterations)] if given.iterations else []
        return Task((Step((executable, *words, *given.arguments), mpi=True),))

    def read(self, outputs: Mapping[str, str]) -> Reading:
        reading = only_run(outputs.get("stdout", ""), read_runs, "IMB")
        # IMB always adds a row for empty messages, which the study did not ask for.
        values = [one for one in reading.values if one.keys.get("size")]
        largest = (self.measures[0], {"size": self.sizes()[-1]})
        return keep_requested(replace(reading, values=values), self.measures, [largest])


class ImbOnePair(Imb):
    """A test between two ranks."""

    measures = ("latency", "bandwidth")

    def unmet_need(self, ranks: int) -> str:
        return "" if ranks == 2 else "exactly 2 ranks"


class ImbRing(Imb):
    """A test between neighbours in a ring of all ranks."""

    measures = ("latency", "min_latency", "max_latency", "bandwidth")


class ImbMultiPair(Imb):
    """A test in which each rank of the first half has a partner in the second half."""

    measures = ("bandwidth", "message_rate")

    def unmet_need(self, ranks: int) -> str:
        return "an even number of ranks" if ranks % 2 else ""


class ImbPingPong(ImbOnePair):
    """A message to the other rank and back."""

    description = "MPI ping-pong between two ranks (IMB)"
    test = "PingPong"


class ImbPingPing(ImbOnePair):
    """Both ranks send to each other at once."""

    description = "MPI messages that cross (IMB)"
    test = "PingPing"


class ImbSendrecv(ImbRing):
    """Each rank sends to the next in a ring."""

    description = "MPI messages around a ring (IMB)"
    test = "Sendrecv"


class ImbExchange(ImbRing):
    """Each rank sends to both of its neighbours in a ring."""

    description = "MPI exchange with both neighbours (IMB)"
    test = "Exchange"


class ImbUniband(ImbMultiPair):
    """One rank of each pair streams messages to the other."""

    description = "MPI bandwidth of several pairs (IMB)"
    test = "Uniband"


class ImbBiband(ImbMultiPair):
    """Both ranks of each pair stream messages to each other."""

    description = "MPI bandwidth in both directions (IMB)"
    test = "Biband"


class ImbBcast(Imb):
    """`MPI_Bcast` over all ranks."""

    description = "MPI broadcast (IMB)"
    test = "Bcast"


class ImbAllgather(Imb):
    """`MPI_Allgather` over all ranks."""

    description = "MPI gather to all ranks (IMB)"
    test = "Allgather"
    to_every_rank = True
    buffers = 1  # Its other buffer holds one message.
    memory_limit = 2**31 - 1


class ImbAlltoall(Imb):
    """`MPI_Alltoall` over all ranks."""

    description = "MPI all-to-all exchange (IMB)"
    test = "Alltoall"
    to_every_rank = True


class ImbAlltoallv(Imb):
    """`MPI_Alltoallv` over all ranks."""

    description = "MPI all-to-all exchange with counts (IMB)"
    test = "Alltoallv"
    to_every_rank = True


class ImbReduce(Imb):
    """`MPI_Reduce` over all ranks."""

    description = "MPI reduction to one rank (IMB)"
    test = "Reduce"
    element = 4


class ImbAllreduce(Imb):
    """`MPI_Allreduce` over all ranks."""

    description = "MPI reduction to all ranks (IMB)"
    test = "Allreduce"
    element = 4
