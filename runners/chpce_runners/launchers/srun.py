"""Slurm's srun, in place of an MPI implementation's own launcher."""

import logging
import os
import re
import shlex
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from chpce_runners.errors import Unavailable
from chpce_runners.launchers.base import Hosts, Launcher, library_variables
from chpce_runners.launchers.fabric import Link
from chpce_runners.system.logs import log_decision
from chpce_runners.system.processes import run_process
from chpce_runners.system.variables import user_variables

STEP_DEFAULTS = (
    *("SLURM_CPUS_PER_", "SRUN_CPUS_PER_", "SLURM_TRES_PER_TASK", "SLURM_GPUS_PER_TASK"),
    *("SLURM_NTASKS_PER_", "SLURM_EXACT", "SLURM_EXCLUSIVE", "SLURM_LABELIO", "SLURM_CLUSTERS"),
)
"""How the variables begin with which srun would give a step only part of its nodes, label its
output, or look for its job on another cluster."""
# The job's shape, from which srun would take defaults that contradict the trial's.
_SHAPE = ("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NNODES", "SLURM_CPU_BIND", *STEP_DEFAULTS)

_CHOICE = re.compile(r"(?P<name>(.*/)?srun)(?P<options>\s+-.*)?", re.DOTALL)

log = logging.getLogger(__name__)


def names_srun(chosen: str | None) -> bool:
    """Tell whether a `launcher:` is srun, with or without a path and options."""
    return bool(chosen and _CHOICE.fullmatch(chosen))


@dataclass(frozen=True)
class Srun(Launcher):
    """Starts the ranks as a step of the current Slurm job."""

    library: Launcher | None
    """The program's MPI, if it is known. Its own launcher need not exist."""
    interface: str = ""
    """The value of `--mpi`; empty for the site's default."""

    title = "srun"
    rank_variable = "SLURM_PROCID"
    starts_daemons = False

    @classmethod
    def serves(cls, libraries: Collection[str]) -> bool:
        return False

    @classmethod
    def find(cls, name: str, library: Launcher | None) -> "Srun":
        """Return srun, if this process is in a job and Slurm can start that MPI's ranks.

        `name` is the study's `launcher:`, which may end in `--mpi=TYPE`.
        """
        name, asked = _parse_choice(name)
        path = shutil.which(name, path=user_variables()["PATH"])
        has_own = not library or bool(library.program_names)
        if not path or "SLURM_JOB_ID" not in os.environ:
            problem = "srun needs a Slurm job" if path else f"{name} is not found"
            raise Unavailable(
                problem
                if has_own
                else f"only srun can start the ranks of {library}, and {problem}",
                "Use `cluster: {slurm: ...}` or `chpce submit`"
                + (", or remove `launcher:`." if has_own else "."),
            )
        interface, offered = asked or (library.slurm_interface if library else ""), _offered(path)
        if interface and interface not in offered:
            if asked or has_own:
                need = f", which {library.title} needs" if library and not asked else ""
                raise Unavailable(
                    f"this Slurm lacks `--mpi={interface}`{need}",
                    f"Write `launcher: srun --mpi=TYPE` with one of {', '.join(offered)}, or "
                    "remove `launcher:`, so that the MPI's own launcher is used.",
                )
            interface = ""  # Older Cray systems have no such plug-in.
        log_decision(log, f"{path} starts the ranks of {library or 'an unknown MPI'}.")
        version = run_process([path, "--version"]).text.rpartition(" ")[2]
        return cls(path, version, library, interface)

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
        chosen = {"PMIX_MCA_gds": "hash"}
        if self.library:
            return self.library.rank_variables(link, crowded, shared_memory) | chosen
        return (library_variables(link) if link.kind else {}) | chosen

    def usable_variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        # Slurm would make the first node's TMPDIR on all the others, and leave it there.
        return {n: v for n, v in variables.items() if n != "TMPDIR" and not n.startswith(_SHAPE)}

    def binding_variables(self, cores_per_rank: int | None) -> dict[str, str]:
        return self.library.binding_variables(None) if self.library else {}

    def tidy(self, since: float) -> None:
        if self.library:
            self.library.tidy(since)

    def __str__(self) -> str:
        return f"{self.library or 'MPI'} under srun {self.version}"

    def _on(self, nodes: Sequence[str], ranks_each: int) -> list[str]:
        return [
            self.path,
            *([f"--mpi={self.interface}"] if self.interface else []),
            f"--nodelist={','.join(nodes)}",
            *(f"--nodes={len(nodes)}", f"--ntasks={len(nodes) * ranks_each}"),
            *(f"--ntasks-per-node={ranks_each}", "--distribution=block", "--cpu-bind=none"),
            *("--overlap", "--overcommit", "--kill-on-bad-exit", "--export=ALL", "--chdir=/"),
        ]


def _parse_choice(chosen: str) -> tuple[str, str]:
    """Return the program of a `launcher:`, and its value of `--mpi`."""
    match = _CHOICE.fullmatch(chosen)
    if not match or not match["options"]:
        return chosen, ""
    if option := re.fullmatch(r"\s+--mpi[= ](\w+)\s*", match["options"]):
        return match["name"], option[1]
    raise Unavailable(
        f"srun cannot be given {match['options'].strip()[:80]!r}",
        "`launcher:` takes only `srun --mpi=TYPE`. Set srun's other options by their SLURM_ "
        "variables, under `env:`.",
    )


def _offered(srun: str) -> list[str]:
    """Return the values that `--mpi` takes. Old versions list them as `srun: pmi2`."""
    listed = run_process([srun, "--mpi=list"])
    text = (listed.stdout + listed.stderr).decode(errors="replace")
    names = re.findall(r"(?m)^(?:srun:)?\s+(\w+)\s*$", text)
    return list(dict.fromkeys([*names, *re.findall(r"\bpmix_v\d+", text)]))


def node_name() -> str:
    """Return what Slurm calls this node."""
    return os.environ.get("SLURMD_NODENAME") or os.uname().nodename.partition(".")[0]
