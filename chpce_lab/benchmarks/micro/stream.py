"""`micro-stream`: memory bandwidth."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Annotated

from pydantic import Field

from chpce_lab.benchmarks.common.memory import (
    MemoryParameters,
    beyond_cache,
    check_fits,
    warn_if_cached,
)
from chpce_lab.benchmarks.micro.base import Argument, Micro, Passes, Statistic
from chpce_lab.fields import Share, Size
from chpce_lab.model import Metric, Reading
from chpce_runners.jobs import Layout
from chpce_runners.system.facts import NodeFacts

_ARRAYS = 3


class MicroStreamParameters(MemoryParameters):
    """The entry of `micro-stream` in a study."""

    array_size: Annotated[Size, Field(ge=1024)] | None = None
    """Bytes in each of the three arrays; by default four times the last-level caches."""
    memory_share: Share = 0.25
    """The largest share of the node's memory that the default arrays take together."""
    passes: Passes = 5
    statistic: Statistic = "best"


class MicroStream(Micro[MicroStreamParameters]):
    """The four STREAM kernels over OpenMP threads."""

    description = "Memory bandwidth"
    metric_names = MappingProxyType({"*": "{} bandwidth"})
    parameters_type = MicroStreamParameters
    subsystem = "memory"
    byte_dimensions = ("array_size",)
    source = "stream"
    # Otherwise some compilers turn the copy loop into memcpy, which causes less memory traffic.
    flags = ("-fopenmp", "-fno-builtin-memcpy", "-fno-builtin-memmove")

    def metrics(self) -> Mapping[str, Metric]:
        kernels = ("copy", "scale", "add", "triad")
        return {name: Metric("GB/s", "higher", headline=name == "triad") for name in kernels}

    def resolve(self, facts: NodeFacts, layout: Layout) -> MicroStreamParameters:
        limit = self.parameters.memory_share * facts.memory / _ARRAYS
        size = self.parameters.array_size or beyond_cache(facts, limit)
        check_fits(_ARRAYS * size, facts, "array_size")
        chosen = {"array_size": size, "last_cache_total": facts.last_cache_total}
        return self.parameters.model_copy(update=chosen)

    def read(self, outputs: Mapping[str, str]) -> Reading:
        size, cache = self.parameters.array_size or 0, self.parameters.last_cache_total
        return warn_if_cached(
            super().read(outputs), "each array", size, cache, "raise `array_size`"
        )

    def arguments(self, layout: Layout) -> Mapping[str, Argument]:
        own = self.parameters.model_dump(include={"array_size", "passes", "statistic"})
        return {"threads": layout.threads, **own}
