"""Getting a program ready on the node: found or built, hashed, and matched with its launcher."""

import hashlib
import os
import shlex
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from chpce_runners.build.emulation import MPI_VARIABLES, Emulation, Emulator, matching_launcher
from chpce_runners.build.toolchain import Native, compile_native, compiler_identity, processor
from chpce_runners.errors import Unavailable
from chpce_runners.launchers import Launcher, find_launcher, linked_libraries
from chpce_runners.launchers.choice import check_choice, using_mpi
from chpce_runners.system.cache import cached, cached_in_place, digest, file_digest
from chpce_runners.system.processes import run_process
from chpce_runners.system.variables import user_variables

_BUILD_SECONDS = 3600
_C_COMPILERS = ("cc", "gcc", "mpicc")
_BUILD_VARIABLES = ("CC", "CXX", "FC", "CFLAGS", "CXXFLAGS", "FFLAGS", "LDFLAGS", "LOADEDMODULES")


@dataclass(frozen=True)
class InputFile:
    """A file that is shipped from the workstation."""

    content: bytes = field(repr=False)
    executable: bool = False


@dataclass(frozen=True)
class Program:
    """Where a benchmark's executable comes from."""

    executable: str | Native
    """Bundled sources, a name on PATH, an absolute path, or a path among the inputs."""
    inputs: Mapping[str, InputFile] = field(default_factory=dict)
    build: tuple[str, ...] = ()
    """Run once among the inputs."""
    mpi: bool = False
    launcher: str | None = None
    """The user's choice of mpiexec, for a program whose MPI cannot be told from its binary."""
    remedy: str = "Install it on the node, or give its full path."
    implementation: str | None = None
    """The MPI to build with: an environment's `mpi`."""
    scripts: tuple[str, ...] = ()
    """Files on the node that the executable runs. They are hashed with the inputs."""
    run_in: str = ""
    """A folder of the node to run in, instead of a scratch folder. Relative paths start there."""
    wrapped: tuple[str, ...] = ()
    """Programs that the executable may start, as `sh -c` does. They tell which MPI it needs."""
    failure_hint: str = ""
    """Added to the reason of a trial that fails."""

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
    """Set for its trials in every environment."""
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
    """Find or build a program. Raises Unavailable where that cannot be done.

    Pass `portable` where any of the study's runtimes has `needs_portable_builds`.
    """
    with using_mpi(program.implementation):
        prepared = _prepare(program, portable, emulation)
    if program.implementation and prepared.launcher:
        check_choice(program.implementation, Path(prepared.executable).name, prepared.launcher)
    return prepared


def prepare_inputs(program: Program) -> Prepared:
    """Stage a program's inputs and run its `build`. The result has no executable yet."""
    run_in = Path(program.run_in).expanduser()
    if program.run_in and not run_in.is_dir():
        raise Unavailable(f"the folder {run_in} does not exist on this node", "Correct `run_in`.")
    inputs = _inputs_digest(program.inputs)
    folder = _stage(program, inputs) if program.inputs or program.build else None
    return Prepared(
        executable="",
        binary="",
        inputs=_with_scripts(inputs, [run_in / script for script in program.scripts]),
        readable=(str(folder),) if program.build else (),
        folder=str(folder) if folder else None,
        recipe=shlex.join(program.build),
        build_key=digest(inputs, _build_identity(program.build)) if program.build else "",
        run_in=str(run_in.resolve()) if program.run_in else "",
        failure_hint=program.failure_hint,
    )


def find_on_node(name: str, folder: str | None = None) -> Path | None:
    """Return a program by its name on PATH, or by its path, which may start in `folder`."""
    found = shutil.which(_anchored(name, folder), path=user_variables()["PATH"])
    return Path(found).absolute() if found else None


def links_mpi(libraries: Iterable[str]) -> bool:
    """Tell whether an MPI library is among these shared libraries."""
    return any(name.startswith("libmpi") for name in libraries)


def _prepare(program: Program, portable: bool, emulation: Emulation | None) -> Prepared:
    emulator = Emulator.find(emulation) if emulation else None
    if emulator and program.build:
        program = replace(program, build=_cross_build(program.build, emulator))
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
        path, recipe = in_root or _locate(name, start, remedy), prepared.recipe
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
        return replace(prepared, launcher=find_launcher(next(with_mpi, path), program.launcher))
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


def _cross_build(build: tuple[str, ...], emulator: Emulator) -> tuple[str, ...]:
    """Put the cross compiler in a C compiler's place. Any other command finds it in CC."""
    target = emulator.target(mpi=build[0] == "mpicc")
    if build[0] in _C_COMPILERS:
        return (target.compiler, *build[1:], *target.flags)
    return ("env", f"CC={target.compiler}", *build)


def _inputs_digest(inputs: Mapping[str, InputFile]) -> str:
    if not inputs:
        return ""
    return digest({name: hashlib.sha256(file.content).hexdigest() for name, file in inputs.items()})


def _with_scripts(inputs: str, scripts: Iterable[Path]) -> str:
    found = [file_digest(path) for path in scripts if os.path.isfile(path)]  # noqa: PTH113 (it never raises)
    return digest(inputs, found) if found else inputs


def _stage(program: Program, inputs: str) -> Path:
    def fill(folder: Path) -> None:
        for name, file in program.inputs.items():
            path = folder / name
            if name.endswith("/"):
                path.mkdir(parents=True, exist_ok=True)
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.content)
            path.chmod(0o755 if file.executable else 0o644)
        if program.build:
            finished = run_process(program.build, cwd=folder, timeout=_BUILD_SECONDS)
            if not finished.ok:
                raise Unavailable(
                    f"`{shlex.join(program.build)}` failed: {finished.complaint}",
                    "Correct `build`, and list every file that it needs under `inputs`.",
                )

    executables = sorted(name for name, file in program.inputs.items() if file.executable)
    keep = cached_in_place if program.build else cached
    return keep("inputs", digest(inputs, executables, _build_identity(program.build)), fill)


def _build_identity(build: tuple[str, ...]) -> list[object]:
    if not build:
        return []
    variables = user_variables()
    # A build through make or a script hides its compiler, so the usual ones count as well.
    found = [shutil.which(name, path=variables["PATH"]) for name in ("cc", "mpicc")]
    builder = None if os.sep in build[0] else shutil.which(build[0], path=variables["PATH"])
    return [
        build,
        builder and [builder, file_stamp(Path(builder))],
        [compiler_identity((path,)) for path in found if path],
        [variables.get(name) for name in _BUILD_VARIABLES],
        processor(),
    ]


def _anchored(name: str, folder: str | None) -> str:
    name = os.path.expanduser(name)  # noqa: PTH111 (a Path would drop the leading ./)
    return str(Path(folder, name)) if folder and os.sep in name else name


def _locate(executable: str, folder: str | None, remedy: str) -> Path:
    if found := find_on_node(executable, folder):
        return found
    if os.sep in executable and Path(_anchored(executable, folder)).is_file():
        raise Unavailable(f"{executable} is not executable", f"Run `chmod +x {executable}`.")
    raise Unavailable(f"{executable} is not found", remedy)


def file_stamp(path: Path) -> tuple[int, int]:
    """Return a file's size and time of change, by which a replaced one is noticed."""
    try:
        status = path.stat()
    except OSError:
        return (-1, -1)
    return (status.st_size, status.st_mtime_ns)
