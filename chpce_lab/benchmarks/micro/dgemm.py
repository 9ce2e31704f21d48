"""`micro-dgemm`: the floating-point rate of the BLAS."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Annotated, Self

from pydantic import Field, model_validator

from chpce_lab.benchmarks.base import Parameters
from chpce_lab.benchmarks.common.memory import check_fits
from chpce_lab.benchmarks.micro.base import Argument, Micro, Passes, Statistic
from chpce_lab.errors import LabError
from chpce_lab.fields import Count
from chpce_lab.model import Metric
from chpce_runners.jobs import Layout
from chpce_runners.system.facts import NodeFacts

_BYTES_PER_ENTRY = 3 * 8


class DgemmParameters(Parameters):
    """The entry of `micro-dgemm` in a study."""

    n: Count = 768
    block: Annotated[int, Field(ge=0)] = 0
    """The edge of the square blocks that the BLAS is called on; 0 for one call on the whole."""
    passes: Passes = 16
    statistic: Statistic = "best"

    @model_validator(mode="after")
    def _block_fits(self) -> Self:
        if self.block > self.n:
            raise LabError(f"`block` is {self.block}, more than `n`, {self.n}. Raise `n`.")
        return self


class Dgemm(Micro[DgemmParameters]):
    """A product of square matrices, on the threads of the BLAS."""

    description = "Dense matrix multiplication"
    metric_names = MappingProxyType({"dgemm": "DGEMM performance"})
    parameters_type = DgemmParameters
    subsystem = "compute"
    source = "dgemm"
    flags = ("-ldl",)
    blas = True

    def metrics(self) -> Mapping[str, Metric]:
        return {"dgemm": Metric("GFLOP/s", "higher", headline=True)}

    def resolve(self, facts: NodeFacts, layout: Layout) -> DgemmParameters:
        check_fits(_BYTES_PER_ENTRY * self.parameters.n**2, facts, "n")
        return self.parameters

    def arguments(self, layout: Layout) -> Mapping[str, Argument]:
        own = self.parameters.model_dump(include={"n", "block", "passes", "statistic"})
        return {"threads": layout.threads, **own}
