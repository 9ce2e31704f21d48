"""A lock that keeps two drivers from running the same study into the same store."""

import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from chpce_lab.errors import StoreError
from chpce_lab.store.folder import check_usable, write_error
from chpce_runners.system.cache import digest


@contextmanager
def driver_lock(root: Path, study_name: str) -> Iterator[None]:
    """Hold the study's lock in a store. The kernel releases it when its holder dies."""
    check_usable(root)
    path, existed = root / f".running-{digest(study_name)}", root.exists()
    try:
        descriptor = _lock(path)
    except BlockingIOError:
        holder = "another process"
        with suppress(OSError):
            holder = path.read_text(errors="replace") or holder
        raise StoreError(
            f"The study {study_name!r} is already being run into {root}, by {holder}. "
            "Wait for it, or name another store. `chpce status` shows how far it is."
        ) from None
    except OSError as error:
        raise write_error(root, error) from error
    try:
        with suppress(OSError):  # A full disk is reported later, when a result is written.
            os.ftruncate(descriptor, 0)
            os.write(descriptor, f"process {os.getpid()} on {socket.gethostname()}".encode())
        yield
    finally:
        with suppress(OSError):
            path.unlink()
            if not existed:
                root.rmdir()  # Only if the study was refused, and so left it empty.
        os.close(descriptor)


def _lock(path: Path) -> int:
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise
        except OSError:
            return descriptor  # Some parallel filesystems have no locks. Writers share no file.
        if os.fstat(descriptor).st_nlink:
            return descriptor
        os.close(descriptor)  # The previous holder has removed this file, so try again.
