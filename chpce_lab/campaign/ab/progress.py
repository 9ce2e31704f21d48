"""Following an `ab` call: showing how far it is, and stopping it at the first failure."""

import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from rich.text import Text

from chpce_lab.campaign.ab.rewording import in_ab_terms
from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.campaign.planning.run_plan import RunPlan
from chpce_lab.campaign.progress import StatusLine
from chpce_lab.errors import CommandFailed, LabError
from chpce_lab.store import open_store
from chpce_lab.store.records import Trial
from chpce_lab.study import Study

_MOST_LINES, _LONGEST_LINE = 20, 500
# Notes that the final table repeats, so they are not shown during the run.
_SAID_LATER = ("The time budget is spent", "With `repeats` at")
_NOT_FOUND = re.compile(r"(?m)^\S*sh: (?:(?:line )?\d+: )?.+: (?:command )?not found$")
_CONTROL_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class AbProgress(StatusLine):
    """One line that counts rounds, since the number of trials to come is not known."""

    def __init__(
        self,
        study: Study,
        store: Path,
        descriptions: Mapping[str, str],
        shown: bool,
        before_trials: Callable[[], None],
    ) -> None:
        self._study, self._store, self._descriptions = study, store, descriptions
        self._before_trials = before_trials
        super().__init__(shown)
        self._rounds: set[str] = set()
        self._design = study.config.interleave
        self._warmups_left = study.config.warmup
        self._checked: set[str] = set()
        self.round_seconds = 0.0
        """How long the commands of the latest whole round took."""
        self._seconds = 0.0

    def note(self, message: str) -> None:
        # Raise here: by `begin`, the store has already recorded the study.
        if message.startswith("Skipped "):
            where = rf" in {re.escape(self._study.name)} at threads: \d+"
            reason = re.sub(where, "", message.removeprefix("Skipped "), count=1)
            raise LabError(f"Cannot run {in_ab_terms(reason)}")
        if not message.startswith((*_SAID_LATER, f"{self._study.name} runs ")):
            message = message.replace("`mpi: true`", "--mpi")
            self._console.print(Text(message, style="yellow"), soft_wrap=True)

    def begin(self, agenda: RunPlan) -> None:
        self._before_trials()
        self._line.reset(self._task, description=self._state())

    def trial(self, comparison: Comparison, env: str, trial: Trial) -> None:
        if trial.status == "ok" and env not in self._checked:
            self._checked.add(env)
            # A shell's status is that of its last command, so a pipe can hide a missing program.
            errors = open_store(self._store).output(trial.id).get("stderr", "")
            if missing := _NOT_FOUND.search(errors):
                trial = replace(trial, status="failed", reason=missing[0])
        if trial.status != "ok":
            raise CommandFailed(self._failure(env, trial))
        if trial.design != self._design and trial.kind == "timed":
            self._design, self._rounds = trial.design, set()  # A fallback counts from the start.
        self._seconds += trial.seconds
        if trial.position == trial.round_size - 1:
            self.round_seconds, self._seconds = self._seconds, 0.0
            if trial.kind == "timed":
                self._rounds.add(trial.round)
            else:
                self._warmups_left -= 1
            self._line.update(self._task, description=self._state())

    def _state(self) -> str:
        config, number = self._study.config, len(self._rounds) + 1
        if self._warmups_left > 0:
            return "warming up"
        if config.repeats.min == config.repeats.max:
            total = config.repeats.max * len(config.threads)
            return f"round {min(number, total)} of {total}"
        return f"round {number}; goes on until decided, or for {config.budget:g} s"

    def _failure(self, env: str, trial: Trial) -> str:
        when = "the warm-up" if trial.kind == "warm-up" else f"round {len(self._rounds) + 1}"
        outputs = open_store(self._store).output(trial.id)
        stream = "stderr" if outputs.get("stderr", "").strip() else "stdout"
        lines = [
            f"{env} failed in {when}, so there is no verdict.",
            f"Command: {self._descriptions[env]}",
            f"Reason: {in_ab_terms(trial.reason)}",
        ]
        if printed := outputs.get(stream, "").strip("\n").splitlines():
            title = "Standard error" if stream == "stderr" else "Standard output"
            part = f", last {_MOST_LINES} lines" if len(printed) > _MOST_LINES else ""
            tail = "\n".join(line[:_LONGEST_LINE] for line in printed[-_MOST_LINES:])
            lines += [f"{title}{part}:", textwrap.indent(tail, "  ")]
        return _CONTROL_CODES.sub("", "\n".join(lines))
