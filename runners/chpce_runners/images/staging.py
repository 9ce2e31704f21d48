"""Unpacking an image once on the node's own disk, to keep small files off the shared one."""

import fcntl
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.images.errors import BadImage, as_unavailable
from chpce_runners.images.flat import unpack_flat
from chpce_runners.system.cache import file_digest, remove_tree, short_digest
from chpce_runners.system.logs import log_decision

_REMEDY = "Set CHPCE_STAGE to a folder of yours on the node's own disk that has room."

log = logging.getLogger(__name__)


def stage_root() -> Path:
    """Return the folder for staged images: CHPCE_STAGE, or the user's own under TMPDIR."""
    if chosen := os.environ.get("CHPCE_STAGE"):
        return Path(chosen).resolve()
    return Path(tempfile.gettempdir()).resolve() / f"chpce-lab-{os.getuid()}-images"


def stage(archive: Path, digest: str) -> Path:
    """Return an image's root folder, unpacking it unless that was done before."""
    with as_unavailable(f"stage {archive}", _REMEDY), _locked(digest) as folder:
        if _is_complete(folder):
            log_decision(log, f"The image {short_digest(digest)} is already staged in {folder}.")
        else:
            log.info("Unpacking the image %s into %s.", short_digest(digest), folder)
            if f"sha256:{file_digest(archive)}" != digest:
                raise BadImage("it does not match its digest")
            _clear(folder)
            folder.mkdir()
            try:
                count = unpack_flat(archive, folder / "draft")
                (folder / "entries").write_text(str(count))
                (folder / "draft").rename(folder / "root")
            except BaseException:
                _clear(folder)
                raise
        return folder / "root"


def unstage(digest: str) -> None:
    """Remove this node's copy of an image, if it has one."""
    if (stage_root() / digest.removeprefix("sha256:")).exists():
        with _locked(digest) as folder:
            _clear(folder)


@contextmanager
def _locked(digest: str) -> Iterator[Path]:
    parent = stage_root()
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Another user with write access could replace the programs that this user runs.
    status = parent.lstat()
    if parent.is_symlink() or status.st_uid != os.geteuid() or status.st_mode & 0o002:
        raise Unavailable(f"the staging folder {parent} is not yours alone", _REMEDY)
    folder = parent / digest.removeprefix("sha256:")
    with folder.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def _is_complete(folder: Path) -> bool:
    """Check the number of entries, since tools that clean /tmp remove single old files."""
    try:
        expected = int((folder / "entries").read_text())
    except (FileNotFoundError, ValueError):
        return False
    found = sum(len(folders) + len(files) for _, folders, files in os.walk(folder / "root"))
    return found >= expected


def _clear(folder: Path) -> None:
    (folder / "entries").unlink(missing_ok=True)
    remove_tree(folder)
