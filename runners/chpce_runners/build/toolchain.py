"""Compiling the bundled C sources on the node."""

import logging
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.system.cache import cached, digest, file_digest
from chpce_runners.system.facts import node_facts
from chpce_runners.system.processes import run_process
from chpce_runners.system.variables import python_bin, user_variables

NATIVE = Path(__file__).parents[1] / "native"

_BLAS_BY_SPEED = ("-lopenblas", "-lflexiblas", "-lmkl_rt", "-lblis", "-lblas")
_reported: set[Path] = set()

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Native:
    """A program made of bundled C sources, named by glob patterns below `native/`."""

    name: str
    sources: tuple[str, ...]
    flags: tuple[str, ...] = ()
    tuned: bool = False
    """Optimise for this node's processor."""
    mpi: bool = False
    blas: bool = False


@dataclass(frozen=True)
class Target:
    """A compiler for another architecture, and the flags that bring in its MPI and BLAS."""

    compiler: str
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Built:
    """A compiled program, and the compiler and flags that made it."""

    path: Path
    recipe: str


def compile_native(native: Native, portable: bool = False, target: Target | None = None) -> Built:
    """Return the program, compiled at most once per source, compiler, flags and processor.

    A `portable` build keeps to the instructions that every processor of the architecture has.
    """
    sources = sorted(path for pattern in native.sources for path in NATIVE.glob(pattern))
    headers = sorted({header for source in sources for header in source.parent.glob("*.h")})
    attempts = _attempts(native, portable, target)

    compiled = False

    def build(folder: Path) -> None:
        nonlocal compiled
        compiled = True
        complaints = []
        for compiler, flags in attempts:
            # Relative names keep the binary, and so its hash, the same wherever the sources lie.
            names = [str(source.relative_to(NATIVE)) for source in sources]
            argv = [*compiler, *names, "-o", str(folder / native.name), *flags]
            finished = run_process(argv, cwd=NATIVE, timeout=300)
            if finished.ok:
                version = compiler_identity(compiler).partition("\n")[0]
                (folder / "recipe").write_text(f"{version}: {shlex.join(flags)}")
                return
            complaints.append(finished.complaint)
        remedy = f"Install the C library for {target.compiler}." if target else _remedy(native)
        raise Unavailable(f"{native.name} does not build: {complaints[0]}", remedy)

    key = digest(
        [file_digest(path) for path in sources + headers],
        [(compiler_identity(compiler), flags) for compiler, flags in attempts],
        processor(),
    )
    folder = cached(native.name, key, build)
    recipe = (folder / "recipe").read_text()
    if folder not in _reported:
        _reported.add(folder)
        origin = "was compiled now" if compiled else "comes from the cache"
        log.info("%s %s. Its compiler and flags: %s", native.name, origin, recipe)
    return Built(folder / native.name, recipe)


def find_compilers(mpi: bool) -> list[tuple[str, ...]]:
    """Return the compilers to try: CC or MPICC if set, else the site's before this Python's."""
    variable, names = ("MPICC", ("mpicc",)) if mpi else ("CC", ("cc", "gcc", "clang"))
    search_path = user_variables()["PATH"]
    if chosen := shlex.split(os.environ.get(variable, "")):
        if path := shutil.which(chosen[0], path=search_path):
            return [(path, *chosen[1:])]
        raise Unavailable(f"{variable} is {chosen[0]}, which is not found", "Correct or unset it.")
    site = os.pathsep.join(f for f in search_path.split(os.pathsep) if f != python_bin())
    found = [
        next(filter(None, (shutil.which(name, path=place) for name in names)), None)
        for place in (site, python_bin())
    ]
    if not any(found):
        wanted = "MPI (such as libopenmpi-dev or mpich)" if mpi else "a C compiler (such as gcc)"
        raise Unavailable(f"{names[0]} is not found", f"Install {wanted}, or load its module.")
    return [(path,) for path in found if path]


@cache
def compiler_identity(compiler: tuple[str, ...]) -> str:
    """Return text that changes when the compiler does, or the MPI that it wraps."""
    questions = ("--version", "-show") if "mpi" in Path(compiler[0]).name else ("--version",)
    answers = [run_process([*compiler, question]).text for question in questions]
    return "\n".join([*answers, str(Path(compiler[0]).resolve()), *compiler[1:]])


def processor() -> list[str]:
    """Return what decides whether code tuned on one node suits another."""
    cpuinfo = Path("/proc/cpuinfo").read_text(errors="replace").splitlines()
    features = next((line for line in cpuinfo if line.startswith(("flags", "Features"))), "")
    return [node_facts().arch, node_facts().cpu, features]


def _attempts(
    native: Native, portable: bool, target: Target | None
) -> list[tuple[tuple[str, ...], list[str]]]:
    if target:
        cross = (target.compiler,)
        return [(cross, [*_flags(native, cross, "", portable=True), *target.flags])]
    return [
        (compiler, _flags(native, compiler, blas, portable))
        for blas in (_BLAS_BY_SPEED if native.blas else ("",))
        for compiler in find_compilers(native.mpi)
    ]


def _flags(native: Native, compiler: tuple[str, ...], blas: str, portable: bool) -> list[str]:
    flags = ["-std=gnu11", "-Wall", "-Wextra", "-O3" if native.tuned else "-O2"]
    if native.tuned and not portable:
        flags.append("-march=native" if node_facts().arch == "x86_64" else "-mcpu=native")
    if Path(compiler[0]).parent == Path(python_bin()):
        flags += [f"-L{sys.prefix}/lib", f"-Wl,-rpath,{sys.prefix}/lib"]
    extra = shlex.split(os.environ.get("CHPCE_CFLAGS", ""))
    return [*flags, *native.flags, *extra, *filter(None, [blas])]


def _remedy(native: Native) -> str:
    if native.blas:
        return "Install a BLAS with its development files (such as libopenblas-dev)."
    return f"Set {'MPICC' if native.mpi else 'CC'} to a compiler that works on this node."
