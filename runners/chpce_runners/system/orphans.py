"""Finding and ending the processes that a command left behind."""

import ctypes
import os
import signal
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from chpce_runners.system.facts import read_text

_PR_SET_CHILD_SUBREAPER = 36
_adopting = False


def adopt_orphans() -> None:
    """Make every orphaned descendant a child of this process, even one that left its session."""
    global _adopting
    arguments = map(ctypes.c_ulong, (1, 0, 0, 0))
    _adopting = ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *arguments) == 0


def children() -> set[int]:
    """Return this process's children if it adopts orphans; otherwise they are not ours to end."""
    return _children_of(os.getpid()) if _adopting else set()


def _children_of(process: int) -> set[int]:
    if not _kernel_lists_children():
        return {pid for pid, parent in parents().items() if parent == process}
    try:
        listings = [read_text(task / "children") for task in _tasks(process)]
    except OSError:  # It has ended.
        return set()
    return {int(pid) for listing in listings for pid in listing.split()}


def _tasks(process: int) -> Iterator[Path]:
    return Path(f"/proc/{process}/task").iterdir()


@cache
def _kernel_lists_children() -> bool:
    return any((task / "children").exists() for task in _tasks(os.getpid()))


def parents_below(ancestor: int) -> dict[int, int]:
    """Like `parents`, but it may leave out what is not below the ancestor, which is much faster."""
    if not _kernel_lists_children():
        return parents()
    found, unvisited = dict[int, int](), [ancestor]
    for parent in unvisited:
        new = _children_of(parent) - found.keys()
        found |= dict.fromkeys(new, parent)
        unvisited += new
    return found


def parents() -> dict[int, int]:
    """Return the parent of every process on the node."""
    stats = {int(path.parent.name): read_text(path) for path in Path("/proc").glob("[0-9]*/stat")}
    return {pid: int(stat.rpartition(")")[2].split()[1]) for pid, stat in stats.items() if stat}


def descendants(ancestor: int, parents: dict[int, int]) -> list[int]:
    """Return the processes below one, given the parent of each."""
    found = [ancestor]
    for known in found:
        found += [pid for pid, parent in parents.items() if parent == known]
    return found[1:]


def end_by_tmpdir(folders: Collection[str]) -> None:
    """End the processes whose TMPDIR is below one of the folders, and their descendants.

    That finds a trial that has lost its ancestors, because each trial gets a TMPDIR of its own.
    """
    marks = tuple(os.fsencode(f"TMPDIR={folder}/") for folder in folders)
    ended = {os.getpid()}
    while True:
        family, found = parents(), set()
        for pid in family:
            with suppress(OSError):
                variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
                if any(variable.startswith(marks) for variable in variables):
                    found |= {pid, *descendants(pid, family)}
        if found <= ended:
            return
        for pid in found - ended:
            with suppress(PermissionError, ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        ended |= found


def end_children(spare: Collection[int] = ()) -> None:
    """End all descendants but the spared children. Each pass orphans the next generation."""
    spared = set(spare)
    while targets := children() - spared:
        for pid in targets:
            try:
                os.kill(pid, signal.SIGKILL)
            except (PermissionError, ProcessLookupError):
                spared.add(pid)
        for pid in targets - spared:
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)
