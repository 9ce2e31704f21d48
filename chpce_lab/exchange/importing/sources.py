"""Walking the paths that an import names."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from chpce_lab.errors import LabError, suggest
from chpce_lab.readers.detection import find_members
from chpce_lab.store.folder import is_store


@dataclass(frozen=True)
class Source:
    """A file, or the files of a folder that together are one tool's output."""

    path: Path
    relative: str
    """Its path below the folder that was named."""
    shown: str
    format: str = ""
    members: Sequence[Path] = ()
    problem: str = ""


def walk(paths: Sequence[Path]) -> Iterator[Source]:
    """Yield everything under the paths, with run-2 before run-10. Hidden folders are left out."""
    for path in paths:
        if not os.path.lexists(path):
            beside = sorted(entry.name for entry in path.parent.glob("*"))
            raise LabError(f"There is no {path}. {suggest(path.name, beside[:20])}")
    visited: set[tuple[int, int]] = set()
    for path in paths:
        # Not resolved: the names that the user sees are those that a pattern must match.
        absolute = Path(os.path.abspath(path))  # noqa: PTH100
        if os.path.isdir(absolute):  # noqa: PTH112 (Path raises where it may not look)
            yield from _below(Source(absolute, "", str(path)), visited)
        else:
            yield Source(absolute, path.name, str(path))


def _below(root: Source, visited: set[tuple[int, int]]) -> Iterator[Source]:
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
                yield Source(folder.path, folder.relative, folder.shown, name, members)
        inner = []
        for entry in entries:
            relative = f"{folder.relative}/{entry.name}".lstrip("/")
            source = Source(folder.path / entry.name, relative, f"{folder.shown}/{entry.name}")
            if not _is_folder(entry):
                yield from () if source.path in claimed else [source]
            elif not entry.name.startswith("."):
                inner.append(source)
        waiting += reversed(inner)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False  # Reading it as a file will name the cause.


def _with_problem(folder: Source, problem: str) -> Source:
    return Source(folder.path, folder.relative, folder.shown, problem=problem)


def _natural(name: str) -> list[tuple[str, int]]:
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]*)", name)]
