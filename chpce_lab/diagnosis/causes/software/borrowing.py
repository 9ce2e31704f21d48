"""The changes that give one side a library or program of the other."""

import re
from dataclasses import replace

from chpce_lab.diagnosis.causes.software.roles import name_of
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.observation import File
from chpce_lab.diagnosis.sides import Side
from chpce_runners.changes import Borrowed

OF_THE_LOADER = re.compile(
    r"ld[-.\d]|lib(c|dl|pthread|rt|util|resolv|anl|nss_\w+|c_malloc_debug)[.-](so|musl|\d)"
)
"""These libraries work only with the loader that they were built with."""


def borrow(file: File, source: Side, target: Side) -> Change:
    """Return the change that loads a library of `source` in `target`, with those that it needs."""
    return actions(f"library {_borrowed(file, source)}", *dependencies(file, source, target))


def replacing(old: File, new: File, source: Side) -> str:
    """Return the entry for `changes:` that mounts a file of `source` in the place of another."""
    return f"file {replace(_borrowed(new, source), name=old.path)}"


def is_worth_mounting(side: Side, other: Side) -> bool:
    """Tell whether to try a mount on a side. A container's seccomp profile may well refuse it."""
    is_confined = side.main.seccomp == "filter" and "mnt" in side.main.own_namespaces
    return not is_confined or other.main.seccomp == "filter"


def dependencies(file: File, source: Side, target: Side) -> list[str]:
    """Return the entries for `changes:` that let `target` find the libraries that it lacks."""
    present = {name_of(file), *map(name_of, target.main.libraries)}
    loaded = {name_of(each): each for each in source.main.libraries}
    entries, names = [], list(file.needs)
    for name in names:
        if name in loaded and name not in present and not OF_THE_LOADER.match(name):
            present.add(name)
            entries.append(f"dependency {_borrowed(loaded[name], source)}")
            names += loaded[name].needs
    return entries


def _borrowed(file: File, source: Side) -> Borrowed:
    # A file of the node can be had without starting its environment, in which `cat` may be missing.
    is_on_node = file.host_path == file.path
    name, version = re.sub(r"[/=: ]", "_", name_of(file)), re.sub(r"\W", "", file.digest)
    return Borrowed(name, "" if is_on_node else source.name, file.path, version or "0")
