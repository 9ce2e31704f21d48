"""A file that lists an agent's folders and containers, for removing them if it is killed.

The file lies beside the node's lock. It is locked while its agent, or that agent's guard, lives.
"""

import fcntl
import json
import logging
import os
import pickle
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from chpce_runners.system import orphans
from chpce_runners.system.cache import remove_tree
from chpce_runners.system.lock import lock_path
from chpce_runners.system.variables import is_secret

# What leads a runtime's tool to the daemon or the store that has the container.
_TOOL_VARIABLES = re.compile(
    r"(LD_LIBRARY_)?PATH|HOME|(XDG|DOCKER|CONTAINERS?|PODMAN|STORAGE|APPTAINER|SINGULARITY)_\w+"
)

_descriptor: int | None = None
_folders: set[Path] = set()
_cleanups: set[tuple[Path, str]] = set()

log = logging.getLogger(__name__)


def open_list() -> Path:
    """Begin this process's list, and return its path. Its lock outlasts `fork` and `exec`."""
    global _descriptor
    path = Path(f"{lock_path()}.agent-{secrets.token_hex(4)}")
    with suppress(OSError):  # Then the node's lock fails too, with a remedy.
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_EXCL
        _descriptor = os.open(f"{path}-new", flags, 0o600)
        os.set_inheritable(_descriptor, True)
        fcntl.flock(_descriptor, fcntl.LOCK_EX)
        Path(f"{path}-new").rename(path)
    return path


def add_folder(folder: Path) -> None:
    """List a folder that is about to be made."""
    if _descriptor is not None and not _folders & {folder, folder.parent}:
        _folders.add(folder)
        _append([str(folder), "", {}])


def add_cleanup(folder: Path, kind: str, cleanup: Callable[[], object]) -> None:
    """List one function of each kind, to be pickled, and called if the folder is left behind."""
    if _descriptor is not None and (folder, kind) not in _cleanups:
        _cleanups.add((folder, kind))
        _append([str(folder), pickle.dumps(cleanup).hex(), _tool_variables()])


def remove_listed(path: Path) -> None:
    """Remove what is left of a list's processes, containers and folders, and then the list."""
    entries = []
    with suppress(OSError, ValueError):  # A kill may have cut the last line short.
        for line in path.read_text().splitlines():
            if Path((entry := json.loads(line))[0]).exists():
                entries.append(entry)
    if entries:
        orphans.end_by_tmpdir([folder for folder, _, _ in entries])
    for _, cleanup, variables in entries:
        if cleanup:
            _call(cleanup, variables)
    for folder, _, _ in entries:
        remove_tree(Path(folder))
    with suppress(OSError):
        path.unlink()


def remove_abandoned() -> None:
    """Clean up after this user's agents that were killed together with their guards."""
    lock = Path(lock_path())
    for path in lock.parent.glob("*.agent-????????"):
        if path.stem != lock.name:
            continue
        with suppress(OSError), open(path, "rb", opener=_open_plainly) as file:
            status = os.fstat(file.fileno())
            # Anyone may write to /tmp, and a list holds code.
            if (status.st_uid, status.st_mode, status.st_nlink) == (os.geteuid(), 0o100600, 1):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                log.info("Removing what a killed run has left, as listed in %s.", path)
                remove_listed(path)


def _open_plainly(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


def _append(entry: list[object]) -> None:
    if _descriptor is not None:
        with suppress(OSError):
            os.write(_descriptor, f"{json.dumps(entry)}\n".encode())


def _tool_variables() -> dict[str, str]:
    names = filter(_TOOL_VARIABLES.fullmatch, os.environ)
    return {name: os.environ[name] for name in names if not is_secret(name)}


def _call(cleanup: str, variables: dict[str, str]) -> None:
    own = _tool_variables()
    _swap_variables(own, variables)
    try:
        pickle.loads(bytes.fromhex(cleanup))()
    except Exception as error:
        log.info("A container of a killed run cannot be removed: %r", error)
    finally:
        _swap_variables(variables, own)


def _swap_variables(old: dict[str, str], new: dict[str, str]) -> None:
    for name in old:
        os.environ.pop(name, None)
    os.environ.update(new)
