"""Finding the MPI launcher that belongs to a binary.

A launcher from another MPI does not fail. It starts N jobs of one rank each and exits with 0.
"""

import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.launchers.base import Launcher
from chpce_runners.launchers.registry import LAUNCHERS
from chpce_runners.launchers.srun import Srun, names_srun
from chpce_runners.system.libraries import linked_libraries
from chpce_runners.system.logs import log_decision
from chpce_runners.system.processes import run_process
from chpce_runners.system.variables import user_variables

log = logging.getLogger(__name__)


def find_launcher(binary: Path, chosen: str | None = None) -> Launcher:
    """Find the launcher of the MPI that a binary links.

    For a script or a static binary, the first launcher on PATH is used.

    Parameters
    ----------
    binary
        The program.
    chosen
        The user's choice of launcher, which is checked against the binary.

    Returns
    -------
    Launcher
        The launcher, with its path and version.

    Raises
    ------
    Unavailable
        If a library or the launcher is missing, or `chosen` belongs to another MPI.
    """
    libraries = linked_libraries(binary)
    if absent := [name for name, path in libraries.items() if not path]:
        raise Unavailable(
            f"{binary.name} needs {absent[0]}, which is not found",
            "Load the module that provides it, or add its folder to LD_LIBRARY_PATH.",
        )
    real = {name: os.path.realpath(path) for name, path in libraries.items()}
    return launcher_on_node(binary.name, linked_mpi(libraries), chosen, folders_beside(real))


def launcher_on_node(
    program: str, linked: type[Launcher] | None, chosen: str | None, folders: Sequence[str] = ()
) -> Launcher:
    """Return the node's launcher of an MPI, from `folders` or PATH. Raises Unavailable."""
    if names_srun(chosen) or (linked and not linked.program_names and not chosen):
        library = linked("", "") if linked else None
        with suppress(Unavailable):  # srun needs no mpiexec, which only tells the MPI's version.
            if not linked or linked.program_names:
                library = launcher_on_node(program, linked, None, folders)
        return Srun.find(chosen or "srun", library)
    folders = [*folders, *user_variables()["PATH"].split(os.pathsep)]
    paths = _programs(launcher_names(linked, chosen), folders)
    if launcher := identify_launcher(paths, linked, _version_text):
        if chosen:
            reason = f"{chosen} was asked for"
        elif linked:
            reason = f"it is linked against {linked.title}"
        else:
            reason = "it links no known MPI, and this is the first launcher found"
        log_decision(log, f"The node's launcher for {program} is {launcher.path}: {reason}.")
        return launcher
    raise Unavailable(
        missing_launcher(program, linked, chosen),
        "Install that MPI or load its module, or set `launcher:` to its path, or in a Slurm job "
        "to srun.",
    )


def linked_mpi(libraries: Mapping[str, str]) -> type[Launcher] | None:
    """Return the launcher class of the MPI that these shared libraries belong to, if any."""
    return next((kind for kind in LAUNCHERS.values() if kind.serves(libraries)), None)


def launcher_names(linked: type[Launcher] | None, chosen: str | None) -> Sequence[str]:
    """Return the names to look for: the user's choice, else those of the linked MPI."""
    if chosen:
        return [chosen]
    return linked.program_names if linked else ["mpiexec", "mpirun"]


def identify_launcher(
    paths: Iterable[str], linked: type[Launcher] | None, version_text: Callable[[str], str]
) -> Launcher | None:
    """Return the first program whose `--version` shows the linked MPI, or without one any MPI."""
    # An MPI that derives from another may share its library's name, and its launcher's words.
    kinds = [kind for kind in LAUNCHERS.values() if issubclass(kind, linked or Launcher)]
    kinds.sort(key=lambda kind: -len(kind.mro()) if "version_pattern" in vars(kind) else 0)
    version_text = cache(version_text)
    for path in paths:
        for kind in kinds:
            if version := kind.version_of(path, version_text):
                return kind(path, version)
    return None


def missing_launcher(program: str, linked: type[Launcher] | None, chosen: str | None) -> str:
    """Say which launcher was looked for in vain."""
    if not linked:
        return f"no {chosen or 'mpiexec'} of a known MPI is found"
    problem = f"{chosen} is not its launcher" if chosen else "its mpiexec is not found"
    return f"{program} is linked against {linked.title}, but {problem}"


def folders_beside(libraries: Mapping[str, str]) -> list[str]:
    """Return the bin folders of the installation that the MPI library comes from."""
    paths = [Path(os.path.normpath(libraries[n])) for n in libraries if n.startswith("libmpi")]
    prefixes = (parent for path in paths for parent in path.parents[1:4] if parent.name)
    return [str(prefix / "bin") for prefix in prefixes]


def _programs(names: Iterable[str], folders: list[str]) -> Iterator[str]:
    for folder in folders:
        yield from filter(None, (shutil.which(name, path=folder) for name in names))


@cache
def _version_text(path: str) -> str:
    return run_process([path, "--version"]).text
