"""`micro-p2p`: latency and bandwidth of MPI messages."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, Self

from pydantic import model_validator

from chpce_lab.benchmarks.base import NotApplicable
from chpce_lab.benchmarks.micro.base import Argument
from chpce_lab.benchmarks.micro.messages import MessageParameters, Messages
from chpce_lab.fields import Count
from chpce_lab.model import Metric
from chpce_runners.jobs import Layout


class PointToPointParameters(MessageParameters):
    """The entry of `micro-p2p` in a study."""

    peer: Count | None = None
    """The partner of rank 0; by default the last rank, which is on the last node."""
    pair: Literal["intra-container", "inter-container", "inter-node"] | None = None
    """Chooses that partner by its placement relative to rank 0."""

    @model_validator(mode="after")
    def _one_choice(self) -> Self:
        if self.peer and self.pair:
            raise ValueError("`peer` and `pair` both choose the partner. Keep one.")
        return self


class PointToPoint(Messages[PointToPointParameters]):
    """Ping-pong and exchange between two ranks, and random rings of all."""

    description = "MPI messages between pairs of ranks"
    metric_names = MappingProxyType(
        {"latency": "Ping-pong latency", "bandwidth": "One-way bandwidth"}
    )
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

    def check_nodes(self, layout: Layout) -> None:
        pair = self.parameters.pair
        if pair == "inter-node" and layout.nodes < 2:
            raise NotApplicable("an inter-node pair needs at least 2 nodes")
        if pair in ("intra-container", "inter-container") and layout.ranks < 2 * layout.nodes:
            raise NotApplicable(f"an {pair} pair needs at least 2 ranks on a node")

    def check_containers(self, layout: Layout, containers: int) -> None:
        pair = self.parameters.pair
        if pair == "inter-container" and containers < 2:
            raise NotApplicable("an inter-container pair needs `containers: 2` or more")
        if pair == "intra-container" and layout.ranks < 2 * layout.nodes * containers:
            raise NotApplicable("an intra-container pair needs at least 2 ranks in a container")

    def arguments(self, layout: Layout) -> Mapping[str, Argument]:
        # Containers and nodes are filled in order, so these are the same ranks in every env.
        peers = {"intra-container": 1, "inter-container": layout.ranks // layout.nodes - 1}
        peer = self.parameters.peer or peers.get(self.parameters.pair or "", layout.ranks - 1)
        return {**super().arguments(layout), "peer": peer}
