"""What the MPI micro benchmarks share."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

from pydantic import field_validator

from chpce_lab.benchmarks.base import MpiParameters, NotApplicable
from chpce_lab.benchmarks.common.memory import MIB
from chpce_lab.benchmarks.micro.base import Argument, Micro, Sizes, Statistic
from chpce_lab.errors import LabError
from chpce_lab.fields import Duration
from chpce_lab.model import Key
from chpce_runners.jobs import Layout

_LARGEST_MESSAGE = 1024 * MIB


class MessageParameters(MpiParameters):
    """The entry of a benchmark that times messages of several sizes."""

    sizes: Sizes = (8, 1024, 65536, MIB)
    time_per_size: Duration = 0.04
    statistic: Statistic = "median"

    @field_validator("sizes")
    @classmethod
    def _within_limit(cls, sizes: tuple[int, ...]) -> tuple[int, ...]:
        if sizes[-1] > _LARGEST_MESSAGE:
            raise LabError(f"A message may have 1 GiB at most, not {sizes[-1]} bytes.")
        return sizes


M = TypeVar("M", bound=MessageParameters)


class Messages(Micro[M]):
    """A benchmark of messages between ranks. Each rank runs one thread, even on several cores."""

    keys = ("size",)
    subsystem = "interconnect"
    byte_dimensions = ("size",)

    def layout(self, threads: int) -> Layout:
        layout = super().layout(threads)
        if layout.ranks < 2:
            raise NotApplicable("messages need at least 2 ranks")
        return layout

    def positions(self) -> Sequence[Mapping[str, Key]]:
        return [{"size": size} for size in self.parameters.sizes]

    def arguments(self, layout: Layout) -> Mapping[str, Argument]:
        return {
            "ranks": layout.ranks,
            "sizes": self.parameters.sizes,
            "microseconds_per_size": math.ceil(1e6 * self.parameters.time_per_size),
            "statistic": self.parameters.statistic,
        }
