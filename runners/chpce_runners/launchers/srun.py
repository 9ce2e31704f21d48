"""Slurm's srun, in place of an MPI implementation's own launcher."""

import logging
import os
import shlex
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from chpce_runners.errors import Unavailable
from chpce_runners.launchers.base import Hosts, Launcher
from chpce_runners.launchers.fabric import Link
from chpce_runners.system.logs import log_decision
from chpce_runners.system.processes import run_process
from chpce_runners.system.variables import user_variables

# The job's shape, from which srun would take defaults that contradict the trial's.
_SHAPE = ("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NNODES", "SLURM_CPUS_PER_TASK", "SLURM_CPU_BIND")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Srun(Launcher):
    """Starts the ranks as a step of the current Slurm job."""

    library: Launcher
    """The launcher that the program's MPI comes with."""

    title = "srun"
    rank_variable = "SLURM_PROCID"
    starts_daemons = False

    @classmethod
    def serves(cls, libraries: Collection[str]) -> bool:
        return False

    @classmethod
    def find(cls, name: str, library: Launcher) -> "Srun":
        """Return srun, if this process is in a job and Slurm can start that MPI's ranks."""
        path = shutil.which(name, path=user_variables()["PATH"])
        if not path or "SLURM_JOB_ID" not in os.environ:
            raise Unavailable(
                "srun needs a Slurm job" if path else f"{name} is not found",
                "Use `cluster: {slurm: ...}` or `chpce submit`, or remove `launcher:`.",
            )
        listed = run_process([path, "--mpi=list"])
        if library.slurm_interface.encode() not in listed.stdout + listed.stderr:
            raise Unavailable(
                f"this Slurm lacks `--mpi={library.slurm_interface}`, which {library.title} needs",
                "Remove `launcher:`, so that the MPI's own launcher is used.",
            )
        log_decision(log, f"{path} starts the ranks of {library}, as `launcher:` asks.")
        return cls(path, run_process([path, "--version"]).text.rpartition(" ")[2], library)

    def command(self, ranks: int, cores_per_rank: int | None) -> list[str]:
        return self._on([node_name()], ranks)

    def command_across(self, hosts: Hosts) -> list[str]:
        return self._on(hosts.nodes, hosts.ranks_each)

    def host_number(self, hosts: Hosts) -> str:
        # Slurm fills the nodes in its own order. Its arbitrary distribution would keep ours, but
        # MPICH then takes every rank to be on a node of its own.
        cases = (f"{shlex.quote(node)}) chpce_host={n};;" for n, node in enumerate(hosts.nodes))
        return f"case $SLURMD_NODENAME in {' '.join(cases)} esac"

    def rank_variables(self, link: Link, crowded: bool, shared_memory: str) -> dict[str, str]:
        # Otherwise PMIx maps files in Slurm's folders, which a container hides or cannot write.
        return self.library.rank_variables(link, crowded, shared_memory) | {"PMIX_MCA_gds": "hash"}

    def usable_variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        # Slurm would make the first node's TMPDIR on all the others, and leave it there.
        return {n: v for n, v in variables.items() if n != "TMPDIR" and not n.startswith(_SHAPE)}

    def tidy(self, since: float) -> None:
        self.library.tidy(since)

    def __str__(self) -> str:
        return f"{self.library} under srun {self.version}"

    def _on(self, nodes: Sequence[str], ranks_each: int) -> list[str]:
        return [
            *(self.path, f"--mpi={self.library.slurm_interface}", f"--nodelist={','.join(nodes)}"),
            *(f"--nodes={len(nodes)}", f"--ntasks={len(nodes) * ranks_each}"),
            *(f"--ntasks-per-node={ranks_each}", "--distribution=block", "--cpu-bind=none"),
            *("--overlap", "--overcommit", "--kill-on-bad-exit", "--export=ALL", "--chdir=/"),
        ]


def node_name() -> str:
    """Return what Slurm calls this node."""
    return os.environ.get("SLURMD_NODENAME") or os.uname().nodename.partition(".")[0]
