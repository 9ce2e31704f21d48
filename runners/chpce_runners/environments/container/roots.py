"""A container's root put together from bind mounts, which needs no image and no overlay."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from chpce_runners.environments.container.base import IO_FOLDER, PRIVATE_FOLDERS, Mount
from chpce_runners.system.cache import remove_tree
from chpce_runners.system.rootfs import resolve_in

_TOP = Path("/")


@dataclass(frozen=True)
class BindRoot:
    """The links and mount points of a root, and the mounts that fill it."""

    links: dict[Path, Path]
    mounts: list[Mount]
    """The root's own first, then those that were asked for."""

    @classmethod
    def of(cls, root: Path, wanted: Sequence[Mount]) -> "BindRoot":
        """Plan bind mounts that mirror `root`, which may be `/`, and add the wanted mounts."""
        wanted = [Mount(m.source, target_in(root, m.target), m.writable) for m in wanted]
        lacking = [mount.target for mount in wanted if not below(root, mount.target).exists()]
        entries = list(_entries(root, _TOP, lacking))
        links = {path: source.readlink() for path, source in entries if source.is_symlink()}
        taken = {*links, *(mount.target for mount in wanted)}
        own = [Mount(source, path) for path, source in entries if path not in taken]
        return cls(links, own + wanted)

    def build(self, folder: Path) -> None:
        """Make the links and the empty mount points in a folder."""
        remove_tree(folder)
        for path in (*PRIVATE_FOLDERS, IO_FOLDER):
            below(folder, path).mkdir(parents=True)
        below(folder, Path("/tmp")).chmod(0o1777)
        make_mount_points(folder, self.mounts)
        for path, destination in self.links.items():
            below(folder, path).parent.mkdir(parents=True, exist_ok=True)
            below(folder, path).symlink_to(destination)


def below(root: Path, path: Path) -> Path:
    """Return an absolute path moved below a root, without following links."""
    return root / path.relative_to(_TOP)


def target_in(root: Path, path: Path) -> Path:
    """Return where a mount on a path really lands, after the root's own links."""
    return _TOP / resolve_in(root, path).relative_to(root)


def make_mount_points(folder: Path, mounts: Sequence[Mount]) -> None:
    """Make an empty folder or file for each mount, below a folder that holds no links."""
    for mount in mounts:
        point = below(folder, mount.target)
        (point if mount.source.is_dir() else point.parent).mkdir(parents=True, exist_ok=True)
        if not point.exists():
            point.touch()


def _entries(root: Path, folder: Path, lacking: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """Yield a folder's entries. One that lacks a mount point is replaced by its own entries."""
    for source in sorted(below(root, folder).iterdir()):
        path = folder / source.name
        if path in (*PRIVATE_FOLDERS, IO_FOLDER):
            continue
        if source.is_symlink():
            yield path, source
        elif not source.is_dir():
            # The files at the top of a node are swap space and boot flags, never programs.
            if source.is_file() and source.parent != _TOP:
                yield path, source
        elif any(target.is_relative_to(path) for target in lacking):
            yield from _entries(root, path, lacking)
        elif os.access(source, os.X_OK) and source.name != "lost+found":
            yield path, source
