"""Another C library."""

from collections.abc import Iterator

from chpce_lab.diagnosis.causes.base import LIKELY, POSSIBLE, Cause, Difference
from chpce_lab.diagnosis.causes.software.borrowing import (
    OF_THE_LOADER,
    is_worth_mounting,
    replacing,
)
from chpce_lab.diagnosis.causes.software.roles import LIBC, name_of, role_of, told_apart
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.observation import File
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side


class Libc(Cause):
    """It is swapped together with its loader, by mounting the other side's files over them."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        wanted, found = _libc(fast), _libc(slow)
        if not (wanted and found) or wanted.digest == found.digest:
            return
        if wanted.machine != found.machine:
            return
        is_swappable = name_of(wanted) == name_of(found)
        is_musl = "musl" in found.path and not is_swappable
        advice = f"Use a base image with the C library of {fast.name}."
        if is_musl:
            advice += " If the program allocates much, preloading mimalloc may be enough."
        values = told_apart(wanted, found)
        yield Difference(
            what="C library (libc)",
            fast=values[0],
            slow=values[1],
            score=LIKELY if is_musl else POSSIBLE,
            undo=_swap(fast, slow) if is_swappable else None,
            impose=_swap(slow, fast) if is_swappable else None,
            untestable="" if is_swappable else "a program works only with the one it was built for",
            remedy=remedy(slow, advice),
        )


def _family(side: Side) -> dict[str, File]:
    files = {name_of(file): file for file in side.main.libraries if file.digest}
    return {name: file for name, file in files.items() if OF_THE_LOADER.match(name)}


def _libc(side: Side) -> File | None:
    return next((file for name, file in _family(side).items() if role_of(name) == LIBC), None)


def _swap(source: Side, target: Side) -> Change | None:
    if not is_worth_mounting(target, source):
        return None
    new, old = _family(source), _family(target)
    names = sorted(name for name in new.keys() & old.keys() if new[name].digest != old[name].digest)
    return actions(*(replacing(old[name], new[name], source) for name in names))
