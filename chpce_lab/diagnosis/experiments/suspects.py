"""The differences that a question's experiments choose from."""

import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from chpce_lab.diagnosis.causes import LIKELY, Change, Difference, Remedy, Side
from chpce_lab.diagnosis.differences import differences
from chpce_lab.diagnosis.experiments.questions import Question
from chpce_lab.diagnosis.search.arms import Direction, Suspect

OTHER_COMMAND = "command:command"
"""The key of the difference that `by_env` makes."""

_DIRECTIONS: tuple[Direction, ...] = ("undo", "impose")


def ranked_differences(
    question: Question, sides: tuple[Side, Side] | None, proved: Collection[str]
) -> dict[str, Difference]:
    """Return the differences by key. Those `proved` for another workload come first."""
    found = [*_other_command(question), *(differences(*sides) if sides else ())]
    if sides and sides[1].main.emulator and not sides[0].main.emulator:
        # An action runs in a program of its own, which would start the workload unemulated.
        found = [replace(d, undo=None) if d.undo and d.undo.actions else d for d in found]
    found.sort(key=lambda each: (each.key not in proved, -each.score))
    return {difference.key: difference for difference in found}


def suspects_of(found: Iterable[Difference]) -> list[Suspect]:
    """Return the differences as the search sees them."""
    return [
        Suspect(each.key, tuple(way for way in _DIRECTIONS if getattr(each, way)), each.broad)
        for each in found
    ]


def _other_command(question: Question) -> list[Difference]:
    fast, slow = (question.comparison.cells[env] for env in (question.baseline, question.env))
    names = [name for name, value in fast.parameters.items() if value != slow.parameters[name]]
    if not names:
        return []
    return [
        Difference(
            kind="command",
            what="command",
            fast=_shown(fast.parameters, names),
            slow=_shown(slow.parameters, names),
            score=LIKELY,
            # These are made in the workload, and leave the environment as it is.
            undo=Change(),
            impose=Change(),
            remedy=Remedy(
                f"Use the command of {question.baseline}, or compare profiles with `chpce explain`."
            ),
            broad=True,
        )
    ]


def _shown(parameters: Mapping[str, Any], names: Iterable[str]) -> str:
    values = [parameters[name] for name in names]
    return ", ".join(shlex.join(v) if isinstance(v, list) else v or "the default" for v in values)
