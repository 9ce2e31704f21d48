"""One of the two environments whose differences are sought."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from chpce_lab.diagnosis.changes import Change, split_options
from chpce_lab.diagnosis.observation import Observation, Process, System
from chpce_runners.environments import RUNTIMES, EnvSpec, Option


@dataclass(frozen=True)
class Side:
    """An environment, and what its workload was seen to have.

    Parameters
    ----------
    name
        Its name in the study.
    observation
        An observed trial.
    runtime, settings
        As a stored cell has them. They say how to change it, never what it has.
    """

    name: str
    observation: Observation
    runtime: str = "baremetal"
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, observation: Observation, spec: EnvSpec) -> "Side":
        """Return the side of a study's environment."""
        # Not at the top: it loads Dask, which `compare` has no other use for.
        from chpce_lab.campaign.planning.cells import chosen_settings

        return cls(name, observation, spec.runtime, chosen_settings(spec))

    @property
    def main(self) -> Process:
        """The process that does the first rank's work."""
        return self.observation.main

    @property
    def system(self) -> System:
        """The kernel and processor that the first rank sees."""
        return self.observation.ranks[0].system

    @property
    def workers(self) -> list[Process]:
        """The process that does each rank's work."""
        return [rank.main for rank in self.observation.ranks]

    @property
    def processes(self) -> list[Process]:
        """All processes of all ranks."""
        return [process for rank in self.observation.ranks for process in rank.processes]

    @property
    def seconds(self) -> float:
        """How long the program ran; 0 if that was not observed."""
        return self.observation.program_seconds or self.observation.seconds or 0.0

    @property
    def args(self) -> list[str]:
        """The study's further options for the runtime, each as one word."""
        return [option for option, _ in split_options(self.settings.get("args", ()))]

    def used(self, name: str) -> float:
        """Return the sum of a field of `Usage`, such as `system_seconds`, over all processes."""
        return float(sum(getattr(process.usage, name) or 0 for process in self.processes))

    def moved(self, name: str) -> int:
        """Return the sum of a field of /proc/PID/io, such as `read_bytes`, over all processes."""
        return sum(process.usage.io.get(name, 0) for process in self.processes)

    def option(self, purpose: str) -> Option:
        """Return the runtime's option for a purpose, such as `cpu-quota`. It may be empty."""
        declared = RUNTIMES[self.runtime].declared_options if self.runtime in RUNTIMES else {}
        return declared.get(purpose, Option())

    def without(self, purpose: str, start: str = "") -> Change | None:
        """Return the change that removes the study's own option for a purpose, if it has one.

        `start` is how the option's value begins, such as `nofile=` for an rlimit.
        """
        option = self.option(purpose)
        dropped = tuple(word for word in self.args if option.matches(word, start))
        is_set = option.setting in self.settings
        reset = {option.setting: self._default(option.setting)} if is_set else {}
        return Change(settings=reset, drop_args=dropped) if dropped or reset else None

    def changed(self, purpose: str, value: object, start: str = "") -> Change | None:
        """Return the change that gives the runtime's option for a purpose a value.

        The value None removes the option. The result is None if the study cannot do it, or if it
        would change nothing.
        """
        option, removal = self.option(purpose), self.without(purpose, start)
        dropped = removal.drop_args if removal else ()
        if value is None or not (option.setting or (option.flag and not option.by_hand)):
            return removal
        if not option.setting:
            word = option.word(value)
            return None if word in self.args else Change(add_args=(word,), drop_args=dropped)
        present = self.settings.get(option.setting, self._default(option.setting))
        if present == value and not dropped:
            return None
        return Change(settings={option.setting: value}, drop_args=dropped)

    def _default(self, setting: str) -> object:
        return getattr(RUNTIMES[self.runtime].settings_type, setting)
