"""What every MPI launcher offers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import ClassVar

from chpce_runners.launchers.fabric import Link

# With these, mpiexec would place ranks on the batch job's other nodes, and outside any container.
_ALLOCATION = {
    *("SLURM_JOBID", "SLURM_NODELIST", "SLURM_JOB_NODELIST", "SLURM_TASKS_PER_NODE"),
    *("PBS_NODEFILE", "PBS_ENVIRONMENT", "LSB_JOBID", "LSB_MCPU_HOSTS", "PE_HOSTFILE"),
}


@dataclass(frozen=True)
class Hosts:
    """The instances that a launcher takes for its hosts. It runs in the first."""

    labels: tuple[str, ...]
    """Stand for them in calls of the remote shell. Nothing connects to a label."""
    nodes: tuple[str, ...]
    """The scheduler's name for the node of each."""
    links: tuple[Link, ...]
    ranks_each: int
    shell: str
    """Takes the place of ssh."""

    @property
    def ranks(self) -> int:
        return self.ranks_each * len(self.labels)


@dataclass(frozen=True)
class Launcher(ABC):
    """One MPI implementation's `mpiexec` on this node."""

    path: str
    version: str

    title: ClassVar[str]
    program_names: ClassVar[tuple[str, ...]]
    """What the launcher may be called, the most specific name first."""
    version_pattern: ClassVar[str]
    """Matches this implementation's `--version` alone; its group is the version."""
    rank_variable: ClassVar[str] = "PMI_RANK"
    """Tells each process its rank."""
    slurm_interface: ClassVar[str] = "pmi2"
    """What `srun --mpi` must be for this implementation's library."""
    watches_shell: ClassVar[bool] = False
    """It gives up if a remote shell ends before the daemon has reported."""
    starts_daemons: ClassVar[bool] = True
    """False where a scheduler starts the ranks, which it can do only outside an instance."""

    @classmethod
    @abstractmethod
    def serves(cls, libraries: Collection[str]) -> bool:
        """Tell whether a binary that loads these shared libraries uses this implementation."""

    @abstractmethod
    def command(self, ranks: int, cores_per_rank: int | None) -> list[str]:
        """Return what goes before the program. Without `cores_per_rank`, nothing is bound."""

    @abstractmethod
    def command_across(self, hosts: Hosts) -> list[str]:
        """Return the same for several hosts, which are filled in order. Nothing is bound."""

    def host_number(self, hosts: Hosts) -> str:
        """Return shell text with which a rank sets `chpce_host` to the position of its host."""
        return f"chpce_host=$(({self.rank_variable} / {hosts.ranks_each}))"

    def guarded(self, script: str) -> str:
        """Return a rank's shell text, with what it takes for its failure to end the whole job."""
        return script

    def rank_variables(self, link: Link, crowded: bool, shared_memory: str) -> dict[str, str]:
        """Return what makes a rank use its link.

        `crowded` ranks share cores. `shared_memory` is a folder that is this instance's alone.
        """
        return {}

    def usable_variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Return the variables without those that would mislead the launcher."""
        return {name: value for name, value in variables.items() if name not in _ALLOCATION}

    def tidy(self, since: float) -> None:  # noqa: B027 (most need none)
        """Remove what a launch that began at this time left outside TMPDIR by ending badly."""

    def __str__(self) -> str:
        return f"{self.title} {self.version}"


def library_variables(link: Link) -> dict[str, str]:
    """Return what holds UCX and libfabric to a link. MPI libraries send through one of them."""
    if link.kind == "tcp":
        ucx = {"UCX_TLS": "tcp,sm,self", "UCX_NET_DEVICES": link.interface}
        return ucx | {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": link.interface}
    if link.kind == "rdma":
        chosen = {"UCX_TLS": "ib,sm,self", "FI_PROVIDER": "^tcp,sockets,udp,net"}
        if link.adapter:
            name, _, port = link.adapter.partition(":")
            chosen |= {"UCX_NET_DEVICES": f"{name}:{port or 1}", "FI_VERBS_DEVICE_NAME": name}
        return chosen
    return {"FI_TCP_IFACE": link.interface}
