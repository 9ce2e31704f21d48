"""What every MPI launcher offers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import ClassVar

from chpce_runners.launchers.fabric import Link

# With these, mpiexec would place ranks on the batch job's other nodes, and outside any container.
_ALLOCATION = re.compile(
    r"SLURM_(JOBID|NODELIST|JOB_NODELIST|TASKS_PER_NODE)|PBS_(NODEFILE|ENVIRONMENT)|PE_HOSTFILE"
    r"|LSB_(JOBID|MCPU_HOSTS|HOSTS)|COBALT_NODEFILE|LOADL_HOSTFILE|FLUX_(JOB_ID|PMI_LIBRARY_PATH)"
    # Slurm since 23.11, Flux and sites' modules tell each MPI to start its daemons through them.
    r"|(I_MPI_)?HYDRA_(BOOTSTRAP\w*|LAUNCHER\w*|RMK|HOST_FILE)|I_MPI_PMI(_LIBRARY)?"
    r"|(OMPI|PRTE)_MCA_(plm|plm_slurm_args|ras|ess|pmix|schizo|[op]rte_default_hostfile)"
)
# Or UCX would complain, among the program's output, of each kind of GPU that the node lacks.
_QUIET = {"UCX_WARN_INVALID_CONFIG": "n"}


@dataclass(frozen=True)
class Hosts:
    """The instances that a launcher treats as its hosts. It runs in the first."""

    labels: tuple[str, ...]
    """Their host names, as passed to the remote shell. Nothing connects to a label."""
    nodes: tuple[str, ...]
    """The scheduler's name for the node of each."""
    links: tuple[Link, ...]
    ranks_each: int
    shell: str
    """Takes the place of ssh."""

    @property
    def ranks(self) -> int:
        """The number of ranks on all hosts together."""
        return self.ranks_each * len(self.labels)


@dataclass(frozen=True)
class Launcher(ABC):
    """One MPI implementation's `mpiexec` on this node.

    Parameters
    ----------
    path
        The launcher's program.
    version
        The group that `version_pattern` matched.
    """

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
        """Tell whether a binary uses this implementation.

        Parameters
        ----------
        libraries
            The names of the shared libraries that it loads.

        Returns
        -------
        bool
            True if this launcher can start it.
        """

    @classmethod
    def version_of(cls, path: str, version_text: Callable[[str], str]) -> str:
        """Return a program's version if it is this launcher, given each program's `--version`."""
        match = re.search(cls.version_pattern, version_text(path))
        return match[1] if match else ""

    @abstractmethod
    def command(self, ranks: int, cores_per_rank: int | None) -> list[str]:
        """Build the command that starts ranks on one host.

        Parameters
        ----------
        ranks
            How many to start.
        cores_per_rank
            The cores to bind each to; None for no binding.

        Returns
        -------
        list of str
            The command that goes before the program.
        """

    @abstractmethod
    def command_across(self, hosts: Hosts) -> list[str]:
        """Build the command that fills several hosts in order, without binding.

        Parameters
        ----------
        hosts
            The hosts, their links, and the remote shell to use.

        Returns
        -------
        list of str
            The command that goes before the program.
        """

    def host_number(self, hosts: Hosts) -> str:
        """Return shell text with which a rank sets `chpce_host` to the position of its host."""
        return f"chpce_host=$(({self.rank_variable} / {hosts.ranks_each}))"

    def guarded(self, script: str) -> str:
        """Wrap a rank's shell script so that its failure ends the whole job."""
        return script

    def rank_variables(self, link: Link, crowded: bool, shared_memory: str) -> dict[str, str]:
        """Choose the environment variables that make a rank use its link.

        Parameters
        ----------
        link
            The instance's network interface.
        crowded
            The node is oversubscribed, so ranks share cores.
        shared_memory
            A folder for shared memory that only this instance uses.

        Returns
        -------
        dict of str to str
            The environment variables to add.
        """
        return {}

    def usable_variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Return the environment variables without those that would mislead the launcher."""
        return {name: value for name, value in variables.items() if not _ALLOCATION.fullmatch(name)}

    def binding_variables(self, cores_per_rank: int | None) -> dict[str, str]:
        """Return the environment variables that make it bind as `command` was asked to."""
        return {}

    def launch_variables(
        self, variables: Mapping[str, str], cores_per_rank: int | None = None
    ) -> dict[str, str]:
        """Return the environment variables to start it with, given the user's."""
        return self.usable_variables(variables) | self.binding_variables(cores_per_rank)

    def tidy(self, since: float) -> None:  # noqa: B027 (most need none)
        """Remove the files outside TMPDIR that a failed launch, begun at `since`, has left."""

    def __str__(self) -> str:
        return f"{self.title} {self.version}".strip()


def library_variables(link: Link) -> dict[str, str]:
    """Return the environment variables that restrict UCX and libfabric to a link."""
    if not link.kind:
        apart = {"UCX_TLS": "^sm,cuda_ipc,rocm_ipc", **_QUIET} if link.shares_ipc else {}
        return {"FI_TCP_IFACE": link.interface} | apart
    # UCX takes all processes of an IPC namespace for neighbours, whatever their hosts are called.
    near = "self,cuda_copy,rocm_copy" if link.shares_ipc else "sm,self,cuda,rocm"
    if link.kind == "tcp":
        ucx = {"UCX_TLS": f"tcp,{near}", "UCX_NET_DEVICES": link.interface, **_QUIET}
        return ucx | {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": link.interface}
    chosen = {"UCX_TLS": f"ib,{near}", "FI_PROVIDER": "^tcp,sockets,udp,net", **_QUIET}
    if link.adapter:
        name, _, port = link.adapter.partition(":")
        chosen |= {"UCX_NET_DEVICES": f"{name}:{port or 1}", "FI_VERBS_DEVICE_NAME": name}
    return chosen
