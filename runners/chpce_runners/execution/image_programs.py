"""Preparing a program for a container with a real image: whose program runs, and whose MPI."""

import logging
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from chpce_runners.build.emulation import Emulation
from chpce_runners.environments import EnvSpec
from chpce_runners.environments.container.base import HOST, ContainerSettings
from chpce_runners.errors import Unavailable
from chpce_runners.execution.image_files import ImageFiles
from chpce_runners.launchers import LAUNCHERS, Launcher
from chpce_runners.launchers.discovery import (
    folders_beside,
    identify_launcher,
    launcher_names,
    launcher_on_node,
    linked_mpi,
    missing_launcher,
)
from chpce_runners.launchers.srun import Srun, names_srun
from chpce_runners.programs import Prepared, Program, prepare_inputs, prepare_program
from chpce_runners.system.cache import file_digest, file_stamp
from chpce_runners.system.executables import find_on_node
from chpce_runners.system.libraries import linked_libraries, links_mpi
from chpce_runners.system.logs import log_decision

# These point to the node's software, which a runtime may mount along with the home folder.
_NODE_SEARCH_PATHS = (
    *("LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONHOME", "PYTHONPATH"),
    *("OPAL_PREFIX", "OPAL_LIBDIR", "PMIX_INSTALL_PREFIX", "I_MPI_ROOT", "FI_PROVIDER_PATH"),
    *("WM_PROJECT_DIR", "FOAM_TUTORIALS", "GMXLIB", "GMXDATA", "LAMMPS_POTENTIALS"),
)
# Python would otherwise prefer the packages in the user's home folder to the image's.
_IMAGE_VARIABLES = {"PYTHONNOUSERSITE": "1"}

log = logging.getLogger(__name__)


def has_real_image(spec: EnvSpec) -> bool:
    """Tell whether an environment is a container whose root is not the node's own."""
    return isinstance(spec.settings, ContainerSettings) and spec.settings.image != HOST


def prepare_for_image(
    spec: EnvSpec, program: Program, portable: bool = False, emulation: Emulation | None = None
) -> Prepared:
    """Find a program in the image or on the node, as `programs:` says, and its MPI launcher.

    Parameters
    ----------
    spec : EnvSpec
        A container with a real image.
    program, portable, emulation
        As for `prepare_program`.

    Returns
    -------
    Prepared
        Its `origin` says whose program it is.

    Raises
    ------
    Unavailable
        If the program, one of its libraries or its launcher is not where it must be.
    """
    assert isinstance(spec.settings, ContainerSettings)
    choice = spec.settings.programs
    if emulation and choice == "image":
        raise Unavailable(
            "an emulated node type takes its programs from its `root`", "Remove `programs: image`."
        )
    if emulation:
        return prepare_program(program, portable, emulation)
    inputs = prepare_inputs(program)
    image = ImageFiles(spec, inputs)
    if program.is_installed and choice != "node":
        prepared = _prepare_from_either(program, inputs, image, choice == "image", portable)
    else:
        prepared = _prepare_from_node(program, portable)
    is_outside = spec.settings.structure == "outside" or names_srun(program.launcher)
    if prepared.image_file or choice == "image":
        # A launcher outside the container runs on the node, and needs the node's search paths.
        unset = () if program.mpi and is_outside else _NODE_SEARCH_PATHS
        prepared = replace(prepared, unset=unset, variables=_IMAGE_VARIABLES)
    if not program.mpi:
        return prepared
    path, libraries = _mpi_libraries(program, prepared, image)
    prepared = replace(prepared, mpi_program=path if links_mpi(libraries) else "")
    if is_outside:
        launcher = _launcher_outside(program, prepared, image, libraries, portable)
        return replace(prepared, launcher=launcher)
    return _with_launcher_inside(program, prepared, image, libraries, portable)


def _prepare_from_either(
    program: Program, inputs: Prepared, image: ImageFiles, wants_image: bool, portable: bool
) -> Prepared:
    """Return the image's program if that is wanted, or if the node has none."""
    name = os.path.expanduser(str(program.executable))  # noqa: PTH111
    on_node = find_on_node(name)
    try:
        found, hidden = next(iter(image.find([name])), None), image.hidden(name)
    except Unavailable:
        if wants_image:
            raise
        found = hidden = None  # A SIF file without a shell can still run the node's program.
    if hidden and (wants_image or not on_node):
        raise Unavailable(
            f"the image's {hidden} is hidden by {inputs.run_in}, which is mounted to run in it",
            "Run in another folder.",
        )
    is_nodes_file = bool(found and on_node and image.mounted(found) == on_node)
    if found and not is_nodes_file and (wants_image or not on_node):
        reason = "`programs: image` is set" if wants_image else "the node does not have it"
        log_decision(log, f"Using the program {found} of {image.name}: {reason}.")
        return _prepare_from_image(program, inputs, image, found)
    if not found and wants_image:
        where = "in the image" if os.sep in name else "on the image's PATH"
        raise Unavailable(
            f"{name} is not found {where}",
            "Give its path in the image under `by_env`, or set `programs: node` to run the node's.",
        )
    if not on_node:
        raise Unavailable(f"{name} is found neither on the node nor in the image", program.remedy)
    also_in_image = bool(hidden or (found and not is_nodes_file))
    return replace(_prepare_from_node(program, portable), also_in_image=also_in_image)


