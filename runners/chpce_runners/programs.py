"""Getting a program ready on the node: found or built, hashed, and matched with its launcher."""

import logging
import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from chpce_runners.build.emulation import MPI_VARIABLES, Emulation, Emulator, matching_launcher
from chpce_runners.build.inputs import InputFile, build_identity, inputs_digest, stage_inputs
from chpce_runners.build.toolchain import Native, compile_native
from chpce_runners.errors import Unavailable
from chpce_runners.launchers import Launcher, find_launcher
from chpce_runners.launchers.choice import check_choice, using_mpi
from chpce_runners.system.cache import digest, file_digest, file_stamp
from chpce_runners.system.executables import find_on_node, require_on_node
from chpce_runners.system.libraries import linked_libraries, links_mpi
from chpce_runners.system.logs import log_decision

__all__ = ["InputFile", "Prepared", "Program", "prepare_inputs", "prepare_program"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Program:
    """Where a benchmark's executable comes from.

    Parameters
    ----------
    executable
        Bundled sources, a name on PATH, an absolute path, or a path among the inputs.
    inputs
        Files that are sent to the node, by their paths in the scratch folder.
    build
        Run once among the inputs.
    mpi
        It needs an MPI launcher.
    launcher
        The user's choice of mpiexec, for a program whose MPI cannot be told from its
        binary.
    remedy
        What to tell the user if it is not found.
    implementation
        The MPI to build with: an environment's `mpi`.
    scripts
        Files on the node that the executable runs. They are hashed with the inputs.
    run_in
        A folder of the node to run in, instead of a scratch folder. Relative paths start
        there.
    wrapped
        Programs that the executable may start, as `sh -c` does. They tell which MPI it
        needs.
    failure_hint
        Added to the reason of a trial that fails.
    """

    executable: str | Native
    inputs: Mapping[str, InputFile] = field(default_factory=dict)
    build: tuple[str, ...] = ()
    mpi: bool = False
    launcher: str | None = None
    remedy: str = "Install it on the node, or give its full path."
    implementation: str | None = None
    scripts: tuple[str, ...] = ()
    run_in: str = ""
    wrapped: tuple[str, ...] = ()
    failure_hint: str = ""

    @property
    def is_installed(self) -> bool:
        """Whether it is found by name or absolute path, rather than bundled, shipped or built."""
        name = self.executable
        return isinstance(name, str) and (os.sep not in name or name.startswith((os.sep, "~")))


@dataclass(frozen=True)
class Prepared:
    """A program that is ready to run on this node."""

    executable: str
    """Absolute, or relative to the scratch folder."""
    binary: str
    """The executable's SHA-256."""
    inputs: str = ""
    """A hash of the shipped files."""
    folder: str | None = None
    """Copied into each scratch folder."""
    launcher: Launcher | None = None
    recipe: str = ""
    stamp: tuple[int, int] | None = None
    prefix: tuple[str, ...] = ()
    """Goes in front of the executable, after the MPI launcher: an emulator and its options."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Environment variables for its trials, in every environment."""
    readable: tuple[str, ...] = ()
    """Further absolute paths that containers must see."""
    build_key: str = ""
    """A hash of a `build`'s inputs and tools: equal builds can differ in the paths in them."""
    unlaunched_mpi: bool = False
    """It links an MPI library, and yet is started without a launcher."""
    run_in: str = ""
    failure_hint: str = ""
    image_file: str = ""
    """Where the node can read the executable, if that is the image's. Empty for the node's own."""
    launcher_in_image: bool = False
    also_in_image: bool = False
    """The image has a program of this name too, and the study does not say which should run."""
    unset: tuple[str, ...] = ()
    """The user's environment variables that its trials do not get."""
    mpi_program: str = ""
    """The executable, or a program that it starts, if that is known to link an MPI library."""

    @property
    def origin(self) -> str:
        """Whose program it is: `image` or `node`."""
        return "image" if self.image_file else "node"

    @property
    def file(self) -> Path:
        """Where the node can read the executable."""
        return Path(self.folder or "/", self.image_file or self.executable)

    def check_unchanged(self) -> None:
        """Refuse to go on with an executable that was replaced after it was hashed."""
        if self.stamp and self.stamp != file_stamp(self.file):
            raise Unavailable(
                f"{self.executable} changed during the run",
                "Run the study again: the new binary gets its own results.",
            )


def prepare_program(
    program: Program, portable: bool = False, emulation: Emulation | None = None
) -> Prepared:
    """Find or build a program on this node, hash it, and find its MPI launcher.

    Parameters
    ----------
    program
        Where the executable comes from.
    portable
        Do not tune bundled sources for this processor.
    emulation
        The architecture to build for and to emulate, if not this node's.

    Returns
    -------
    Prepared
        The program, ready for a `Job`.

    Raises
    ------
    Unavailable
        If it is not found, does not build, or has no matching launcher.
    """
    with using_mpi(program.implementation):
        prepared = _prepare(program, portable, emulation)
    if program.implementation and prepared.launcher:
        check_choice(program.implementation, Path(prepared.executable).name, prepared.launcher)
    log_decision(log, f"Using the node's program {prepared.file}.")
    return prepared


def prepare_inputs(program: Program) -> Prepared:
    """Stage a program's inputs and run its `build`. The result has no executable yet."""
    run_in = Path(program.run_in).expanduser()
    if program.run_in and not run_in.is_dir():
        raise Unavailable(f"the folder {run_in} does not exist on this node", "Correct `run_in`.")
    inputs = inputs_digest(program.inputs)
    folder = (
        stage_inputs(program.inputs, program.build) if program.inputs or program.build else None
    )
    return Prepared(
        executable="",
        binary="",
        inputs=_with_scripts(inputs, [run_in / script for script in program.scripts]),
        readable=(str(folder),) if program.build else (),
        folder=str(folder) if folder else None,
        recipe=shlex.join(program.build),
        build_key=digest(inputs, build_identity(program.build)) if program.build else "",
        run_in=str(run_in.resolve()) if program.run_in else "",
        failure_hint=program.failure_hint,
    )


def _prepare(program: Program, portable: bool, emulation: Emulation | None) -> Prepared:
    emulator = Emulator.find(emulation) if emulation else None
    if emulator and program.build:
        program = replace(program, build=emulator.cross_build(program.build))
    prepared = prepare_inputs(program)
    folder, start = prepared.folder, prepared.folder or prepared.run_in
    if isinstance(native := program.executable, Native):
        target = emulator.target(native.mpi, native.blas) if emulator else None
        built = compile_native(native, portable, target)
        path, recipe = built.path, built.recipe
    else:
        name = str(program.executable)
        in_root = emulator.root.program(name) if emulator else None
        remedy = f"Add it to the root, {emulator.root.path}." if emulator else program.remedy
        path, recipe = in_root or require_on_node(name, start, remedy), prepared.recipe
    shipped = folder is not None and path.is_relative_to(folder)
    prepared = replace(
        prepared,
        executable=f"./{path.relative_to(folder or '')}" if shipped else str(path),
        binary=file_digest(path),
        recipe=recipe,
        stamp=None if shipped else file_stamp(path),
    )
    if emulator:
        return _emulated(prepared, program, path, emulator)
    if program.mpi:
        found = filter(None, (find_on_node(name, start) for name in program.wrapped))
        with_mpi = (each for each in (path, *found) if links_mpi(linked_libraries(each)))
        linking = next(with_mpi, None)
        return replace(
            prepared,
            launcher=find_launcher(linking or path, program.launcher),
            mpi_program=prepared.executable if linking == path else str(linking or ""),
        )
    libraries = () if isinstance(native, Native) else linked_libraries(path)
    return replace(prepared, unlaunched_mpi=links_mpi(libraries))


def _emulated(prepared: Prepared, program: Program, path: Path, emulator: Emulator) -> Prepared:
    libraries = emulator.linked_libraries(path)
    return replace(
        prepared,
        launcher=matching_launcher(path, libraries, program.launcher) if program.mpi else None,
        recipe="; ".join(filter(None, [prepared.recipe, emulator.title])),
        prefix=emulator.prefix(path),
        variables=MPI_VARIABLES if program.mpi else {},
        readable=(*prepared.readable, *emulator.readable),
    )


def _with_scripts(inputs: str, scripts: Iterable[Path]) -> str:
    found = [file_digest(path) for path in scripts if os.path.isfile(path)]  # noqa: PTH113 (it never raises)
    return digest(inputs, found) if found else inputs
