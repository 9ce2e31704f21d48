"""The disk that holds a trial's folders, and the user's disk image."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chpce_runners.environments.qemu.hardware import Disk
from chpce_runners.environments.qemu.settings import MIB, QemuSettings, mebibytes
from chpce_runners.errors import Unavailable
from chpce_runners.system.cache import cached, digest, file_digest
from chpce_runners.system.facts import filesystem_of
from chpce_runners.system.processes import run_process
from chpce_runners.system.variables import user_variables

_QCOW2_MAGIC = b"QFI\xfb"
_WITHOUT_DIRECT_IO = ("tmpfs", "ramfs")


def work_disk(settings: QemuSettings, folder: Path, descriptor: int | None) -> Disk:
    """Describe the work disk. By default it bypasses the node's cache, for disk benchmarks."""
    default = "writeback" if filesystem_of(folder) in _WITHOUT_DIRECT_IO else "none"
    path = f"/proc/self/fd/{descriptor or 'N'}"
    # If the node's disk is full, report an error to the guest. QEMU's default pauses it forever.
    return Disk(path, "raw", f"cache={settings.disk_cache or default},werror=report")


@contextmanager
def formatted_file(folder: Path, size: str) -> Iterator[int]:
    """Yield the descriptor of an empty ext4 filesystem, in an anonymous sparse file."""
    search_path = os.pathsep.join([user_variables()["PATH"], "/usr/sbin", "/sbin"])
    program = shutil.which("mke2fs", path=search_path)
    if not program:
        raise Unavailable("mke2fs is not found", "Install e2fsprogs.")
    with tempfile.TemporaryFile(dir=folder) as file:
        file.truncate(mebibytes(size) * MIB)
        # A fresh sparse file reads as zeros, so nothing needs to be cleared.
        options = ["-q", "-F", "-t", "ext4", "-b", "4096", "-m", "0"]
        options += ["-E", "lazy_itable_init=1,lazy_journal_init=1,nodiscard"]
        made = run_process([program, *options, f"/proc/{os.getpid()}/fd/{file.fileno()}"])
        if not made.ok:
            raise Unavailable(
                f"cannot format the guest's disk: {made.complaint}",
                "Lower `disk`, or set `workdir:` to a folder with room.",
            )
        yield file.fileno()


def image_disk(image: str) -> Disk:
    """Describe the user's image. The guest writes to a temporary overlay, never to the image."""
    path = os.path.expanduser(image)  # noqa: PTH111 (a Path raises for unknown users)
    if not (os.access(path, os.R_OK) and Path(path).is_file()):
        raise Unavailable(
            f"the disk image {image} is not a file that you can read",
            "Set `image:` to `host`, or to a raw or qcow2 file on the node.",
        )
    with Path(path).open("rb") as file:
        is_qcow2 = file.read(len(_QCOW2_MAGIC)) == _QCOW2_MAGIC
    return Disk(path, "qcow2" if is_qcow2 else "raw", "snapshot=on,werror=report")


def image_digest(image: Disk) -> str:
    """Return an image's SHA-256, which is computed again only when the file has changed."""
    path = Path(image.path).resolve()
    status = path.stat()

    def record(folder: Path) -> None:
        (folder / "sha256").write_text(file_digest(path))

    key = digest(str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return (cached("disk-image", key, record) / "sha256").read_text()
