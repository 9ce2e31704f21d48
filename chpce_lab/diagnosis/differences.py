"""How two observed environments differ, with the likeliest cause of a slowdown first."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from chpce_lab.diagnosis.causes import CAUSES, Difference
from chpce_lab.diagnosis.sides import Side
from chpce_runners.changes import check_change

log = logging.getLogger(__name__)


def differences(fast: Side, slow: Side) -> list[Difference]:
    """Ask every kind of cause how two environments differ. Nothing is run.

    Parameters
    ----------
    fast, slow
        Each environment, with what its workload was seen to have.

    Returns
    -------
    list of Difference
        By falling score. It is empty for identical environments.
    """
    found = _of_kinds(CAUSES, fast, slow)
    covered = {key for difference in found for key in difference.covers}
    kept = (difference for difference in found if difference.key not in covered)
    return sorted(kept, key=lambda difference: (-difference.score, difference.key))


def unchanged(changed: Iterable[Difference], fast: Side, slow: Side) -> list[Difference]:
    """Find the differences whose change had no effect, as when the program sets a value itself.

    Parameters
    ----------
    changed
        The differences that were all undone, or all imposed.
    fast, slow
        The original side, and the changed side as it was observed with those changes.

    Returns
    -------
    list of Difference
        Those that are still there as they were. An experiment with them clears nothing.
    """
    changed = list(changed)
    now = _of_kinds({difference.kind for difference in changed}, fast, slow)
    remaining = {(difference.key, difference.fast, difference.slow) for difference in now}
    return [each for each in changed if (each.key, each.fast, each.slow) in remaining]


def _of_kinds(kinds: Iterable[str], fast: Side, slow: Side) -> list[Difference]:
    found = []
    for kind in kinds:
        try:
            own = list(CAUSES[kind]().differences(fast, slow))
        except Exception as error:  # A plug-in's fault must not cost the other kinds' answers.
            log.warning("The kind of cause `%s` is left out, as it failed: %r", kind, error)
        else:
            found += [_usable(replace(each, kind=kind, score=round(each.score, 3))) for each in own]
    return found


def _usable(difference: Difference) -> Difference:
    """Drop the changes that a study cannot hold, as when a path has an odd character."""
    for direction in ("undo", "impose"):
        change = getattr(difference, direction)
        try:
            for entry in change.actions if change else ():
                check_change(entry)
        except ValueError as error:
            remedy = replace(difference.remedy, study="") if direction == "undo" else None
            without: dict[str, Any] = {direction: None, "remedy": remedy or difference.remedy}
            difference = replace(difference, **without)
            if not difference.testable:
                difference = replace(difference, untestable=f"its change is not valid: {error}")
    return difference
