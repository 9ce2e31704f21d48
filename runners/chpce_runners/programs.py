"""Getting a program ready on the node: found or built, hashed, and matched with its launcher."""

import hashlib
import os
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from chpce_runners.cache import cached, cached_in_place, digest, file_digest
from chpce_runners.emulation import MPI_VARIABLES, Emulation, Emulator, matching_launcher
from chpce_runners.errors import Unavailable
from chpce_runners.launchers import Launcher, find_launcher, linked_libraries
from chpce_runners.launchers.choice import check_choice, using_mpi
from chpce_runners.processes import run_process
from chpce_runners.toolchain import Native, compile_native, compiler_identity, processor
from chpce_runners.variables import user_variables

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

    def check_unchanged(self) -> None:
        """Refuse to go on with an executable that was replaced after it was hashed."""
        if self.stamp and self.stamp != _stamp(Path(self.executable)):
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


def _prepare(program: Program, portable: bool, emulation: Emulation | None) -> Prepared:
    emulator = Emulator.find(emulation) if emulation else None
    if emulator and program.build:
        program = replace(program, build=_cross_build(program.build, emulator))
    inputs = _inputs_digest(program.inputs)
    folder = _stage(program, inputs) if program.inputs or program.build else None
    if isinstance(native := program.executable, Native):
        target = emulator.target(native.mpi, native.blas) if emulator else None
        built = compile_native(native, portable, target)
        path, recipe = built.path, built.recipe
    else:
        name = str(program.executable)
        in_root = emulator.root.program(name) if emulator else None
        remedy = f"Add it to the root, {emulator.root.path}." if emulator else program.remedy
        path, recipe = in_root or _locate(name, folder, remedy), shlex.join(program.build)
    shipped = folder is not None and path.is_relative_to(folder)
    prepared = Prepared(
        executable=f"./{path.relative_to(folder or '')}" if shipped else str(path),
        binary=file_digest(path),
        inputs=_with_scripts(inputs, program.scripts),
        readable=(str(folder),) if program.build else (),
        folder=str(folder) if folder else None,
        recipe=recipe,
        build_key=digest(inputs, _build_identity(program.build)) if program.build else "",
        stamp=None if shipped else _stamp(path),
    )
    if emulator:
        return _emulated(prepared, program, path, emulator)
    if program.mpi:
        return replace(prepared, launcher=find_launcher(path, program.launcher))
    libraries = () if isinstance(native, Native) else linked_libraries(path)
    return replace(prepared, unlaunched_mpi=any(name.startswith("libmpi") for name in libraries))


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


def _with_scripts(inputs: str, scripts: tuple[str, ...]) -> str:
    found = [file_digest(path) for path in map(Path, scripts) if path.is_file()]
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
        builder and [builder, _stamp(Path(builder))],
        [compiler_identity((path,)) for path in found if path],
        [variables.get(name) for name in _BUILD_VARIABLES],
        processor(),
    ]


def _locate(executable: str, folder: Path | None, remedy: str) -> Path:
    name = os.path.expanduser(executable)  # noqa: PTH111 (a Path would drop the leading ./)
    if os.sep in name and folder:
        name = str(folder / name)
    if found := shutil.which(name, path=user_variables()["PATH"]):
        return Path(found).absolute()
    if os.sep in name and Path(name).is_file():
        raise Unavailable(f"{executable} is not executable", f"Run `chmod +x {executable}`.")
    raise Unavailable(f"{executable} is not found", remedy)


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return (-1, -1)
    return (status.st_size, status.st_mtime_ns)
