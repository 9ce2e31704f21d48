"""Programs of a foreign architecture, run under qemu-user.

The emulator is put in front of each program, so the node needs no binfmt_misc entry. The node's
own MPI launcher starts one emulator per rank.
"""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from chpce_runners.build.sysroot import Sysroot, read_elf
from chpce_runners.build.toolchain import Target
from chpce_runners.errors import Unavailable
from chpce_runners.launchers import LAUNCHERS, Launcher, find_launcher
from chpce_runners.system.processes import run_process
from chpce_runners.system.variables import user_variables

TRIPLETS = {
    "ppc64le": "powerpc64le-linux-gnu",
    "aarch64": "aarch64-linux-gnu",
    "x86_64": "x86_64-linux-gnu",
}
_C_COMPILERS = ("cc", "gcc", "mpicc")
MPI_VARIABLES = {
    # qemu-user has no process_vm_readv, so messages are copied through shared memory.
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_smsc": "^cma",
    # The other stores share locks with the launcher, and their layout differs by architecture.
    "PMIX_MCA_gds": "hash",
}


@dataclass(frozen=True)
class Emulation:
    """Another architecture that this node emulates."""

    arch: str
    """As `uname -m` prints it there: a key of TRIPLETS."""
    root: str
    """The folder of its programs and libraries on the node, or an image of the gateway."""


@dataclass(frozen=True)
class Emulator:
    """An emulation, with its parts found on this node."""

    arch: str
    program: str
    root: Sysroot

    @classmethod
    def find(cls, emulation: Emulation) -> "Emulator":
        """Find the emulator and the root on this node. Raises Unavailable."""
        arch = emulation.arch
        if arch not in TRIPLETS:
            raise Unavailable(f"{arch} cannot be emulated", f"Use one of {', '.join(TRIPLETS)}.")
        program = _which(f"qemu-{arch}-static") or _which(f"qemu-{arch}")
        if not program:
            raise Unavailable(f"qemu-{arch} is not found", "Install qemu-user-static.")
        return cls(arch, program, Sysroot(_root_folder(emulation), TRIPLETS[arch]))

    @property
    def title(self) -> str:
        """The emulator's name and version, for provenance."""
        version = re.search(r"version (\S+)", run_process([self.program, "--version"]).text)
        return f"emulated by qemu-{self.arch} {version[1] if version else ''}".strip()

    @property
    def readable(self) -> tuple[str, ...]:
        """The node's paths that a container needs in order to run the emulator."""
        return self.program, str(self.root.path), str(self.root.library_links())

    def prefix(self, binary: Path) -> tuple[str, ...]:
        """Return what goes before a program, or say why the emulator cannot run it."""
        elf = read_elf(binary)
        if not elf or elf.arch != self.arch:
            kind = f"is a program for {elf.arch}" if elf else "is no compiled program"
            raise Unavailable(
                f"{binary.name} {kind}, and the emulator runs only programs for {self.arch}",
                f"Name a program of the root, or build one with {self.root.triplet}-gcc.",
            )
        emulator = (self.program, "-L", str(self.root.path))
        if not elf.loader:
            return emulator
        if not (loader := self.root.file(elf.loader)):
            raise Unavailable(
                f"the root {self.root.path} lacks {elf.loader}",
                f"Set `root:` to a system for {self.arch} with its C library (Debian's libc6).",
            )
        return (*emulator, str(loader), "--library-path", str(self.root.library_links()))

    def linked_libraries(self, binary: Path) -> list[str]:
        """Return the names of the libraries that a program loads. All must be in the root."""
        prefix = self.prefix(binary)
        if "--library-path" not in prefix:
            return []
        listing = run_process([*prefix, "--list", str(binary)], timeout=120)
        if not listing.ok:
            raise Unavailable(
                f"{binary.name} does not load: {listing.complaint.rpartition('libraries: ')[2]}",
                f"Add the package that provides the library to the root, {self.root.path}.",
            )
        return re.findall(r"^\s*(\S+) => ", listing.text, re.MULTILINE)

    def target(self, mpi: bool = False, blas: bool = False) -> Target:
        """Return the cross compiler, and the flags that give it the root's MPI and BLAS."""
        name = f"{self.root.triplet}-gcc"
        if not (compiler := _which(name)):
            remedy = f"Install gcc-{self.root.triplet.replace('_', '-')} and its C library."
            raise Unavailable(f"{name} is not found", remedy)
        flags = []
        if mpi:
            header = self._needed(self.root.mpi_header(), "mpi.h", "libopenmpi-dev")
            stem = "libmpich" if header.parent.name == "mpich" else "libmpi"
            library = self._needed(self.root.library(stem), "MPI library", "libopenmpi3")
            flags += ["-isystem", str(header.parent), str(library)]
        if blas:
            found = self.root.library("libopenblas", "libblas")
            flags.append(str(self._needed(found, "BLAS", "libopenblas0-pthread")))
        # The root's loader resolves those libraries' own dependencies at run time.
        return Target(compiler, (*flags, "-Wl,--allow-shlib-undefined") if flags else ())

    def cross_build(self, build: tuple[str, ...]) -> tuple[str, ...]:
        """Put the cross compiler in a C compiler's place. Any other command finds it in CC."""
        target = self.target(mpi=build[0] == "mpicc")
        if build[0] in _C_COMPILERS:
            return (target.compiler, *build[1:], *target.flags)
        return ("env", f"CC={target.compiler}", *build)

    def _needed(self, found: Path | None, what: str, package: str) -> Path:
        if not found:
            raise Unavailable(
                f"the root {self.root.path} has no {what}",
                f"Add it there (Debian's package is {package}, for {self.arch}).",
            )
        return found


def matching_launcher(binary: Path, libraries: list[str], chosen: str | None) -> Launcher:
    """Return the node's launcher of the MPI that a foreign program links."""
    kind = next((kind for kind in LAUNCHERS.values() if kind.serves(libraries)), None)
    if not kind:
        return find_launcher(binary, chosen)
    for name in [chosen] if chosen else kind.program_names:
        with suppress(Unavailable):
            if isinstance(launcher := find_launcher(binary, name), kind):
                return launcher
    problem = f"{chosen} is not its launcher" if chosen else "the node has no mpiexec of it"
    raise Unavailable(
        f"{binary.name} is linked against {kind.title}, but {problem}",
        "Install the same version of that MPI on the node, or set `launcher:` to its path.",
    )


def _root_folder(emulation: Emulation) -> Path:
    name = os.path.expanduser(os.path.expandvars(emulation.root))  # noqa: PTH111
    if name.startswith("/") and not os.path.isfile(name):  # noqa: PTH113 (it never raises)
        if not os.access(f"{name}/.", os.R_OK):
            raise Unavailable(
                f"the root {emulation.root} is not a folder that you can read on this node",
                f"Set `root:` to an unpacked system for {emulation.arch}, or to an image.",
            )
        return Path(name).resolve()
    from chpce_runners.images import resolve_image

    return resolve_image(name, emulation.arch).root.resolve()


def _which(name: str) -> str | None:
    return shutil.which(name, path=user_variables()["PATH"])
