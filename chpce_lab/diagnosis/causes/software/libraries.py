"""Libraries that the two sides have in different builds, or that only one has."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from chpce_lab.diagnosis.causes.base import LIKELY, POSSIBLE, UNLIKELY, Cause, Difference
from chpce_lab.diagnosis.causes.software.borrowing import OF_THE_LOADER, borrow
from chpce_lab.diagnosis.causes.software.preloads import only_preloaded
from chpce_lab.diagnosis.causes.software.roles import (
    ALLOCATOR,
    BLAS,
    described,
    name_of,
    role_of,
    told_apart,
)
from chpce_lab.diagnosis.causes.software.variables import variable_difference
from chpce_lab.diagnosis.observation import File
from chpce_lab.diagnosis.remedies import Remedy, remedy
from chpce_lab.diagnosis.sides import Side


class Libraries(Cause):
    """Each library is a difference of its own. It is swapped by preloading the other side's."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        if not (fast.main.libraries and slow.main.libraries):
            return
        if fast.main.executable.machine != slow.main.executable.machine:
            return
        ours, theirs = _own(fast, slow), _own(slow, fast)
        pairs = [(ours.pop(name), theirs.pop(name)) for name in sorted(ours.keys() & theirs.keys())]
        # Rival builds need not share a name, as libopenblas.so.0 and libmkl_rt.so.2 do not.
        paired = {"", *(role_of(name_of(file)) for file, _ in pairs)}
        for name in list(ours):
            rival = next((each for each in theirs if role_of(each) == role_of(name)), None)
            if rival and role_of(name) not in paired:
                pairs.append((ours.pop(name), theirs.pop(rival)))
                paired.add(role_of(name))
        for wanted, found in pairs:
            yield _swapped(wanted, found, fast, slow)
        for owner, files in ((fast, ours), (slow, theirs)):
            # What another file asks for is part of that file's difference.
            needed = {
                name
                for file in (owner.main.executable, *owner.main.libraries)
                for name in file.needs
            }
            for name, file in files.items():
                if role_of(name) == ALLOCATOR or (name.startswith("lib") and name not in needed):
                    yield _one_sided(file, owner is slow, fast, slow)


def _own(side: Side, other: Side) -> dict[str, File]:
    """Return by name the libraries whose content the other side lacks, and no other kind has."""
    known = {file.digest for file in other.main.libraries}
    preloaded = (*only_preloaded(side, other).values(), *only_preloaded(other, side).values())
    skipped = {name_of(file) for file in preloaded if file}
    files = {name_of(file): file for file in side.main.libraries if file.digest not in known}
    return {
        name: file
        for name, file in files.items()
        if file.digest and name not in skipped and not OF_THE_LOADER.match(name)
    }


def _swapped(wanted: File, found: File, fast: Side, slow: Side) -> Difference:
    name = name_of(found)
    role = role_of(name)
    values = told_apart(wanted, found)
    difference = Difference(
        what=f"{role} {name}" if role else f"library {name}",
        fast=values[0],
        slow=values[1],
        score=LIKELY + 0.1 if role == BLAS else LIKELY - 0.15 if role else POSSIBLE - 0.05,
        untestable="it is a module, which its program loads by its path",
        remedy=Remedy(f"Install {described(wanted)} of {fast.name} in its place."),
    )
    if not (wanted.soname or name.startswith("lib")):
        return difference
    undo = borrow(wanted, fast, slow)
    mount = f"{wanted.host_path or wanted.path}:{found.path}:ro"
    cure = remedy(slow, difference.remedy.advice, undo, "bind", mount)
    difference = replace(difference, undo=undo, impose=borrow(found, slow, fast), untestable="")
    if not _is_chosen_by_search_path(wanted, found, fast, slow):
        return replace(difference, remedy=cure)
    variable = variable_difference("LD_LIBRARY_PATH", fast, slow)
    return replace(
        difference,
        evidence="LD_LIBRARY_PATH chooses it",
        remedy=variable.remedy,
        covers=("variable:LD_LIBRARY_PATH",),
    )


def _is_chosen_by_search_path(wanted: File, found: File, fast: Side, slow: Side) -> bool:
    ours, theirs = (
        {PurePosixPath(each) for each in side.main.variables.get("LD_LIBRARY_PATH", "").split(":")}
        for side in (fast, slow)
    )
    folders = {PurePosixPath(file.path).parent for file in (wanted, found)}
    return bool(folders & (ours ^ theirs))


def _one_sided(file: File, is_on_slow: bool, fast: Side, slow: Side) -> Difference:
    name = name_of(file)
    role = role_of(name)
    undo = None if is_on_slow else borrow(file, fast, slow)
    advice = f"Do not load {name}: see its /etc/ld.so.preload." if is_on_slow else f"Load {name}."
    return Difference(
        what=f"{role or 'library'} {name}",
        fast="not loaded" if is_on_slow else file.path,
        slow=file.path if is_on_slow else "not loaded",
        score=LIKELY if role == ALLOCATOR else UNLIKELY + 0.1,
        undo=undo,
        impose=borrow(file, slow, fast) if is_on_slow else None,
        remedy=remedy(slow, advice, undo),
    )
