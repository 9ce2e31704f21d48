"""Checking an environment's `mpi`, `fabric`, `containers` and `structure`."""

from collections.abc import Mapping

from chpce_lab.errors import EntryError, suggest
from chpce_lab.study.environments import entry_of
from chpce_runners.environments import RUNTIMES, EnvSpec
from chpce_runners.launchers import LAUNCHERS
from chpce_runners.launchers.fabric import parse_fabric

MAX_CONTAINERS = 1024


def check_structures(environments: Mapping[str, EnvSpec], written: Mapping[str, object]) -> None:
    """Raise EntryError for values of these settings that could not work on any node."""
    for env, spec in environments.items():
        if problem := _problem(spec):
            raise EntryError(("environments", entry_of(env, written), problem[0]), problem[1])


def _problem(spec: EnvSpec) -> tuple[str, str] | None:
    settings, runtime = spec.settings, RUNTIMES[spec.runtime]
    mpi, containers, structure = settings.mpi, settings.containers, settings.structure
    if mpi is not None and mpi not in LAUNCHERS and not mpi.startswith(("/", "~")):
        return "mpi", f"Unknown MPI. {suggest(mpi, LAUNCHERS)} Or give the path of an mpicc."
    try:
        parse_fabric(settings.fabric)
    except ValueError as error:
        return "fabric", str(error)
    if not 1 <= containers <= MAX_CONTAINERS:
        return "containers", f"This must be from 1 to {MAX_CONTAINERS}."
    if containers > 1 and structure in ("outside", "per-rank"):
        return "containers", f"`structure: {structure}` decides this itself. Remove one of them."
    if (containers > 1 or structure == "per-rank") and not runtime.divides_nodes:
        key = "containers" if containers > 1 else "structure"
        return key, f"{spec.runtime} has only one instance on a node. Remove this."
    if structure == "outside" and not (runtime.runs_as_child and runtime.admits_ranks):
        reason = f"A rank in {spec.runtime} cannot reach a launcher outside."
        return "structure", f"{reason} Use `inside` or `per-rank`."
    return None
