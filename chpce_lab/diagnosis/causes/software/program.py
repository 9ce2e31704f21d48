"""Another build of the program."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from chpce_lab.diagnosis.causes.base import LIKELY, Cause, Difference
from chpce_lab.diagnosis.causes.software.borrowing import dependencies, is_worth_mounting, replacing
from chpce_lab.diagnosis.causes.software.roles import told_apart
from chpce_lab.diagnosis.changes import Change, actions
from chpce_lab.diagnosis.remedies import remedy
from chpce_lab.diagnosis.sides import Side


class Program(Cause):
    """The executable that does the work. It is swapped by mounting the other side's over it."""

    def differences(self, fast: Side, slow: Side) -> Iterator[Difference]:
        wanted, found = fast.main.executable, slow.main.executable
        if not wanted.digest or found.digest in ("", wanted.digest) or slow.main.emulator:
            return
        # On a slower side, another process of a script may be the busiest.
        if any(found.digest == each.executable.digest for each in fast.processes):
            return
        # A program of another name may do harm with this one's arguments.
        is_build = fast.main.name == slow.main.name and wanted.machine == found.machine
        undo = _swap(fast, slow) if is_build else None
        advice = f"Run {wanted.path} of {fast.name}, or build it in the same way."
        values = told_apart(wanted, found)
        yield Difference(
            what=f"binary {PurePosixPath(found.path).name}",
            fast=values[0],
            slow=values[1],
            score=LIKELY - 0.1,
            undo=undo,
            impose=_swap(slow, fast) if is_build else None,
            untestable="" if is_build else "they are different programs",
            remedy=remedy(slow, advice, undo, "bind", f"{wanted.path}:{found.path}:ro"),
        )


def _swap(source: Side, target: Side) -> Change | None:
    if not is_worth_mounting(target, source):
        return None
    new, old = source.main.executable, target.main.executable
    return actions(replacing(old, new, source), *dependencies(new, source, target))
