"""The format of a flattened image: a reproducible, uncompressed tar file."""

import json
import os
import shutil
import stat
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from chpce_runners.images.errors import BadImage
from chpce_runners.images.tars import CHUNK, END_OF_TAR, MAX_BYTES, tar_entries
from chpce_runners.images.tree import Directory, File, HardLink, SpecialFile, Symlink, Tree

# The first member, so that the digest covers it and it is found without reading the rest.
METADATA_FILE = ".chpce-image.json"
MAX_JSON_BYTES = 8 * 2**20
_FORMAT = 1
_LATEST_TIME = 8**11 - 1


@dataclass(frozen=True)
class ImageMetadata:
    """An image's architecture and environment variables."""

    arch: str
    variables: Mapping[str, str] = field(default_factory=dict)

    def encode(self) -> bytes:
        """Return the contents of the metadata file."""
        fields = {"format": _FORMAT, "arch": self.arch, "variables": dict(self.variables)}
        return json.dumps(fields, sort_keys=True).encode()

    @classmethod
    def decode(cls, file: File) -> "ImageMetadata":
        """Parse a metadata file, or raise `BadImage`."""
        try:
            fields = json.loads(file.head(MAX_JSON_BYTES))
            if fields["format"] != _FORMAT:
                raise BadImage("it was made by a newer chpce-lab")
            variables = {name: str(value) for name, value in fields["variables"].items()}
            return cls(str(fields["arch"]), variables)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise BadImage(f"its {METADATA_FILE} is damaged") from None


def write_flat(tree: Tree, metadata: ImageMetadata, target: IO[bytes]) -> None:
    """Write a tree as a flattened image, without owners, special files, setuid or setgid."""
    nodes = [(name, node) for name, node in tree.walk() if name.split("/")[0] != METADATA_FILE]
    if sum(file.size for file in {n for _, n in nodes if isinstance(n, File)}) > MAX_BYTES:
        raise BadImage(f"it is larger than {MAX_BYTES // 2**30} GiB")
    first_names: dict[File, str] = {}
    for name, node in [(METADATA_FILE, File.holding(metadata.encode())), *nodes]:
        if isinstance(node, SpecialFile):
            continue
        header = _header(name, node)
        if isinstance(node, File) and first_names.setdefault(node, name) != name:
            header.type, header.linkname, header.size = tarfile.LNKTYPE, first_names[node], 0
        target.write(header.tobuf(tarfile.GNU_FORMAT))
        if isinstance(node, File) and header.size:
            _write_contents(name, node, target)
    target.write(END_OF_TAR)


def read_metadata(archive: Path) -> ImageMetadata:
    """Return the metadata at the start of a flattened image."""
    with archive.open("rb") as stream:
        name, node = next(tar_entries(stream), ("", None))
        if name != METADATA_FILE or not isinstance(node, File):
            raise BadImage(f"{archive} is damaged")
        return ImageMetadata.decode(node)


def unpack_flat(archive: Path, root: Path) -> int:
    """Unpack a flattened image into a new folder, and return the number of its entries.

    Other users can write to a shared gateway, so the archive is not trusted. Each entry's parent
    must be a folder that this call created, which rules out escapes through links.
    """
    root.mkdir()
    root.chmod(0o755)
    folders, files, count = {""}, set[str](), 0
    with archive.open("rb") as stream:
        for name, node in tar_entries(stream):
            parent, _, base = name.rpartition("/")
            if name.startswith("/") or parent not in folders or base in ("", ".", ".."):
                raise BadImage(f"the entry {name!r} leads outside the image")
            path = root / name
            if isinstance(node, Directory):
                path.mkdir()
                path.chmod(_mode(node))
                folders.add(name)
            elif isinstance(node, File):
                _unpack_file(node, path)
                files.add(name)
            elif isinstance(node, Symlink):
                path.symlink_to(node.target)
            elif isinstance(node, HardLink) and node.target in files:
                path.hardlink_to(root / node.target)
            else:
                raise BadImage(f"the entry {name!r} is not a file of the image")
            count += 1
    return count


def _mode(node: File | Directory) -> int:
    # Always grant the owner access, so that a staged image can be read and removed without root.
    if isinstance(node, Directory):
        return node.mode & 0o1777 | stat.S_IRWXU
    return node.mode & 0o777 | stat.S_IRUSR


def _header(name: str, node: File | Directory | Symlink) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    if isinstance(node, Symlink):
        header.type, header.linkname, header.mode = tarfile.SYMTYPE, node.target, 0o777
    elif isinstance(node, Directory):
        header.type, header.mode = tarfile.DIRTYPE, _mode(node)
    else:
        # Keep the mtime, or Python would reject the image's .pyc files and compile in every trial.
        header.mtime = min(max(node.mtime, 0), _LATEST_TIME)
        header.size, header.mode = node.size, _mode(node)
    return header


def _write_contents(name: str, file: File, target: IO[bytes]) -> None:
    left = file.size
    with file.open() as source:
        while left and (chunk := source.read(min(left, CHUNK))):
            target.write(chunk)
            left -= len(chunk)
        if left or source.read(1):
            raise BadImage(f"{name!r} changed while it was read")
    target.write(bytes(-file.size % tarfile.BLOCKSIZE))


def _unpack_file(file: File, path: Path) -> None:
    with file.open() as source, path.open("xb") as target:
        shutil.copyfileobj(source, target, CHUNK)
    path.chmod(_mode(file))
    os.utime(path, (file.mtime, file.mtime))
