"""The guest's kernel and the drivers that it needs, from a distribution's package."""

import gzip
import lzma
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.system.facts import read_text
from chpce_runners.system.processes import run_process

_REMEDY = (
    "Install a distribution's kernel (such as linux-image-generic or kernel-core), or unpack its"
    " package anywhere with `dpkg -x` or `rpm2cpio` and set `kernel:` to its vmlinuz."
)
_LARGEST_MODULE = 2**28


@dataclass(frozen=True)
class Kernel:
    """A kernel, and the folder of its modules unless it has every driver built in."""

    path: Path
    modules: Path | None

    @classmethod
    def at(cls, path: Path) -> "Kernel":
        """Return the kernel at a path, with the modules of its installed or unpacked package."""
        path = path.resolve()
        release = path.name.partition("-")[2]
        top = path.parent.parent
        places = [path.parent, top / "lib/modules" / release, top / "usr/lib/modules" / release]
        return cls(path, next((p for p in places if (p / "modules.order").is_file()), None))

    @property
    def release(self) -> str:
        """The kernel's version, or its file name if it has no modules."""
        return self.modules.name if self.modules else self.path.name

    def lacks(self, drivers: Iterable[str]) -> list[str]:
        """Return the drivers that are neither modules nor built in."""
        if not self.modules:
            return []
        built_in = map(_module_name, read_text(self.modules / "modules.builtin").split())
        present = {*built_in, *self._listed()}
        return [name for name in drivers if name not in present]

    def read_modules(self, drivers: Iterable[str]) -> dict[str, bytes]:
        """Return the modules of these drivers and their dependencies, in load order."""
        listed = self._listed()
        ordered: dict[str, bytes] = {}

        def add(name: str) -> None:
            if name in ordered or name not in listed:
                return
            content = _read_module(listed[name])
            # Read dependencies from the module, since an unpacked package has no modules.dep.
            if depends := re.search(rb"\0depends=([\w,-]+)\0", content):
                for other in depends[1].decode().split(","):
                    add(_module_name(other))
            ordered[name] = content

        for name in drivers:
            add(name)
        return ordered

    def _listed(self) -> dict[str, Path]:
        if not self.modules:
            return {}
        lines = read_text(self.modules / "modules.order").split()
        return {_module_name(line): self.modules / line for line in lines}


def find_kernel(chosen: str | None, drivers: Iterable[str], root: Path = Path("/")) -> Kernel:
    """Return the user's kernel, or the newest readable one under `root` with these drivers."""
    if chosen:
        path = Path(os.path.expanduser(chosen))  # noqa: PTH111 (a Path raises for unknown users)
        if not (os.access(path, os.R_OK) and path.is_file()):
            raise Unavailable(f"the kernel {chosen} is not a file that you can read", _REMEDY)
        kernels = [Kernel.at(path)]
    else:
        paths = [*root.glob("boot/vmlinu[xz]-*"), *root.glob("lib/modules/*/vmlinuz")]
        installed = [Kernel.at(path) for path in paths if os.access(path, os.R_OK)]
        kernels = sorted(
            (kernel for kernel in installed if kernel.modules), key=_version, reverse=True
        )
    if not kernels:
        raise Unavailable("/boot has no kernel with modules that you can read", _REMEDY)
    wanted = list(drivers)
    for kernel in kernels:
        if not kernel.lacks(wanted):
            return kernel
    absent = ", ".join(kernels[0].lacks(wanted))
    raise Unavailable(f"the kernel {kernels[0].release} lacks the drivers {absent}", _REMEDY)


def _version(kernel: Kernel) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", kernel.release)]


def _module_name(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0].replace("-", "_")


def _read_module(listed: Path) -> bytes:
    """Return a module uncompressed, since only some kernels can unpack theirs."""
    path = next(listed.parent.glob(f"{listed.stem}.ko*"), listed)
    try:
        if path.suffix == ".zst":
            unpacked = run_process(["zstd", "-dc", str(path)], output_limit=_LARGEST_MODULE)
            if not unpacked.ok:
                raise Unavailable(f"cannot unpack {path}: {unpacked.complaint}", "Install zstd.")
            return unpacked.stdout
        content = path.read_bytes()
        if path.suffix == ".xz":
            return lzma.decompress(content)
        return gzip.decompress(content) if path.suffix == ".gz" else content
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise Unavailable(f"cannot read the kernel module {path}: {error}", _REMEDY) from error
