"""The shared folder of images.

    DIGEST.tar       an image, named by its own SHA-256
    names/NAME@ARCH  the digest that a name points to
    sources/KEY      the digest of the folder or archive that had this fingerprint

Nothing is locked, since locks on NFS and Lustre depend on mount options. Instead, every file is
written under a temporary name (a draft) and then moved into place atomically. Concurrent writers
of one digest write the same bytes.
"""

import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from chpce_runners.errors import Unavailable
from chpce_runners.images.flat import ImageMetadata, write_flat
from chpce_runners.images.tree import Tree
from chpce_runners.system.cache import cache_root, file_digest, remove_tree

REMEDY = "Set CHPCE_IMAGES to a folder that you can write to and that has room."
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_ABANDONED_SECONDS = 2 * 24 * 3600
_MAX_NAME_BYTES = 220


@dataclass(frozen=True, order=True)
class ImageName:
    """A name, and the digest that it points to on one architecture."""

    name: str
    arch: str
    digest: str


def canonical_name(name: str) -> str:
    """Return a name in the form that the gateway stores.

    >>> canonical_name("docker://solver:latest")
    'solver'
    """
    return name.removeprefix("docker://").removesuffix(":latest")


def check_name(name: str) -> None:
    """Refuse a name that a study could not refer to."""
    name = canonical_name(name)
    if name in ("", "host") or name.startswith(("/", ".", "~", "-", "sha256:")):
        problem = "would be taken for a path, a digest, an option or the host's own files"
    elif not name.isprintable():
        problem = "has unprintable characters"
    elif len(quote(name, safe="")) > _MAX_NAME_BYTES:
        problem = "is too long"
    else:
        return
    raise Unavailable(f"the image name {name!r} {problem}", "Choose another with --name.")


@dataclass(frozen=True)
class Gateway:
    """A folder of images, which need not exist yet."""

    folder: Path

    @classmethod
    def personal(cls) -> "Gateway":
        """Return the user's own gateway, in the cache folder."""
        return cls(cache_root() / "images")

    @classmethod
    def chosen(cls) -> "Gateway":
        """Return the gateway in CHPCE_IMAGES, or else the user's own."""
        folder = os.environ.get("CHPCE_IMAGES")
        return cls(Path(folder).absolute()) if folder else cls.personal()

    def archive(self, digest: str) -> Path:
        """Return the path of an image's tar file."""
        return self.folder / f"{digest.removeprefix('sha256:')}.tar"

    def digests(self) -> list[str]:
        """Return the digests of all images."""
        stems = [path.stem for path in _listing(self.folder) if path.suffix == ".tar"]
        return [f"sha256:{stem}" for stem in stems if _DIGEST.fullmatch(f"sha256:{stem}")]

    def names(self, only: str | None = None) -> list[ImageName]:
        """Return the names that point to existing images. `only` limits them to one name."""
        found = []
        for path in _listing(self.folder / "names"):
            quoted, _, arch = path.name.partition("@")
            if arch and only in (None, unquote(quoted)) and (digest := self._read_pointer(path)):
                found.append(ImageName(unquote(quoted), arch, digest))
        return sorted(found)

    def source_digest(self, key: str) -> str | None:
        """Return the digest that was recorded for a source's fingerprint, if any."""
        return self._read_pointer(self.folder / "sources" / key)

    def add(self, tree: Tree, metadata: ImageMetadata) -> str:
        """Store an image and return its digest."""
        with self.draft() as draft:
            with draft.open("xb") as file:
                write_flat(tree, metadata, file)
                file.flush()
                os.fsync(file.fileno())
            digest = f"sha256:{file_digest(draft)}"
            archive = self.archive(digest)
            # Unlike a rename, a link never replaces a file that an NFS client is reading.
            try:
                archive.hardlink_to(draft)
            except OSError:
                if not archive.exists() or f"sha256:{file_digest(archive)}" != digest:
                    draft.replace(archive)
        return digest

    def set_name(self, name: ImageName) -> None:
        """Point a name to its digest."""
        self._write_pointer(self._name_path(name), name.digest)

    def set_source(self, key: str, digest: str) -> None:
        """Record the digest of the source with this fingerprint."""
        self._write_pointer(self.folder / "sources" / key, digest)

    def remove_name(self, name: ImageName) -> None:
        """Remove a name, and keep its image."""
        self._name_path(name).unlink(missing_ok=True)

    def remove_image(self, digest: str) -> None:
        """Remove an image and all names and sources that point to it."""
        for path in [*_listing(self.folder / "names"), *_listing(self.folder / "sources")]:
            if self._read_pointer(path) == digest:
                path.unlink(missing_ok=True)
        self.archive(digest).unlink(missing_ok=True)

    def prepare(self) -> None:
        """Create the folder, and remove old drafts that killed commands left behind."""
        self.folder.mkdir(parents=True, exist_ok=True)
        for path in self.folder.glob(".draft-*"):
            with suppress(OSError):
                if time.time() - path.lstat().st_mtime > _ABANDONED_SECONDS:
                    _discard(path)

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield an unused path in the gateway, and remove what is there afterwards."""
        path = self.folder / f".draft-{secrets.token_hex(12)}"
        try:
            yield path
        finally:
            _discard(path)

    def _name_path(self, name: ImageName) -> Path:
        return self.folder / "names" / f"{quote(name.name, safe='')}@{name.arch}"

    def _read_pointer(self, path: Path) -> str | None:
        try:
            digest = path.read_text(errors="replace").strip()
        except (FileNotFoundError, PermissionError):
            return None
        return digest if _DIGEST.fullmatch(digest) and self.archive(digest).is_file() else None

    def _write_pointer(self, path: Path, digest: str) -> None:
        if self._read_pointer(path) == digest:
            return
        with suppress(FileExistsError):
            path.parent.mkdir()
            # Use the gateway's permissions, so that everyone who can add images can name them.
            path.parent.chmod(self.folder.stat().st_mode)
        with self.draft() as draft:
            with draft.open("x") as file:
                print(digest, file=file, flush=True)
                os.fsync(file.fileno())
            draft.replace(path)


def _listing(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except FileNotFoundError:
        return []


def _discard(path: Path) -> None:
    remove_tree(path)
    with suppress(OSError):
        path.unlink()
