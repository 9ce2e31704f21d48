"""What a cHPCe container needs from the host, beyond the folders that the user names."""

import grp
import os
import pwd
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from chpce_runners.environments.container.base import Mount
from chpce_runners.system.cache import cached, digest
from chpce_runners.system.libraries import linked_libraries
from chpce_runners.system.processes import run_process
from chpce_runners.system.rootfs import resolve_in

PRIVATE = (Path("/tmp"), Path("/dev/shm"))
"""The container has its own of these folders."""

_GPU_FOLDER = Path("/.chpce/gpu")
_GPU_LIBRARIES = ("libcuda.so", "libcudadebugger.so", "libnvidia-", "libnvcuvid.so", "libnvoptix")
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH")


def hidden_software(
    programs: Iterable[Path], variables: Mapping[str, str], mounted: Sequence[Mount]
) -> list[Mount]:
    """Return read-only mounts for the host's software that a private folder would hide."""
    package = Path(__file__).parents[2]
    checkout = package.parents[1] if package.parent.name == "runners" else package
    wanted = [Path(sys.prefix), Path(sys.base_prefix), checkout]
    for name in _SEARCH_PATHS:
        wanted += map(Path, variables.get(name, "").split(os.pathsep))
    for program in programs:
        wanted += [program, *_installed_with(program)]
    found = {Path(os.path.normpath(path)) for path in wanted if path.is_absolute()}
    found |= {Path(os.path.realpath(path)) for path in found}
    mounts: list[Mount] = []
    for path in sorted(found):
        hidden = any(map(path.parent.is_relative_to, PRIVATE))
        visible = any(path.is_relative_to(mount.target) for mount in (*mounted, *mounts))
        if hidden and not visible and os.access(path, os.F_OK):
            mounts.append(Mount(path, path))
    return mounts


@cache
def _installed_with(program: Path) -> list[Path]:
    """Return a program's libraries with their plugins, and the prefix that it was installed in."""
    libraries = [Path(path) for path in linked_libraries(program).values() if path]
    prefixes = [program.parents[1]] if program.parent.name == "bin" else []
    return [*libraries, *(library.parent for library in libraries), *prefixes]


def identity_mounts(root: Path) -> list[Mount]:
    """Return the files that let a real image resolve host names, and the user's own name."""
    files = [Path("/etc/hosts"), Path("/etc/resolv.conf")]
    mounts = [Mount(file, file) for file in files if file.is_file()]
    # Not the host's files: on a cluster the user is in a directory service, and not in them.
    entries = {}
    with suppress(KeyError):
        entries["passwd"] = ":".join(map(str, pwd.getpwuid(os.geteuid())))
    with suppress(KeyError):
        entries["group"] = f"{grp.getgrgid(os.getegid()).gr_name}:x:{os.getegid()}:"
    return mounts + [_with_entry(root, name, entry) for name, entry in entries.items()]


def _with_entry(root: Path, name: str, entry: str) -> Mount:
    target, content = Path("/etc", name), os.fsencode(entry + "\n")
    with suppress(OSError):
        content += resolve_in(root, target).read_bytes()

    def write(folder: Path) -> None:
        (folder / name).write_bytes(content)

    return Mount(cached(name, digest(content.hex()), write) / name, target)


def has_gpu() -> bool:
    """Tell whether this node has the device files of an NVIDIA, AMD or Intel GPU."""
    return any(any(Path("/dev").glob(name)) for name in ("nvidiactl", "kfd", "dri/renderD*"))


def gpu_mounts() -> list[Mount]:
    """Return NVIDIA's driver files: they must match the kernel's, so no image can bring them."""
    search_path = os.pathsep.join([os.environ.get("PATH", ""), "/sbin", "/usr/sbin"])
    listing = run_process([shutil.which("ldconfig", path=search_path) or "ldconfig", "-p"]).text
    paths = [Path(line.partition(" => ")[2]) for line in listing.splitlines()]
    native = _elf_kind(Path(sys.executable))
    libraries = {
        path.name: path
        for path in reversed(paths)  # The loader takes the first of each name.
        if path.name.startswith(_GPU_LIBRARIES) and _elf_kind(path) == native
    }
    mounts = [Mount(path, _GPU_FOLDER / "lib" / name) for name, path in sorted(libraries.items())]
    if tool := shutil.which("nvidia-smi"):
        mounts.append(Mount(Path(tool), _GPU_FOLDER / "bin/nvidia-smi"))
    return mounts


def gpu_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the search paths with the driver's files in front."""
    return {
        name: os.pathsep.join(filter(None, [str(_GPU_FOLDER / folder), variables.get(name)]))
        for name, folder in (("LD_LIBRARY_PATH", "lib"), ("PATH", "bin"))
    }


def _elf_kind(path: Path) -> bytes:
    """Return a binary's word size and machine. Drivers also install 32-bit libraries."""
    with suppress(OSError), path.open("rb") as file:
        header = file.read(20)
        return header[:5] + header[18:]
    return b""
