"""Programs of a foreign architecture, run under qemu-user."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Emulation:
    """A foreign machine that this node stands in for."""

    arch: str
    """As `uname -m` prints it there: `ppc64le` or `aarch64`."""
    root: str
    """The folder of its programs and libraries on the node, or the name of an image."""
