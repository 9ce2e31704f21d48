"""Reading a folder as a layer's entries, and telling whether it has changed."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from chpce_runners.errors import Unavailable
from chpce_runners.images.tree import Directory, File, LayerEntry, SpecialFile, Symlink

# Lustre and some NFS servers keep times in whole seconds.
_CLOCK_TICK_SECONDS = 2
# A former chroot may still have the kernel's filesystems mounted on these folders.
_NOT_ENTERED = ("proc", "sys", "dev")


@dataclass(frozen=True)
class Fingerprint:
    """A hash of the names, sizes and times in a folder, or of one file's."""

    key: str
    settled: bool
    """False if the last change is so recent that another could get the same timestamp."""


def fingerprint(path: Path) -> Fingerprint:
    """Hash the metadata of a file or folder, without reading any contents."""
    started, newest = time.time(), 0.0
    summary = hashlib.sha256(os.fsencode(path))
    for name, status in _scan(path) if path.is_dir() else [("", path.stat())]:
        times = (status.st_mtime_ns, status.st_ctime_ns)
        summary.update(ascii((name, status.st_mode, status.st_size, status.st_ino, times)).encode())
        newest = max(newest, status.st_ctime)
    return Fingerprint(summary.hexdigest(), settled=started - newest > _CLOCK_TICK_SECONDS)


def folder_entries(root: Path) -> Iterator[LayerEntry]:
    """Yield a folder's entries. Symbolic links are kept as they are, never followed."""
    files: dict[tuple[int, int], File] = {}
    for name, status in _scan(root):
        if stat.S_ISREG(status.st_mode):
            opener = partial(_open, root / name)
            file = File(status.st_size, opener, status.st_mode, int(status.st_mtime))
            if status.st_nlink > 1:
                file = files.setdefault((status.st_dev, status.st_ino), file)
            yield name, file
        elif stat.S_ISDIR(status.st_mode):
            yield name, Directory(status.st_mode)
        elif stat.S_ISLNK(status.st_mode):
            yield name, Symlink(os.readlink(root / name))  # noqa: PTH115 (a Path would normalise it)
        else:
            yield name, SpecialFile()


def _scan(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    pending = [""]
    while pending:
        prefix = pending.pop()
        try:
            with os.scandir(root / prefix) as listing:
                found = {prefix + item.name: item.stat(follow_symlinks=False) for item in listing}
        except PermissionError:
            raise _unreadable(root / prefix) from None
        for name, status in sorted(found.items()):
            yield name, status
            if stat.S_ISDIR(status.st_mode) and name not in _NOT_ENTERED:
                pending.append(f"{name}/")


def _open(path: Path) -> IO[bytes]:
    try:
        return os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb")
    except PermissionError:
        raise _unreadable(path) from None


def _unreadable(path: Path) -> Unavailable:
    return Unavailable(
        f"{path} is not readable", "Make it readable, or have its owner pack the folder with tar."
    )
