"""Finding the files and folders to import."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from chpce_lab.errors import LabError, suggest
from chpce_lab.exchange.importing.archives import ARCHIVE_SUFFIXES, unpack
from chpce_lab.readers.detection import find_members
from chpce_lab.store.folder import is_store
from chpce_runners.system.cache import digest

_FINE_TICK_NS, _COARSE_TICK_NS = 10**8, 2 * 10**9
_TEXT_AND_NUMBER = re.compile(r"([^0-9]*)([0-9]*)")


@dataclass(frozen=True)
class ImportSource:
    """A file, or the files of a folder that together are one tool's output."""

    location: str
    relative: str
    """Its path below the folder that was named."""
    shown: str
    name: str
    """Its absolute path, as the store records it. An archive counts as a folder."""
    format: str = ""
    members: Sequence[Path] = ()
    problem: str = ""

    @cached_property
    def path(self) -> Path:
        """Where it is on the disk."""
        return Path(self.location)

    @cached_property
    def status(self) -> os.stat_result | None:
        """Its size and times, as they were when first asked for."""
        return _status(self.location)

    def stamp(self) -> str:
        """Return a text that changes whenever its content does, or "" if that is not certain.

        Like Git, it relies on the time of the last change, which no program can set back.
        """
        parts = []
        for one in map(_status, self.members) if self.members else [self.status]:
            if not one:
                return ""
            # A file that changes again within one tick of its clock keeps its time.
            tick = _FINE_TICK_NS if one.st_ctime_ns % 10**9 else _COARSE_TICK_NS
            if time.time_ns() - one.st_ctime_ns < tick:
                return ""
            parts.append(f"{one.st_ino:x}-{one.st_size:x}-{one.st_mtime_ns:x}-{one.st_ctime_ns:x}")
        return parts[0] if len(parts) == 1 else digest(parts)


def walk(paths: Sequence[Path]) -> Iterator[ImportSource]:
    """Yield all sources under the paths in natural order, skipping hidden folders.

    An archive among the paths counts as a folder. Its files exist until the walk has left it.
    """
    for path in paths:
        if not os.path.lexists(path):
            beside = sorted(entry.name for entry in path.parent.glob("*"))
            raise LabError(f"There is no {path}. {suggest(path.name, beside[:20])}")
    visited: set[tuple[int, int]] = set()
    for path in paths:
        # Links are not resolved, since a pattern must match the names that the user sees.
        absolute = Path(os.path.abspath(path))  # noqa: PTH100
        root = ImportSource(str(absolute), "", str(path), _as_utf8(str(absolute)))
        if os.path.isdir(absolute):  # noqa: PTH112 (Path.is_dir can raise PermissionError)
            yield from _below(root, visited)
        elif path.name.lower().endswith(ARCHIVE_SUFFIXES):
            with TemporaryDirectory(prefix="chpce-import-") as scratch:
                unpack(absolute, folder := Path(scratch, path.name))
                if folder.exists():
                    yield from _below(replace(root, location=str(folder)), set())
        else:
            yield replace(root, relative=path.name)


def _below(root: ImportSource, visited: set[tuple[int, int]]) -> Iterator[ImportSource]:
    claimed: set[Path] = set()
    waiting = [root]
    while waiting:
        folder = waiting.pop()
        try:
            status = folder.path.stat()
            if (status.st_dev, status.st_ino) in visited:
                continue
            visited.add((status.st_dev, status.st_ino))
            entries = sorted(os.scandir(folder.path), key=lambda entry: _natural(entry.name))
            spread = list(find_members(folder.path, [entry.name for entry in entries]))
        except OSError as error:
            yield replace(folder, problem=f"it cannot be listed: {error.strerror}")
            continue
        if is_store(folder.path):
            yield replace(folder, problem="it is a store; `chpce merge` takes those")
            continue
        for name, members in spread:
            if claimed.isdisjoint(members):
                claimed.update(members)
                yield replace(folder, format=name, members=members)
        inner = []
        for entry in entries:
            relative = f"{folder.relative}/{entry.name}".lstrip("/")
            name = f"{folder.name.rstrip('/')}/{_as_utf8(entry.name)}"
            shown = f"{folder.shown}/{entry.name}"
            source = ImportSource(entry.path, relative, shown, name)
            if not _is_folder(entry):
                if not claimed or source.path not in claimed:
                    yield source
            elif not entry.name.startswith("."):
                inner.append(source)
        waiting += reversed(inner)


def _status(path: str | Path) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116 (making a Path takes longer)
    except OSError:
        return None  # Reading it then reports the error.


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False  # Reading it as a file then reports the error.


def _as_utf8(name: str) -> str:
    """Replace the bytes of a file name that the journal's encoding cannot hold."""
    return name.encode(errors="replace").decode()


def _natural(name: str) -> list[tuple[str, int]]:
    return [(text, int(digits or -1)) for text, digits in _TEXT_AND_NUMBER.findall(name)]
