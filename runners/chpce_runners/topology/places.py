"""An instance's position among those of one trial, and how the others reach it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    """An instance's node and number. By default it is the only one, and has no address."""

    job: str = ""
    """Eight hex digits, the same for all of one environment's instances on all nodes."""
    node: int = 0
    container: int = 0
    """Which instance on its node. The first is opened before the others, and closed after them."""
    containers: int = 1
    """On each node."""
    addresses: tuple[str, ...] = ()
    """Each node's IPv4 address on the fabric."""
    interface: str = ""
    """The one that holds this node's address."""
    cpus: tuple[int, ...] = ()
    """The logical CPUs that `affinity` gives this instance; empty for any."""
    memory_nodes: tuple[int, ...] = ()
    shares_work: bool = False
    """The working folder is that of another node too."""

    @property
    def nodes(self) -> int:
        """The number of nodes in the trial."""
        return len(self.addresses) or 1

    @property
    def index(self) -> int:
        """Its number among all instances. The launcher runs in the first."""
        return self.node * self.containers + self.container

    @property
    def alone(self) -> bool:
        """Whether it is the trial's only instance."""
        return self.nodes * self.containers == 1

    @property
    def hostname(self) -> str:
        """For a runtime that can set one: MPI libraries tell hosts apart by name."""
        return f"chpce-{self.node}-{self.container}"


@dataclass(frozen=True)
class Endpoint:
    """An instance's IPv4 address, and the interface that holds it as seen from inside."""

    address: str
    interface: str
