"""What to do about a cause, as lines of a study and as the runtime's own option."""

import shlex
from dataclasses import dataclass
from typing import Any

import yaml

from chpce_lab.diagnosis.changes import Change, changed_args
from chpce_lab.diagnosis.sides import Side


@dataclass(frozen=True)
class Remedy:
    """What to do about a cause.

    Parameters
    ----------
    advice
        One sentence.
    study
        Lines of YAML for the slow environment's entry in the study, if a study can do it.
    flag
        The same for the runtime's own command line, if it has an option for it.
    """

    advice: str = ""
    study: str = ""
    flag: str = ""

    def __str__(self) -> str:
        study = self.study and f"In the study: {', '.join(self.study.splitlines())}"
        flag = self.flag and f"By hand: {self.flag}"
        return " ".join(filter(None, [self.advice, "; ".join(filter(None, [study, flag]))]))


def remedy(
    slow: Side, advice: str, change: Change | None = None, purpose: str = "", value: object = ""
) -> Remedy:
    """Word a remedy for the slow side's runtime.

    Parameters
    ----------
    slow
        The environment that it is for.
    advice
        One sentence.
    change
        What the study's lines do, if a study can do it.
    purpose, value
        Which of the runtime's declared options does the same, and its value. None leaves it out.

    Returns
    -------
    Remedy
    """
    option = slow.option(purpose)
    if change and change.add_args:
        shown = shlex.join(change.add_args)
    elif change and change.drop_args:
        shown = f"leave out {shlex.join(change.drop_args)}"
    elif value is None:
        shown = option.flag and f"leave out {option.word('').rstrip('= ')}"
    else:
        shown = option.flag.replace("{}", shlex.quote(str(value)))
    return Remedy(advice, _study_lines(slow, change) if change else "", shown)


def _study_lines(side: Side, change: Change) -> str:
    values: dict[str, Any] = dict(change.settings)
    if change.add_args or change.drop_args:
        values["args"] = list(changed_args(side.settings.get("args", ()), change))
    if change.actions:
        values["changes"] = [*side.settings.get("changes", ()), *change.actions]
    # As part of a mapping, a value is written as `{key: value}`.
    flows = (
        yaml.safe_dump({key: value}, default_flow_style=True, width=2**30)
        for key, value in values.items()
    )
    return "\n".join(flow.strip()[1:-1] for flow in flows)
