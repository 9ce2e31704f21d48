"""The one file that an image is: a plain tar file whose bytes depend only on its contents."""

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
from chpce_runners.images.tars import CHUNK, END_OF_TAR, MOST_BYTES, tar_entries
from chpce_runners.images.tree import File, Folder, HardLink, Special, Symlink, Tree

# The first member, so that the digest covers it and it is found without reading the rest.
DESCRIPTION = ".chpce-image.json"
MOST_JSON_BYTES = 8 * 2**20
_FORMAT = 1
_LATEST_TIME = 8**11 - 1


@dataclass(frozen=True)
class Description:
    """What an image has besides its files."""

    arch: str
    variables: Mapping[str, str] = field(default_factory=dict)

    def encode(self) -> bytes:
        fields = {"format": _FORMAT, "arch": self.arch, "variables": dict(self.variables)}
        return json.dumps(fields, sort_keys=True).encode()

    @classmethod
    def decode(cls, file: File) -> "Description":
        try:
            fields = json.loads(file.head(MOST_JSON_BYTES))
            if fields["format"] != _FORMAT:
                raise BadImage("it was made by a newer chpce-lab")
            variables = {name: str(value) for name, value in fields["variables"].items()}
            return cls(str(fields["arch"]), variables)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise BadImage(f"its {DESCRIPTION} is damaged") from None


def write_flat(tree: Tree, description: Description, target: IO[bytes]) -> None:
    """Write a tree without its owners, special files and setuid and setgid bits."""
    nodes = [(name, node) for name, node in tree.walk() if name.split("/")[0] != DESCRIPTION]
    if sum(file.size for file in {n for _, n in nodes if isinstance(n, File)}) > MOST_BYTES:
        raise BadImage(f"it is larger than {MOST_BYTES // 2**30} GiB")
    first_names: dict[File, str] = {}
    for name, node in [(DESCRIPTION, File.holding(description.encode())), *nodes]:
        if isinstance(node, Special):
            continue
        header = _header(name, node)
        if isinstance(node, File) and first_names.setdefault(node, name) != name:
            header.type, header.linkname, header.size = tarfile.LNKTYPE, first_names[node], 0
        target.write(header.tobuf(tarfile.GNU_FORMAT))
        if isinstance(node, File) and header.size:
            _write_contents(name, node, target)
    target.write(END_OF_TAR)


def read_description(archive: Path) -> Description:
    """Return the description at the start of a flattened image."""
    with archive.open("rb") as stream:
        name, node = next(tar_entries(stream), ("", None))
        if name != DESCRIPTION or not isinstance(node, File):
            raise BadImage(f"{archive} is damaged")
        return Description.decode(node)


def unpack_flat(archive: Path, root: Path) -> int:
    """Unpack a flattened image into a new folder, and return the number of its entries.

    Others can write to a shared gateway, so each entry must lie in a folder that was made here.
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
            if isinstance(node, Folder):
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


def _mode(node: File | Folder) -> int:
    # Without root, the owner's permissions are the only way to read and to remove a staged image.
    if isinstance(node, Folder):
        return node.mode & 0o1777 | stat.S_IRWXU
    return node.mode & 0o777 | stat.S_IRUSR


def _header(name: str, node: File | Folder | Symlink) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    if isinstance(node, Symlink):
        header.type, header.linkname, header.mode = tarfile.SYMTYPE, node.target, 0o777
    elif isinstance(node, Folder):
        header.type, header.mode = tarfile.DIRTYPE, _mode(node)
    else:
        # Python compiles a module anew in every trial if its time differs from that in its .pyc.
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
