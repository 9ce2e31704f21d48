"""Things that are made once on a node and then reused."""

import hashlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from chpce_runners.errors import Unavailable


def digest(*parts: object) -> str:
    """Return a short hash of plain data, the same in every process and release."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    """Return a file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_stamp(path: Path) -> tuple[int, int]:
    """Return a file's size and time of change, by which a replaced one is noticed."""
    try:
        status = path.stat()
    except OSError:
        return (-1, -1)
    return (status.st_size, status.st_mtime_ns)


def short_digest(image_digest: str) -> str:
    """Return an image's digest as people see it everywhere: `sha256:` and its first 12 digits."""
    return image_digest[: len("sha256:") + 12]


def cache_root() -> Path:
    """Return the folder for builds: CHPCE_CACHE, or `chpce-lab` in the user's cache folder."""
    if chosen := os.environ.get("CHPCE_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "chpce-lab")


def cached(name: str, key: str, make: Callable[[Path], None]) -> Path:
    """Return the folder that `make` fills, calling it only if this key was never made.

    The folder appears whole or not at all, so nodes may share the cache without a lock.
    """
    folder = cache_root() / f"{name}-{key}"
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=folder.parent))
        try:
            draft.chmod(0o755)
            make(draft)
            draft.rename(folder)
        finally:
            remove_tree(draft)
    except OSError as error:
        if not folder.is_dir():
            raise Unavailable(
                f"cannot write to the cache {folder.parent}: {error.strerror}",
                "Set CHPCE_CACHE to a folder that you can write to.",
            ) from error
    return folder


def cached_in_place(name: str, key: str, make: Callable[[Path], None]) -> Path:
    """Like `cached`, but the folder is never renamed: builds write their own path into programs."""

    def make_and_link(draft: Path) -> None:
        lasting = Path(tempfile.mkdtemp(prefix=f"{name}-{key}-", dir=draft.parent))
        try:
            lasting.chmod(0o755)
            make(lasting)
        except BaseException:
            remove_tree(lasting)
            raise
        (draft / "made").symlink_to(f"../{lasting.name}")

    return (cached(f"{name}-link", key, make_and_link) / "made").resolve()


def remove_tree(root: Path) -> None:
    """Remove a folder, even where a program took away our permissions inside it."""
    shutil.rmtree(root, ignore_errors=True)
    if root.is_dir() and not root.is_symlink():
        with suppress(OSError):
            root.chmod(stat.S_IRWXU)
            for entry in root.iterdir():
                remove_tree(entry)
        shutil.rmtree(root, ignore_errors=True)
