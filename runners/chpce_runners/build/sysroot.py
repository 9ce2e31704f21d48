"""The root folder of a foreign machine: its programs, libraries and headers."""

import os
import struct
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from chpce_runners.system.cache import cached, digest
from chpce_runners.system.rootfs import IMAGE_PATH, resolve_in

_LIBRARY_FOLDERS = ("lib/{0}", "usr/lib/{0}", "lib64", "usr/lib64", "lib", "usr/lib")
# Packages that were unpacked but never configured lack the links that choose among these.
_ALTERNATIVES = (
    *(f"usr/lib/{{0}}/openblas-{kind}" for kind in ("pthread", "openmp", "serial")),
    *("usr/lib/{0}/blas", "usr/lib/{0}/lapack", "usr/lib64/openmpi/lib", "usr/lib64/mpich/lib"),
)
_ELF_MACHINES = {21: "ppc64le", 62: "x86_64", 183: "aarch64"}
_ELF_64_LITTLE = b"\x7fELF\x02\x01"
_ELF_HEADER = struct.Struct("<18xH12xQ14xHH")
_ELF_SEGMENT = struct.Struct("<I4xQ16xQ")
_INTERPRETER_SEGMENT = 3


@dataclass(frozen=True)
class Elf:
    """What a compiled program needs in order to start."""

    arch: str
    loader: str | None
    """None for a static program."""


def read_elf(path: Path) -> Elf | None:
    """Describe a 64-bit little-endian program; None for any other file."""
    try:
        with path.open("rb") as file:
            header = file.read(_ELF_HEADER.size)
            if not header.startswith(_ELF_64_LITTLE):
                return None
            machine, table, entry_size, entries = _ELF_HEADER.unpack(header)
            arch = _ELF_MACHINES.get(machine, f"ELF machine {machine}")
            for number in range(entries):
                entry = os.pread(file.fileno(), _ELF_SEGMENT.size, table + number * entry_size)
                kind, offset, size = _ELF_SEGMENT.unpack(entry)
                if kind == _INTERPRETER_SEGMENT:
                    name = os.pread(file.fileno(), min(size, 4096), offset)
                    return Elf(arch, os.fsdecode(name.partition(b"\0")[0]))
            return Elf(arch, None)
    except (OSError, OverflowError, struct.error):
        return None


@dataclass(frozen=True)
class Sysroot:
    """A root that is read from outside, so its absolute links must be followed within it."""

    path: Path
    triplet: str

    def file(self, name: str) -> Path | None:
        """Return the node's path of a file that the foreign machine knows by this path."""
        found = resolve_in(self.path, Path("/", name))
        return found if os.path.isfile(found) else None  # noqa: PTH113 (it never raises)

    def program(self, name: str) -> Path | None:
        """Find a program by its absolute path, or by its name in the usual folders."""
        folders = ["/"] if name.startswith("/") else [] if "/" in name else IMAGE_PATH.split(":")
        return next(filter(None, (self.file(f"{folder}/{name}") for folder in folders)), None)

    def library(self, *stems: str) -> Path | None:
        """Return the first of these libraries, such as `libblas`, that the root has."""
        for stem in stems:
            for name, (_, path) in self._libraries.items():
                if name.partition(".so")[0] == stem:
                    return path
        return None

    def mpi_header(self) -> Path | None:
        """Return the root's mpi.h, if it has one."""
        patterns = ("usr/lib/*/openmpi/include", "usr/include/*/mpich", "usr/include/*mpi*")
        headers = (h for p in (*patterns, "usr/include") for h in self.path.glob(f"{p}/mpi.h"))
        return next((header for header in headers if not header.is_symlink()), None)

    def library_links(self) -> Path:
        """Return a folder of links to the libraries that the foreign loader would not reach.

        Under qemu-user the node's kernel resolves links, so absolute ones lead out of the root.
        """
        links = {name: str(path) for name, (found, path) in self._libraries.items() if not found}

        def fill(folder: Path) -> None:
            for name, path in links.items():
                (folder / name).symlink_to(path)

        return cached("foreign-libraries", digest(links), fill)

    @cached_property
    def _libraries(self) -> dict[str, tuple[bool, Path]]:
        """By name, whether the loader finds each library unaided, and where it really is."""
        libraries: dict[str, tuple[bool, Path]] = {}
        for pattern in (*_LIBRARY_FOLDERS, *_ALTERNATIVES):
            folder = pattern.format(self.triplet)
            for entry in sorted(resolve_in(self.path, Path(folder)).glob("*.so*")):
                if real := self.file(f"{folder}/{entry.name}"):
                    reached = Path(os.path.realpath(self.path / folder / entry.name)) == real
                    libraries.setdefault(
                        entry.name, (reached and pattern in _LIBRARY_FOLDERS, real)
                    )
        return libraries
