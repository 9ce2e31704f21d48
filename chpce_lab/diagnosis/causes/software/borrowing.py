"""The change that gives one side a library of the other."""

import re

from chpce_lab.diagnosis.causes.software.roles import name_of
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.observation import File
from chpce_lab.diagnosis.sides import Side
from chpce_runners.changes import Borrowed

OF_THE_LOADER = re.compile(
    r"ld[-.\d]|lib(c|dl|pthread|rt|util|resolv|anl|nss_\w+|c_malloc_debug)[.-](so|musl|\d)"
)
"""These libraries work only with the loader that they were built with."""

_MOST_DEPENDENCIES = 24


def borrowed(file: File, source: Side) -> Borrowed:
    """Return where a side's file can be had: on the node if it is there, which is quicker."""
    name = re.sub(r"[/=: ]", "_", name_of(file))
    env, path = ("", file.path) if file.host_path == file.path else (source.name, file.path)
    return Borrowed(name, env, path, re.sub(r"\W", "", file.digest) or "0")


def borrow(file: File, source: Side, target: Side) -> Change:
    """Return the change that loads a library of `source` in `target`, with what it may need."""
    present = {name_of(each) for each in target.main.libraries}
    needed = [
        each
        for each in source.main.libraries
        if each.soname
        and each.soname not in {*present, name_of(file)}
        and not OF_THE_LOADER.match(each.soname)
    ]
    return actions(
        f"library {borrowed(file, source)}",
        *(f"dependency {borrowed(each, source)}" for each in needed[:_MOST_DEPENDENCIES]),
    )
