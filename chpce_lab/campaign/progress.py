"""Telling the user how a run is going."""

from collections import Counter
from collections.abc import Callable
from typing import Self

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)
from rich.text import Text

from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.campaign.planning.run_plan import RunPlan
from chpce_lab.store.records import Trial


class Watcher:
    """Receives a run's events. Subclass it, and pass an instance as `progress` to `run`.

    This class ignores every event. Its methods may be called from several threads at once. The
    run enters it as a context manager.

    Examples
    --------
    >>> class Printer(Watcher):
    ...     def note(self, message):
    ...         print(message)
    >>> Printer().note("Waiting for slurm job 7.")
    Waiting for slurm job 7.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def note(self, message: str) -> None:
        """Handle a warning or a status message.

        Parameters
        ----------
        message : str
            Whole sentences, meant for the user.
        """

    def begin(self, agenda: RunPlan) -> None:
        """Handle the start of the trials, when all programs are ready.

        Parameters
        ----------
        agenda : RunPlan
            The comparisons that will run, and what is skipped.
        """

    def block(self, comparison: Comparison) -> None:
        """Handle the start of a block, which is a series of rounds on the same nodes.

        Parameters
        ----------
        comparison : Comparison
            What the block measures. Its `label` names it for the user.
        """

    def trial(self, comparison: Comparison, env: str, trial: Trial) -> None:
        """Handle a trial that has just been stored.

        Parameters
        ----------
        comparison : Comparison
            What the trial belongs to.
        env : str
            The treatment's name: an environment, or in a sweep a value such as `block=32`.
        trial : Trial
            The stored record, with its `status`, `reason` and `values`.
        """

    def block_ended(self, comparison: Comparison) -> None:
        """Handle the end of a block.

        Parameters
        ----------
        comparison : Comparison
            What the block measured. It may now need fewer trials than were planned.
        """

    def allocation_ended(self) -> None:
        """Handle a run that ends with work left, because its batch job is nearly over."""
        self.note("The allocation is nearly over. The same command goes on from here.")


def _display(console: Console, live: bool, *leading: ProgressColumn) -> Progress:
    return Progress(
        *leading,
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        disable=not live,
        # Drawing takes processor time from the trial.
        refresh_per_second=1,
    )


class StatusLine(Watcher):
    """A line with the elapsed time and a text, for runs whose length is not known."""

    def __init__(self, shown: bool) -> None:
        self._console = Console(stderr=True, quiet=not shown)
        self._live = shown and (self._console.is_terminal or self._console.is_jupyter)
        self._line = _display(self._console, self._live)
        self._task = self._line.add_task("preparing", total=None)

    def __enter__(self) -> Self:
        if self._live:
            self._line.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._line.stop()


class ProgressBar(Watcher):
    """Shows a bar in a terminal or notebook, and otherwise a line per comparison.

    Parameters
    ----------
    console : rich.console.Console, optional
        Where to show it. By default, standard error.
    before_trials : callable, optional
        Called once, just before the first trial.

    Attributes
    ----------
    failed_trials : int
        How many trials have failed, not counting warm-ups.
    """

    def __init__(
        self, console: Console | None = None, *, before_trials: Callable[[], None] = lambda: None
    ) -> None:
        self._before_trials = before_trials
        self._console = console or Console(stderr=True)
        self._live = self._console.is_terminal or self._console.is_jupyter
        self._bar = _display(self._console, self._live, BarColumn(), MofNCompleteColumn())
        self._task = self._bar.add_task("probing environments, building programs", total=None)
        self._done: Counter[Comparison] = Counter()
        self._expected: Counter[Comparison] = Counter()
        self._failures: set[tuple[Comparison, str]] = set()
        self._warnings: set[str] = set()
        self.failed_trials = 0

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def note(self, message: str) -> None:
        self._console.print(Text(message, style="yellow"), soft_wrap=not self._live)

    def begin(self, agenda: RunPlan) -> None:
        self._before_trials()
        self._expected = Counter({each: each.plan.most_trials() for each in agenda.comparisons})
        self._bar.update(self._task, total=self._expected.total())

    def block(self, comparison: Comparison) -> None:
        self._bar.update(self._task, description=comparison.label)

    def trial(self, comparison: Comparison, env: str, trial: Trial) -> None:
        is_planned = trial.kind not in ("probe", "check")
        self._done[comparison] += is_planned
        self._bar.advance(self._task, is_planned)
        self.failed_trials += trial.status != "ok" and trial.kind in ("timed", "instrumented")
        if trial.status == "ok" and trial.reason and trial.reason not in self._warnings:
            self._warnings.add(trial.reason)
            self.note(f"{comparison.label}, in {env}: {trial.reason}")
        if trial.status != "ok" and (comparison, env) not in self._failures:
            self._failures.add((comparison, env))
            self.note(f"A trial of {comparison.label} failed in {env}: {trial.reason}")

    def block_ended(self, comparison: Comparison) -> None:
        self._expected[comparison] = self._done[comparison] + comparison.plan.most_trials()
        self._bar.update(self._task, total=self._expected.total())
        if not self._live and not comparison.plan.active:
            count = f"[{self._done.total()}/{self._expected.total()}]"
            self._console.print(Text(f"{count} {comparison.label}"), soft_wrap=True)
