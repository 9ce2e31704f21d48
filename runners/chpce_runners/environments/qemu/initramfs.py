"""Building the guest's initramfs, which holds the agent and the kernel's modules."""

import stat
from collections.abc import Sequence
from pathlib import Path

from chpce_runners.build.toolchain import Native, compile_native
from chpce_runners.environments.qemu.kernel import Kernel
from chpce_runners.errors import Unavailable
from chpce_runners.system.cache import cached, digest, file_digest

_AGENT = Native("guest-agent", ("guest/*.c",), flags=("-static", "-s"))
_CONSOLE_DEVICE = (5, 1)


def build_agent() -> Path:
    """Compile the guest's init. It is static, since it starts before any root is mounted."""
    try:
        return compile_native(_AGENT).path
    except Unavailable as error:
        remedy = f"{error.remedy} It needs a static C library (libc6-dev or glibc-static)."
        raise Unavailable(error.reason, remedy) from error


def build_initramfs(agent: Path, kernel: Kernel, drivers: Sequence[str]) -> Path:
    """Return the archive's path. It is cached for each agent, kernel and list of drivers."""

    def pack(folder: Path) -> None:
        members = [
            ("init", stat.S_IFREG | 0o755, agent.read_bytes()),
            ("dev", stat.S_IFDIR | 0o755, b""),
            ("dev/console", stat.S_IFCHR | 0o600, b""),
            ("modules", stat.S_IFDIR | 0o755, b""),
        ]
        for number, (name, content) in enumerate(kernel.read_modules(drivers).items()):
            members.append((f"modules/{number:03d}-{name}", stat.S_IFREG | 0o644, content))
        members.append(("TRAILER!!!", 0, b""))
        with (folder / "initramfs.cpio").open("wb") as archive:
            for inode, member in enumerate(members, start=1):
                archive.write(_cpio_member(inode, *member))

    key = digest(file_digest(agent), file_digest(kernel.path), str(kernel.modules), drivers)
    return cached("initramfs", key, pack) / "initramfs.cpio"


def _cpio_member(inode: int, name: str, mode: int, content: bytes) -> bytes:
    """Encode one file in the "newc" format, owned by root and without a time."""
    device = _CONSOLE_DEVICE if stat.S_ISCHR(mode) else (0, 0)
    fields = (inode, mode, 0, 0, 1, 0, len(content), 0, 0, *device, len(name) + 1, 0)
    header = f"070701{''.join(f'{field:08x}' for field in fields)}{name}\0".encode()
    return b"".join(part + bytes(-len(part) % 4) for part in (header, content))
