"""`micro-p2p`: latency and bandwidth of MPI messages."""

from collections.abc import Mapping

from chpce_lab.benchmarks.base import Count, Metric, NotApplicable
from chpce_lab.benchmarks.micro.base import Argument
from chpce_lab.benchmarks.micro.messages import MessageParameters, Messages
from chpce_runners.jobs import Layout


class PointToPointParameters(MessageParameters):
    """The entry of `micro-p2p` in a study."""

    peer: Count | None = None
    """The partner of rank 0; by default the last rank, which lies on the last node."""


class PointToPoint(Messages[PointToPointParameters]):
    """Ping-pong and exchange between two ranks, and random rings of all."""

    parameters_type = PointToPointParameters
    source = "p2p"

    def metrics(self) -> Mapping[str, Metric]:
        sizes = self.parameters.sizes
        return {
            "latency": Metric("us", "lower", headline=True, headline_at={"size": sizes[:1]}),
            "bandwidth": Metric("GB/s", "higher", headline=True, headline_at={"size": sizes[-1:]}),
            "bidirectional_bandwidth": Metric("GB/s", "higher"),
            "ring_latency": Metric("us", "lower"),
            "ring_bandwidth": Metric("GB/s", "higher"),
        }

    def layout(self, threads: int) -> Layout:
        layout, peer = super().layout(threads), self.parameters.peer
        if peer and peer >= layout.ranks:
            raise NotApplicable(f"`peer` is rank {peer}, and the last is {layout.ranks - 1}")
        return layout

    def arguments(self, layout: Layout) -> Mapping[str, Argument]:
        return {**super().arguments(layout), "peer": self.parameters.peer or layout.ranks - 1}
