"""`micro-stream`: memory bandwidth."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from chpce_lab.benchmarks.base import Parameters
from chpce_lab.benchmarks.common.memory import beyond_cache, check_fits
from chpce_lab.benchmarks.micro.base import Argument, Micro, Passes, Statistic
from chpce_lab.fields import Share, Size
from chpce_lab.model import Metric
from chpce_runners.jobs import Layout
from chpce_runners.system.facts import NodeFacts

_ARRAYS = 3


class MicroStreamParameters(Parameters):
    """The entry of `micro-stream` in a study."""

    array_size: Annotated[Size, Field(ge=1024)] | None = None
    """Bytes in each of the three arrays; by default four times the last-level caches."""
    memory_share: Share = 0.25
    """The largest share of the node's memory that the default arrays take together."""
    passes: Passes = 5
    statistic: Statistic = "best"


class MicroStream(Micro[MicroStreamParameters]):
    """The four STREAM kernels over OpenMP threads."""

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
        return self.parameters.model_copy(update={"array_size": size})

    def arguments(self, layout: Layout) -> Mapping[str, Argument]:
        own = self.parameters.model_dump(include={"array_size", "passes", "statistic"})
        return {"threads": layout.threads, **own}