def _prepare_from_image(
    program: Program, inputs: Prepared, image: ImageFiles, path: str
) -> Prepared:
    file = image.file(path)
    scripts = [s for s in program.scripts if s.startswith("/") and os.path.isfile(s)]  # noqa: PTH113
    return replace(
        inputs,
        executable=path,
        binary=file_digest(file),
        image_file=str(file),
        stamp=file_stamp(file) if image.mounted(path) else None,
        readable=(*inputs.readable, *(s for s in scripts if not image.has(s))),
        unlaunched_mpi=not program.mpi and links_mpi(linked_libraries(file)),
    )


def _prepare_from_node(program: Program, portable: bool) -> Prepared:
    prepared = prepare_program(replace(program, mpi=False), portable)
    hints = [prepared.failure_hint]
    if isinstance(program.executable, str):
        hints.append(
            f"The node's {Path(prepared.executable).name} ran with the image's libraries. If it "
            "cannot start there, install it in the image and set `programs: image`."
        )
    unlaunched = prepared.unlaunched_mpi and not program.mpi
    return replace(prepared, failure_hint=" ".join(filter(None, hints)), unlaunched_mpi=unlaunched)


def _mpi_libraries(
    program: Program, prepared: Prepared, image: ImageFiles
) -> tuple[str, dict[str, str]]:
    """Return the program, or else the first MPI program that it starts, and its libraries."""
    libraries = image.libraries(prepared)
    if missing := [name for name, path in libraries.items() if not path]:
        whose = "image" if prepared.image_file else "node"
        raise Unavailable(
            f"the {whose}'s {Path(prepared.executable).name} needs {missing[0]}, which is not "
            "found in the image",
            "Add it to the image, or to LD_LIBRARY_PATH under `env:`."
            if prepared.image_file
            else "Add it to the image, or install the program there and set `programs: image`.",
        )
    if links_mpi(libraries) or not program.wrapped:
        return prepared.executable, libraries
    relative = [name for name in program.wrapped if os.sep in name and name[0] != os.sep]
    files = {name: Path(prepared.folder or prepared.run_in, name) for name in relative}
    installed = image.find([name for name in program.wrapped if name not in relative])
    for path, file in (files | {path: image.file(path) for path in installed}).items():
        wrapped = replace(prepared, executable=path, image_file=str(file))
        if links_mpi(libraries := image.libraries(wrapped)):
            return path, libraries
    return "", {}


def _launcher_outside(
    program: Program,
    prepared: Prepared,
    image: ImageFiles,
    libraries: dict[str, str],
    portable: bool,
) -> Launcher | None:
    """Return the node's launcher of the same MPI as the one that the ranks load."""
    linked = linked_mpi(libraries)
    if not prepared.image_file and not (linked and program.wrapped):
        return prepare_program(program, portable).launcher
    name, chosen = Path(prepared.executable).name, program.launcher
    if chosen and names_srun(chosen):
        # srun needs to know which MPI it starts, and that may be in the image alone.
        inside = identify_launcher(
            image.find(launcher_names(linked, None)), linked, image.version_text
        )
        return Srun.find(chosen, inside) if inside else launcher_on_node(name, linked, chosen)
    try:
        return launcher_on_node(name, linked, chosen)
    except Unavailable as refusal:
        remedy = "`structure: outside` needs the image's MPI on the node too. Install it there."
        raise Unavailable(refusal.reason, remedy) from None


def _with_launcher_inside(
    program: Program,
    prepared: Prepared,
    image: ImageFiles,
    libraries: dict[str, str],
    portable: bool,
) -> Prepared:
    """Add the image's launcher. The node's program may keep the node's, if the image has none."""
    linked, chosen, of_node = linked_mpi(libraries), program.launcher, None
    names = [*launcher_names(linked, chosen)]
    if not prepared.image_file:
        with suppress(Unavailable):
            of_node = prepare_program(program, portable).launcher
        if of_node and image.is_bound(of_node.path):
            return replace(prepared, launcher=of_node)
        names += [Path(chosen).name, *launcher_names(linked, None)] if chosen else []
    paths = image.find(names, folders_beside(libraries))
    if launcher := identify_launcher(paths, linked, image.version_text):
        wanted = LAUNCHERS.get(program.implementation or "", Launcher)
        if not isinstance(launcher, wanted):
            raise Unavailable(
                f"the image has {launcher}, and `mpi:` asks for {wanted.title}", "Remove `mpi:`."
            )
        name = Path(prepared.executable).name
        log_decision(
            log, f"The image's {launcher.path} starts {name}, since the ranks load the image's MPI."
        )
        return replace(prepared, launcher=launcher, launcher_in_image=True)
    other = identify_launcher(image.find(launcher_names(None, None)), None, image.version_text)
    if prepared.image_file or other:
        problem = missing_launcher(Path(prepared.executable).name, linked, chosen)
        raise Unavailable(
            f"{problem} in the image" + (f", which has that of {other}" if other else ""),
            "Install that launcher in the image, or give its path there as `launcher` in `by_env`.",
        )
    return replace(prepared, launcher=of_node or prepare_program(program, portable).launcher)
