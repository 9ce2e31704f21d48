"""The command lines of the small program that makes an environment's `changes:`."""

import shlex
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from chpce_runners.build.static import build_static
from chpce_runners.build.toolchain import Native
from chpce_runners.changes.syntax import WHOLE_TRIAL, borrowed_file, borrowed_files, split_change
from chpce_runners.errors import Unavailable
from chpce_runners.system.processes import run_process

HELPER = Native(
    "chpce-change",
    ("change/*.c", "engine/cgroups.c", "engine/mountinfo.c", "engine/support.c"),
)

# LD_PRELOAD and LD_LIBRARY_PATH are edited after they are set, and a filter slows what follows.
_LATE = ("no-preload", "preload", "library", "dependency", "unshare", "rlimit", "syscall-cost")


def changes_files(changes: Sequence[str]) -> tuple[Path, ...]:
    """Return the node's files that a container must see for these changes."""
    if not changes:
        return ()
    return Path(build_static(HELPER)), *(file.copy for file in borrowed_files(changes))


def rank_prefix(changes: Sequence[str]) -> tuple[str, ...]:
    """Return what goes in front of each rank's command."""
    entries = [entry for entry in map(split_change, changes) if entry[0] not in WHOLE_TRIAL]
    entries.sort(key=lambda entry: _LATE.index(entry[0]) if entry[0] in _LATE else -1)
    words = [_word(action, argument) for action, argument in entries if action != "prefix"]
    prefixes = [shlex.split(argument) for action, argument in entries if action == "prefix"]
    return *_command(words), *(word for prefix in prefixes for word in prefix)


def trial_prefix(changes: Sequence[str]) -> tuple[str, ...]:
    """Return what goes in front of a trial's whole command, with its MPI launcher."""
    return _command([_word(*each) for each in map(split_change, changes) if each[0] in WHOLE_TRIAL])


def _command(words: Sequence[str]) -> tuple[str, ...]:
    return (build_static(HELPER), *words, "--") if words else ()


def _word(action: str, argument: str) -> str:
    if action == "library":
        return f"preload {borrowed_file(action, argument).copy}"
    if action == "dependency":
        return f"search {borrowed_file(action, argument).copy.parent}"
    if action in ("file", "folder"):
        file = borrowed_file(action, argument)
        return f"mount {file.name}={file.copy}"
    if action == "syscall-cost":
        return f"filter {round(int(argument) / _nanoseconds_per_step())}"
    return f"{action} {argument}"


@cache
def _nanoseconds_per_step() -> float:
    """Time the steps of which the helper makes a seccomp filter. No trial must pay for this."""
    finished = run_process([build_static(HELPER), "--time-filter"])
    if not finished.ok:
        raise Unavailable(finished.complaint, "Remove `syscall-cost` from `changes:`.")
    return float(finished.text)
