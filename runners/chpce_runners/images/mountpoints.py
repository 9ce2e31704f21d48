"""The places that runtimes mount things on, which cannot be made once an image is read-only."""

import posixpath
from dataclasses import replace

from chpce_runners.images.errors import BadImage
from chpce_runners.images.tree import File, Folder, Special, Symlink, Tree

# Each comes after the folder that holds it.
_FOLDERS = ("dev", "etc", "home", "mnt", "proc", "run", "sys", "tmp", "var", "var/tmp")
_FILES = {
    "etc/passwd": b"root:x:0:0:root:/root:/bin/sh\n",
    "etc/group": b"root:x:0:\n",
    "etc/hosts": b"127.0.0.1 localhost\n",
    "etc/hostname": b"",
    "etc/resolv.conf": b"",
}


def add_mount_points(tree: Tree) -> None:
    """Add those that are missing, and make each lead to the same place from outside as inside."""
    for name in _FOLDERS:
        try:
            _add_folder(tree, name)
        except BadImage as error:
            raise BadImage(f"the mount point /{name} {error}") from None
    for name, content in _FILES.items():
        place = tree.locate(name, follow=False)
        if not isinstance(tree.at(place), File):
            linked = tree.file(name)
            tree.put(place, replace(linked) if linked else File.holding(content))


def _add_folder(tree: Tree, name: str) -> None:
    place, target = tree.locate(name, follow=False), tree.locate(name)
    present = tree.at(target)
    if isinstance(present, File):
        raise BadImage("is a file")
    if present is None or isinstance(present, Special):
        tree.put(target, Folder(0o1777 if name.endswith("tmp") else 0o755))
    if place != target:
        # Before the root is switched, an absolute link would send a runtime to the host's folder.
        relative = posixpath.relpath("/" + "/".join(target), "/" + "/".join(place[:-1]))
        tree.put(place, Symlink(relative))
