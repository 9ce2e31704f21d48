"""Adding the mount points that runtimes need, since none can be made in a read-only image."""

import posixpath
from dataclasses import replace

from chpce_runners.images.errors import BadImage
from chpce_runners.images.tree import Directory, File, SpecialFile, Symlink, Tree

# Parents come before their children.
_FOLDERS = ("dev", "etc", "home", "mnt", "proc", "run", "sys", "tmp", "var", "var/tmp")
_FILES = {
    "etc/passwd": b"root:x:0:0:root:/root:/bin/sh\n",
    "etc/group": b"root:x:0:\n",
    "etc/hosts": b"127.0.0.1 localhost\n",
    "etc/hostname": b"",
    "etc/resolv.conf": b"",
}


def add_mount_points(tree: Tree) -> None:
    """Add missing mount points, and make sure that none is a link that leaves the image."""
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
    if present is None or isinstance(present, SpecialFile):
        tree.put(target, Directory(0o1777 if name.endswith("tmp") else 0o755))
    if place != target:
        # Make the link relative. Runtimes mount before they switch the root, and an absolute link
        # would then point into the host's filesystem.
        relative = posixpath.relpath("/" + "/".join(target), "/" + "/".join(place[:-1]))
        tree.put(place, Symlink(relative))
