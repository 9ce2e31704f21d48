"""Showing what the search is trying."""

from rich.text import Text

from chpce_lab.analysis.table.wording import label
from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.campaign.progress import StatusLine
from chpce_lab.store.records import Trial


class WhyProgress(StatusLine):
    """One changing line in a terminal or notebook, and otherwise a line for each step.

    Attributes
    ----------
    allocation_is_over : bool
        Whether the batch job has no time for another round.
    """

    def __init__(self, shown: bool) -> None:
        super().__init__(shown)
        self._step, self._trials = "", 0
        self.allocation_is_over = False

    def step(self, text: str) -> None:
        """Show what the next trials are for."""
        if text != self._step and not self._live:
            self._console.print(Text(label(text)), soft_wrap=True)
        self._step = text
        self._update()

    def trial(self, comparison: Comparison, env: str, trial: Trial) -> None:
        self._trials += 1
        self._update()

    def allocation_ended(self) -> None:
        self.allocation_is_over = True

    def _update(self) -> None:
        self._line.update(self._task, description=f"trial {self._trials + 1}: {label(self._step)}")
