"""Finding the files and folders to import."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from chpce_lab.errors import LabError, suggest
from chpce_lab.readers.detection import find_members
from chpce_lab.store.folder import is_store


@dataclass(frozen=True)
class ImportSource:
    """A file, or the files of a folder that together are one tool's output."""

    path: Path
    relative: str
    """Its path below the folder that was named."""
    shown: str
    format: str = ""
    members: Sequence[Path] = ()
    problem: str = ""


def walk(paths: Sequence[Path]) -> Iterator[ImportSource]:
    """Yield all sources under the paths in natural order, skipping hidden folders."""
    for path in paths:
        if not os.path.lexists(path):
            beside = sorted(entry.name for entry in path.parent.glob("*"))
            raise LabError(f"There is no {path}. {suggest(path.name, beside[:20])}")
    visited: set[tuple[int, int]] = set()
    for path in paths:
        # Links are not resolved, since a pattern must match the names that the user sees.
        absolute = Path(os.path.abspath(path))  # noqa: PTH100
        if os.path.isdir(absolute):  # noqa: PTH112 (Path.is_dir can raise PermissionError)
            yield from _below(ImportSource(absolute, "", str(path)), visited)
        else:
            yield ImportSource(absolute, path.name, str(path))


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
            yield _with_problem(folder, f"it cannot be listed: {error.strerror}")
            continue
        if is_store(folder.path):
            yield _with_problem(folder, "it is a store; `chpce merge` takes those")
            continue
        for name, members in spread:
            if claimed.isdisjoint(members):
                claimed.update(members)
                yield ImportSource(folder.path, folder.relative, folder.shown, name, members)
        inner = []
        for entry in entries:
            relative = f"{folder.relative}/{entry.name}".lstrip("/")
            source = ImportSource(
                folder.path / entry.name, relative, f"{folder.shown}/{entry.name}"
            )
            if not _is_folder(entry):
                if source.path not in claimed:
                    yield source
            elif not entry.name.startswith("."):
                inner.append(source)
        waiting += reversed(inner)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False  # Reading it as a file then reports the error.


def _with_problem(folder: ImportSource, problem: str) -> ImportSource:
    return ImportSource(folder.path, folder.relative, folder.shown, problem=problem)


def _natural(name: str) -> list[tuple[str, int]]:
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]*)", name)]
