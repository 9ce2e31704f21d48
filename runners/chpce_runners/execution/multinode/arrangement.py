"""How an environment's settings divide a trial's ranks, and which divisions cannot be made."""

from dataclasses import dataclass

from chpce_runners.environments import RUNTIMES, EnvSpec
from chpce_runners.errors import Unavailable
from chpce_runners.jobs import Job, Layout
from chpce_runners.launchers import Launcher


@dataclass(frozen=True)
class Arrangement:
    """The instances on each node."""

    containers: int
    ranks_each: int
    outside: bool
    """The launcher runs on the nodes themselves, and each rank enters its node's instance."""


def is_plain(spec: EnvSpec) -> bool:
    """Tell whether it needs no coordination: one container, no `affinity`, `smt` or `structure`."""
    asked = spec.settings
    arranged = asked.affinity or asked.smt or asked.structure not in (None, "inside")
    return asked.containers == 1 and not arranged


def arrange(spec: EnvSpec, layout: Layout, launcher: Launcher | None) -> Arrangement:
    """Return the arrangement, or raise Unavailable. Without a launcher the job is not MPI."""
    settings, runtime = spec.settings, RUNTIMES[spec.runtime]
    ranks = layout.ranks // layout.nodes
    containers = ranks if settings.structure == "per-rank" else settings.containers
    if not launcher:
        if settings.containers > 1:
            raise Unavailable(
                "only an MPI program can be divided among containers", "Remove `containers:`."
            )
        return Arrangement(1, ranks, outside=False)
    if ranks % containers:
        raise Unavailable(
            f"{ranks} rank{'s' if ranks > 1 else ''} on each node cannot be divided equally among "
            f"{containers} containers",
            "Choose `threads` and `containers` that fit.",
        )
    outside = settings.structure == "outside" or not launcher.starts_daemons
    if outside and (containers > 1 or settings.structure not in (None, "outside")):
        raise Unavailable(
            f"{launcher.title} starts the ranks from outside, and all of a node's in one instance",
            "Remove `launcher:`, or this environment's `containers:` and `structure:`.",
        )
    if outside and not (runtime.runs_as_child and runtime.admits_ranks):
        raise Unavailable(
            f"a rank in {spec.runtime} cannot reach a launcher outside",
            "Remove `launcher:` or `structure:`, so that the launcher runs inside.",
        )
    if runtime.most_nodes and layout.nodes > runtime.most_nodes:
        raise Unavailable(f"{spec.runtime} can join {runtime.most_nodes} nodes at most", "")
    if getattr(settings, "io", None) == "image":
        raise Unavailable(
            "`io: image` needs a trial that is one command in one container", "Use `io: bind`."
        )
    return Arrangement(containers, ranks // containers, outside)


def launcher_of(job: Job) -> Launcher | None:
    """Return the launcher, if any of the job's steps uses one."""
    return job.program.launcher if job.program and any(step.mpi for step in job.steps) else None
