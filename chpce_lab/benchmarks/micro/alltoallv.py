"""`micro-alltoallv`: the time of a collective exchange between all ranks."""

from collections.abc import Mapping
from types import MappingProxyType

from chpce_lab.benchmarks.base import NotApplicable
from chpce_lab.benchmarks.micro.messages import MessageParameters, Messages
from chpce_lab.model import Metric
from chpce_runners.jobs import Layout


class MicroAlltoallv(Messages[MessageParameters]):
    """`MPI_Alltoallv`, with `size` bytes from every rank to every rank."""

    description = "MPI all-to-all exchange"
    metric_names = MappingProxyType({"latency": "All-to-all latency"})
    parameters_type = MessageParameters
    source = "alltoallv"

    def metrics(self) -> Mapping[str, Metric]:
        ends = sorted({self.parameters.sizes[0], self.parameters.sizes[-1]})
        return {"latency": Metric("us", "lower", headline=True, headline_at={"size": ends})}

    def layout(self, threads: int) -> Layout:
        layout, largest = super().layout(threads), self.parameters.sizes[-1]
        if layout.ranks * largest >= 2**31:
            raise NotApplicable(
                f"{largest} bytes for each of {layout.ranks} ranks reach the 2 GiB "
                "that MPI_Alltoallv can address; choose smaller `sizes`"
            )
        return layout
