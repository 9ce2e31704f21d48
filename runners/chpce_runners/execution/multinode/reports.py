"""What an instance tells the driver."""

from collections.abc import Mapping
from dataclasses import dataclass

from chpce_runners.launchers.fabric import Link
from chpce_runners.system.conditions import Conditions
from chpce_runners.system.processes import Finished


@dataclass(frozen=True)
class RankHost:
    """An instance, as the launcher sees it."""

    link: Link
    node: str
    script: str = ""
    """Only for a launcher without daemons, which takes all variables from its own node."""


@dataclass(frozen=True)
class StepResult:
    """The result of one instance's command."""

    finished: Finished
    conditions: Conditions
    explanation: str
    argv: tuple[str, ...]
    variables: Mapping[str, str]
