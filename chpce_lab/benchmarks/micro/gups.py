"""`micro-gups`: random updates of memory."""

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
from chpce_lab.fields import Count, Share, Size
from chpce_lab.model import Metric, Reading
from chpce_runners.jobs import Layout
from chpce_runners.system.facts import NodeFacts


class GupsParameters(MemoryParameters):
    """The entry of `micro-gups` in a study."""

    table_size: Annotated[Size, Field(ge=65536)] | None = None
    """Bytes for all threads together; by default four times the last-level caches."""
    memory_share: Share = 0.25
    """The largest share of the node's memory that the default table takes."""
    updates: Count = 2_000_000
    """Updates by each thread in each pass."""
    passes: Passes = 12
    statistic: Statistic = "best"


class Gups(Micro[GupsParameters]):
    """Each OpenMP thread updates random words in its part of a table."""

    description = "Random memory access"
    metric_names = MappingProxyType({"gups": "Random access rate"})
    display_units = MappingProxyType({"gups": "MUP/s"})
    parameters_type = GupsParameters
    subsystem = "memory"
    byte_dimensions = ("table_size",)
    source = "gups"
    flags = ("-fopenmp",)

    def metrics(self) -> Mapping[str, Metric]:
        return {"gups": Metric("GUP/s", "higher", headline=True)}

    def resolve(self, facts: NodeFacts, layout: Layout) -> GupsParameters:
        limit = self.parameters.memory_share * facts.memory
        size = self.parameters.table_size or beyond_cache(facts, limit)
        check_fits(size, facts, "table_size")
        chosen = {"table_size": size, "last_cache_total": facts.last_cache_total}
        return self.parameters.model_copy(update=chosen)

    def read(self, outputs: Mapping[str, str]) -> Reading:
        size, cache = self.parameters.table_size or 0, self.parameters.last_cache_total
        return warn_if_cached(super().read(outputs), "the table", size, cache, "raise `table_size`")

    def arguments(self, layout: Layout) -> Mapping[str, Argument]:
        own = self.parameters.model_dump(include={"table_size", "updates", "passes", "statistic"})
        return {"threads": layout.threads, **own}
