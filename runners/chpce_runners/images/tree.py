"""An image's files, held in memory while its layers are applied.

Names and links are resolved here and never by the host's kernel, so no entry can reach the host.
"""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO

from chpce_runners.images.errors import BadImage

MAX_ENTRIES = 2_000_000
MAX_LEVELS = 128
# The kernel takes 4096 bytes, and the staging folder's own path needs some of them.
_MAX_PATH_BYTES = 3500
_MAX_NAME_BYTES = 255
_MAX_LINKS_FOLLOWED = 40
_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"

Parts = tuple[str, ...]


@dataclass(eq=False, slots=True)
class File:
    """A regular file. Hard links are one File under several names."""

    size: int
    open: Callable[[], IO[bytes]]
    mode: int = 0o644
    mtime: int = 0

    @classmethod
    def holding(cls, content: bytes) -> "File":
        """Return a file with these contents."""
        return cls(len(content), lambda: io.BytesIO(content))

    def head(self, size: int) -> bytes:
        """Return the first `size` bytes."""
        with self.open() as stream:
            return stream.read(size)


@dataclass(slots=True)
class Directory:
    """A folder and its entries, by name."""

    mode: int = 0o755
    children: dict[str, "Node"] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Symlink:
    """A symbolic link."""

    target: str


@dataclass(frozen=True, slots=True)
class HardLink:
    """A layer's entry that gives an earlier entry a second name."""

    target: str


class SpecialFile:
    """A device, pipe or socket. It hides an earlier entry of its name, but is never stored."""


Node = File | Directory | Symlink | SpecialFile
LayerEntry = tuple[str, Node | HardLink]


class Tree:
    """A root folder, built up layer by layer."""

    def __init__(self) -> None:
        self.root = Directory()
        self._entries = 0
        self._in_this_layer: set[Parts] = set()

    def apply(self, layer: Iterable[LayerEntry]) -> None:
        """Apply a layer. Its whiteouts remove only the entries of earlier layers."""
        self._in_this_layer = set()
        for name, node in layer:
            self._entries += 1
            if self._entries > MAX_ENTRIES:
                raise BadImage(f"it has more than {MAX_ENTRIES:,} entries")
            try:
                self._apply_entry(name, node)
            except BadImage as error:
                raise BadImage(f"the entry {name[:200]!r} {error}") from None

    def locate(self, name: str, follow: bool = True) -> Parts:
        """Resolve a path's links within the image. The path need not exist."""
        pending = _steps(name)
        parts: list[str] = []
        nodes: list[Node | None] = [self.root]
        followed = 0
        while pending:
            step = pending.pop()
            if step == "..":
                if not parts:
                    raise BadImage("leads outside the image")
                del parts[-1], nodes[-1]
                continue
            node = _child(nodes[-1], step)
            if isinstance(node, Symlink) and (pending or follow):
                followed += 1
                if followed > _MAX_LINKS_FOLLOWED:
                    raise BadImage("leads into a loop of symbolic links")
                if node.target.startswith("/"):
                    del parts[:], nodes[1:]
                pending += _steps(node.target)
            else:
                parts.append(step)
                nodes.append(node)
        return tuple(parts)

    def at(self, parts: Parts) -> Node | None:
        """Return the node at a path from `locate`, if there is one."""
        node: Node | None = self.root
        for step in parts:
            node = _child(node, step)
        return node

    def file(self, name: str) -> File | None:
        """Return the regular file that a name leads to, if it leads to one."""
        try:
            node = self.at(self.locate(name))
        except BadImage:
            return None
        return node if isinstance(node, File) else None

    def put(self, parts: Parts, node: Node) -> None:
        """Add a node and its missing parents. An existing folder keeps its contents."""
        _check_length(parts)
        folder = self.root
        for depth, step in enumerate(parts[:-1], start=1):
            child = folder.children.get(step) or folder.children.setdefault(step, Directory())
            if not isinstance(child, Directory):
                raise BadImage(f"lies below {'/'.join(parts[:depth])!r}, which is not a folder")
            folder = child
        present = folder.children.get(parts[-1])
        if isinstance(present, Directory) and isinstance(node, Directory):
            present.mode = node.mode
        else:
            folder.children[parts[-1]] = node

    def walk(self) -> Iterator[tuple[str, Node]]:
        """Yield every path and node in a fixed order, each folder before its contents."""
        return _walk(self.root, "")

    def _apply_entry(self, name: str, node: Node | HardLink) -> None:
        if "\0" in name:
            raise BadImage("has a null byte in its name")
        parts = self.locate(name, follow=False)
        if not parts:
            if not isinstance(node, Directory):
                raise BadImage("would replace the root folder")
            return
        if any(step.startswith(_WHITEOUT) for step in parts[:-1]):
            return
        if parts[-1].startswith(_WHITEOUT):
            self._white_out(parts[:-1], parts[-1])
            parts = parts[:-1]
        else:
            self.put(parts, self._linked(node) if isinstance(node, HardLink) else _checked(node))
        while parts and parts not in self._in_this_layer:
            self._in_this_layer.add(parts)
            parts = parts[:-1]

    def _linked(self, link: HardLink) -> Node:
        node = self.at(self.locate(link.target, follow=False))
        if node is None or isinstance(node, Directory):
            raise BadImage(f"is a hard link to {link.target[:200]!r}, not to a file of the image")
        return node

    def _white_out(self, parent: Parts, marker: str) -> None:
        hidden = marker.removeprefix(_WHITEOUT)
        if hidden in ("", ".", ".."):
            raise BadImage("is a whiteout of no file")
        if isinstance(folder := self.at(parent), Directory):
            self._hide(folder, parent, list(folder.children) if marker == _OPAQUE else [hidden])

    def _hide(self, folder: Directory, parts: Parts, names: list[str]) -> None:
        for name in names:
            if (*parts, name) not in self._in_this_layer:
                folder.children.pop(name, None)
            elif isinstance(child := folder.children.get(name), Directory):
                self._hide(child, (*parts, name), list(child.children))


def _steps(name: str) -> list[str]:
    """Return a path's components in reverse order, for use as a stack."""
    return [step for step in reversed(name.split("/")) if step not in ("", ".")]


def _child(node: Node | None, name: str) -> Node | None:
    return node.children.get(name) if isinstance(node, Directory) else None


def _checked(node: Node) -> Node:
    if isinstance(node, Symlink) and (not 0 < len(node.target) < 4096 or "\0" in node.target):
        raise BadImage("is a symbolic link without a valid target")
    return node


def _check_length(parts: Parts) -> None:
    if len(parts) > MAX_LEVELS:
        raise BadImage(f"lies more than {MAX_LEVELS} folders deep")
    path = os.fsencode("/".join(parts))
    if len(path) > _MAX_PATH_BYTES or max(map(len, path.split(b"/"))) > _MAX_NAME_BYTES:
        raise BadImage("has too long a name")


def _walk(folder: Directory, prefix: str) -> Iterator[tuple[str, Node]]:
    for name in sorted(folder.children, key=os.fsencode):
        node = folder.children[name]
        yield prefix + name, node
        if isinstance(node, Directory):
            yield from _walk(node, f"{prefix}{name}/")
