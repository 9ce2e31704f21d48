"""Detecting and naming an image's architecture, spelled as `uname -m` prints it."""

import platform
import re

from chpce_runners.errors import Unavailable
from chpce_runners.images.tree import File, Tree

_IN_REGISTRIES = {"x86_64": "amd64", "aarch64": "arm64", "i686": "386"}
_ALIASES = {alias: arch for arch, alias in _IN_REGISTRIES.items()} | {"ppc64el": "ppc64le"}
# By ELF machine number and byte order.
_ELF_MACHINES = {
    (3, "little"): "i686",
    (21, "big"): "ppc64",
    (21, "little"): "ppc64le",
    (22, "big"): "s390x",
    (40, "little"): "arm",
    (62, "little"): "x86_64",
    (183, "little"): "aarch64",
    (243, "little"): "riscv64",
}
_TYPICAL_PROGRAMS = ("bin/sh", "usr/bin/env", "bin/busybox")


def machine_name(arch: str | None = None) -> str:
    """Return the `uname -m` spelling of an architecture, by default this node's.

    >>> machine_name("amd64"), machine_name("ppc64el")
    ('x86_64', 'ppc64le')
    """
    name = arch or platform.machine()
    if not re.fullmatch(r"\w{1,32}", name, re.ASCII):
        raise Unavailable(f"{name!r} is no architecture", "Use x86_64, ppc64le, aarch64 or such.")
    return _ALIASES.get(name, name)


def registry_name(arch: str) -> str:
    """Return what registries call an architecture."""
    return _IN_REGISTRIES.get(arch, arch)


def detect_machine(tree: Tree) -> str | None:
    """Return the architecture of a root's shell, or else of its first compiled program."""
    for name in _TYPICAL_PROGRAMS:
        if (file := tree.file(name)) and (arch := _elf_machine(file)):
            return arch
    for _, node in tree.walk():
        if isinstance(node, File) and node.mode & 0o111 and (arch := _elf_machine(node)):
            return arch
    return None


def _elf_machine(file: File) -> str | None:
    header = file.head(20)
    if len(header) < 20 or not header.startswith(b"\x7fELF"):
        return None
    big = header[5] == 2
    number = int.from_bytes(header[18:], "big" if big else "little")
    return _ELF_MACHINES.get((number, "big" if big else "little"), f"elf{number}")
