"""Showing what the search is trying."""

from typing import Self

from rich.console import Console
from rich.progress import Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from chpce_lab.analysis.table.wording import label
from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.campaign.progress import Watcher
from chpce_lab.store.records import Trial


class WhyProgress(Watcher):
    """One changing line in a terminal or notebook, and otherwise a line for each step.

    Attributes
    ----------
    allocation_is_over : bool
        Whether the Slurm allocation has no time for another round.
    """

    def __init__(self, shown: bool) -> None:
        self._console = Console(stderr=True, quiet=not shown)
        self._live = shown and (self._console.is_terminal or self._console.is_jupyter)
        self._line = Progress(
            TimeElapsedColumn(),
            TextColumn("{task.completed} trials"),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            disable=not self._live,
            # Drawing takes processor time from the trial.
            refresh_per_second=1,
        )
        self._task, self._step = self._line.add_task("", total=None), ""
        self.allocation_is_over = False

    def __enter__(self) -> Self:
        if self._live:
            self._line.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._line.stop()

    def step(self, text: str) -> None:
        """Show what the next trials are for."""
        self._line.update(self._task, description=label(text))
        if text != self._step and not self._live:
            self._console.print(Text(label(text)), soft_wrap=True)
        self._step = text

    def trial(self, comparison: Comparison, env: str, trial: Trial) -> None:
        self._line.advance(self._task)

    def allocation_ended(self) -> None:
        self.allocation_is_over = True
