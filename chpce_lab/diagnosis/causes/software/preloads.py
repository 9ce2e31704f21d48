"""The libraries in LD_PRELOAD."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import PurePosixPath

from chpce_lab.diagnosis.causes.base import LIKELY, Cause, Difference
from chpce_lab.diagnosis.causes.software.borrowing import borrow
from chpce_lab.diagnosis.causes.software.roles import name_of, role_of
from chpce_lab.diagnosis.changes import actions
from chpce_lab.diagnosis.observation import File, is_hidden
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side


class Preloads(Cause):
    """Each library that only one side preloads is a difference of its own."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        for owner, other in ((slow, fast), (fast, slow)):
            for entry, file in only_preloaded(owner, other).items():
                name = name_of(file) if file else PurePosixPath(entry).name
                role = role_of(name)
                remove = actions(f"no-preload {entry}")
                add = borrow(file, owner, other) if file else actions(f"preload {entry}")
                if owner is slow:
                    cure = remedy(slow, f"Take {entry} out of LD_PRELOAD.", remove)
                    if list(_entries(slow)) == [entry]:
                        cure = remedy(slow, cure.advice, remove, "unset", "LD_PRELOAD")
                else:
                    cure = remedy(slow, f"Preload {name}.", add, "set", f"LD_PRELOAD={entry}")
                yield Difference(
                    what=f"preloaded {role or 'library'} {name}",
                    fast="not preloaded" if owner is slow else f"LD_PRELOAD={entry}",
                    slow=f"LD_PRELOAD={entry}" if owner is slow else "not preloaded",
                    score=LIKELY + 0.05 if role else LIKELY - 0.05,
                    undo=remove if owner is slow else add,
                    impose=add if owner is slow else remove,
                    remedy=cure,
                    covers=("variable:LD_PRELOAD",),
                )


def only_preloaded(owner: Side, other: Side) -> dict[str, File | None]:
    """Return the entries of LD_PRELOAD that the other side lacks, with the files that they name."""
    if not (owner.main.name and other.main.name):
        return {}
    theirs = _entries(other)
    contents = {file.digest for file in theirs.values() if file}
    return {
        entry: file
        for entry, file in _entries(owner).items()
        if (file.digest not in contents if file else entry not in theirs)
    }


def _entries(side: Side) -> dict[str, File | None]:
    value = side.main.variables.get("LD_PRELOAD", "")
    entries = [] if is_hidden(value) else filter(None, re.split("[: ]", value))
    return {entry: _file_of(entry, side) for entry in entries}


def _file_of(entry: str, side: Side) -> File | None:
    """Find an entry among the mapped files, whose paths have their links resolved."""
    name, files = PurePosixPath(entry).name, side.main.libraries
    exact = (file for file in files if file.path == entry)
    named = (file for file in files if name in (file.soname, PurePosixPath(file.path).name))
    versioned = (file for file in files if name_of(file).startswith(f"{name}."))
    return next(chain(exact, named, versioned), None)
