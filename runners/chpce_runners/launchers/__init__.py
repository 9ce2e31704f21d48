"""MPI launchers, and the choice of the one that belongs to a binary.

A launcher from another MPI does not fail. It starts N jobs of one rank each and exits with 0.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.launchers.base import Launcher
from chpce_runners.launchers.srun import Srun
from chpce_runners.processes import run_process
from chpce_runners.registry import Registry
from chpce_runners.variables import user_variables

__all__ = ["LAUNCHERS", "Launcher", "find_launcher", "linked_libraries"]

LAUNCHERS: Registry[type[Launcher]] = Registry(
    "chpce_lab.launchers",
    {
        "openmpi": "chpce_runners.launchers.openmpi:OpenMPI",
        "mpich": "chpce_runners.launchers.mpich:MPICH",
    },
)


def linked_libraries(binary: Path) -> dict[str, str]:
    """Return the path of each shared library that a binary loads; "" for one that is missing."""
    listing = run_process(["ldd", str(binary)]).text
    found = re.findall(r"^\s*(\S+) => (?:not found|(.*) \(0x\w+\))$", listing, re.MULTILINE)
    return dict(found)


def find_launcher(binary: Path, chosen: str | None = None) -> Launcher:
    """Return the launcher of the MPI that a binary links, or check the user's choice against it.

    For a script or a static binary there is nothing to go by, and PATH decides.
    """
    if chosen and Path(chosen).name == "srun":
        return Srun.find(chosen, find_launcher(binary))
    libraries = linked_libraries(binary)
    if absent := [name for name, path in libraries.items() if not path]:
        raise Unavailable(
            f"{binary.name} needs {absent[0]}, which is not found",
            "Load the module that provides it, or add its folder to LD_LIBRARY_PATH.",
        )
    linked = next((kind for kind in LAUNCHERS.values() if kind.serves(libraries)), None)
    kinds = [linked] if linked else list(LAUNCHERS.values())
    names = [chosen] if chosen else linked.program_names if linked else ["mpiexec", "mpirun"]
    folders = [*_folders_beside(libraries), *user_variables()["PATH"].split(os.pathsep)]
    for path in _programs(names, folders):
        for kind in kinds:
            if version := re.search(kind.version_pattern, _version_text(path)):
                return kind(path, version[1])
    if linked:
        problem = f"{chosen} is not its launcher" if chosen else "its mpiexec is not found"
        reason = f"{binary.name} is linked against {linked.title}, but {problem}"
    else:
        reason = f"no {chosen or 'mpiexec'} of Open MPI or MPICH is found"
    raise Unavailable(
        reason, "Install that MPI or load its module, or set `launcher:` to its path."
    )


def _folders_beside(libraries: Mapping[str, str]) -> Iterator[str]:
    """Yield the bin folders of the installation that the MPI library comes from."""
    for name, path in libraries.items():
        if name.startswith("libmpi"):
            yield from (str(parent / "bin") for parent in Path(path).resolve().parents[1:4])


def _programs(names: Iterable[str], folders: list[str]) -> Iterator[str]:
    for folder in folders:
        yield from filter(None, (shutil.which(name, path=folder) for name in names))


@cache
def _version_text(path: str) -> str:
    return run_process([path, "--version"]).text
