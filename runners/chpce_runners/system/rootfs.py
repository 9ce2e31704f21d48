"""Paths inside another root file system, such as an unpacked image."""

from pathlib import Path

IMAGE_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
"""The PATH of an image that names none, as in Docker."""


def resolve_in(root: Path, path: Path) -> Path:
    """Return the host's path for a path in an image, whose links point into the image."""
    done: list[str] = []
    left, links = list(path.parts), 0
    while left:
        part = left.pop(0)
        if part.startswith("/") or part == "..":
            done = done[:-1] if part == ".." else []
        elif (here := root.joinpath(*done, part)).is_symlink() and (links := links + 1) < 40:
            left[:0] = here.readlink().parts
        else:
            done.append(part)
    return root.joinpath(*done)
