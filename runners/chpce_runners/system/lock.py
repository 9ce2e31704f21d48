"""The lock that lets only one trial or build run on a node at a time."""

import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from chpce_runners.errors import Unavailable


class NodeBusy(Exception):
    """Another study of this user holds the node."""


def lock_path() -> str:
    """Return the file that this user's agents on the node lock."""
    # Not TMPDIR: batch systems give each job its own, and all workers must lock the same file.
    default = f"/tmp/chpce-lab-{os.getuid()}-{socket.gethostname()}.lock"
    return os.environ.get("CHPCE_NODE_LOCK", default)


@contextmanager
def node_lock(wait: bool = True) -> Iterator[None]:
    """Hold this user's lock on the node. The kernel releases it when its holder dies."""
    path = lock_path()
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise Unavailable(
            f"cannot open the node's lock {path}: {error.strerror}",
            "Set CHPCE_NODE_LOCK to a file on the node's own disk.",
        ) from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise NodeBusy from None
        yield
    finally:
        os.close(descriptor)
