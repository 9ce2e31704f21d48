"""What OSU and IMB share: MPI messages that are timed at each power of two in a range of sizes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, Self, TypeVar

from pydantic import model_validator

from chpce_lab.benchmarks.base import Benchmark, MpiParameters, NotApplicable
from chpce_lab.benchmarks.common.memory import MIB
from chpce_lab.errors import LabError
from chpce_lab.fields import Count, Size, Words
from chpce_lab.model import Metric
from chpce_runners.jobs import Layout
from chpce_runners.system.facts import NodeFacts

_SMALL_MESSAGE = 8
_LARGEST_MESSAGE = 2**30
_ADDRESSABLE = 2**31 - 1
"""MPI's displacements, and IMB's sizes, are C ints."""


def message_metrics(names: Iterable[str], sizes: Sequence[int]) -> dict[str, Metric]:
    """Describe message timings.

    Latency is headline at 8 bytes and at the largest size, and bandwidth at the largest size.
    """
    small = [_SMALL_MESSAGE] if _SMALL_MESSAGE in sizes else list(sizes[:1])
    metrics = {}
    for name in names:
        unit = "MB/s" if "bandwidth" in name else "1/s" if name == "message_rate" else "us"
        at = {*sizes[-1:], *(small if name == "latency" else ())}
        headline = name in ("latency", "bandwidth")
        positions = {"size": sorted(at)} if headline and at else {}
        metrics[name] = Metric(unit, "lower" if unit == "us" else "higher", headline, positions)
    return metrics


class SizeRangeParameters(MpiParameters):
    """The entry of a benchmark that doubles the message size from `min_size` to `max_size`."""

    min_size: Size = 4
    max_size: Size = 2**20
    iterations: Count | None = None
    arguments: Words = ()

    @model_validator(mode="after")
    def _powers_of_two(self) -> Self:
        low, high = self.min_size, self.max_size
        if low.bit_count() > 1 or high.bit_count() > 1 or not low <= high <= _LARGEST_MESSAGE:
            raise ValueError(
                "The size doubles from `min_size` up to `max_size`. "
                "Give two rising powers of two up to 1GiB, such as 8 and 4MiB."
            )
        return self


R = TypeVar("R", bound=SizeRangeParameters)


class SizeRangeBenchmark(Benchmark[R]):
    """One MPI operation, timed at every power of two between two sizes."""

    keys: ClassVar[tuple[str, ...]] = ("size",)
    subsystem = "interconnect"
    byte_dimensions = ("size",)
    measures: ClassVar[tuple[str, ...]] = ("latency",)
    """The names of its metrics. Every valid run has the first."""
    element: ClassVar[int] = 1
    """The bytes of the smallest message."""
    to_every_rank: ClassVar[bool] = False
    """A buffer holds one message for each rank."""
    buffers: ClassVar[int] = 2
    """How many buffers a rank allocates."""
    memory_options: ClassVar[tuple[str, ...]] = ()
    """The tool's options that raise its limit on them."""
    memory_limit: ClassVar[int] = 0
    """The bytes that each buffer may have without such an option."""

    def sizes(self) -> list[int]:
        """Return the message sizes in bytes, in ascending order."""
        low = max(self.parameters.min_size, self.element)
        high = max(self.parameters.max_size, low)
        return [1 << power for power in range(low.bit_length() - 1, high.bit_length())]

    def metrics(self) -> Mapping[str, Metric]:
        return message_metrics(self.measures, self.sizes())

    def layout(self, threads: int) -> Layout:
        layout = super().layout(threads)
        if need := self.unmet_need(layout.ranks):
            raise NotApplicable(f"it needs {need}")
        return layout

    def buffer_size(self, ranks: int) -> int:
        """Return the bytes in one buffer of a rank, at the largest message size."""
        return self.sizes()[-1] * (ranks if self.to_every_rank else 1)

    def resolve(self, facts: NodeFacts, layout: Layout) -> R:
        """Beyond the tool's own limit, lower a default `max_size` until the buffers fit."""
        given, ranks, asked = self.parameters, layout.ranks, self.sizes()[-1]
        buffer = self.buffer_size(ranks)
        limited_by_user = any(word.startswith(self.memory_options) for word in given.arguments)
        if buffer <= self.memory_limit or limited_by_user:
            return given
        chosen = "max_size" in given.identity()
        # A default leaves half of the memory to the MPI library's own buffers.
        room = min(facts.memory // (1 if chosen else 2) // (ranks * self.buffers), _ADDRESSABLE)
        largest = max((s for s in self.sizes() if buffer // asked * s <= room), default=0)
        if largest == asked:
            return given
        if largest and not chosen:
            return given.model_copy(update={"max_size": largest})
        remedy = f"Set `max_size: {largest}`." if largest else "Lower `min_size` and `max_size`."
        raise LabError(
            f"Messages of {asked} bytes on {ranks} ranks need {self.buffers} buffers of "
            f"{buffer // MIB} MiB in each rank. The nodes' memory and MPI's limit of 2 GiB allow "
            f"{room // MIB} MiB. {remedy}"
        )

    def unmet_need(self, ranks: int) -> str:
        """Return the rank count that the operation needs, or "" if `ranks` will do."""
        return "" if ranks > 1 else "at least 2 ranks"
