"""What a run will measure on its nodes, and what it skips."""

import math
from dataclasses import dataclass, field

from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.store.records import PlannedCell, compared_cells
from chpce_lab.store.studies import Studies


@dataclass
class RunPlan:
    """The comparisons of one run, and the messages about what was left out."""

    comparisons: list[Comparison] = field(default_factory=list)
    wants: list[PlannedCell] = field(default_factory=list)
    """Every planned cell, including the skipped ones. The store keeps them under this name."""
    skipped: list[str] = field(default_factory=list)
    """What the nodes lack, with the remedy."""
    notes: list[str] = field(default_factory=list)
    """Further warnings for the user."""
    programs: list[str] = field(default_factory=list)
    """Which program each environment runs, if an image or `by_env` supplies one."""

    def compared_cells(self) -> int:
        """Return how many cells share the study's error rate."""
        return compared_cells(self.wants)

    def headline_rows(self) -> int:
        """Return into how many parts the error rate is divided for the least favoured headline row.

        It is 0 if nothing is compared in shared rounds.
        """
        per_cell = (
            sum(
                math.prod(map(len, metric["headline_at"].values()))
                for metric in comparison.baseline_cell.metrics.values()
                if metric["headline"]
            )
            for comparison in self.comparisons
            if len(comparison.cells) > 1
        )
        return self.compared_cells() * max(per_cell, default=0)

    def resume(self, studies: Studies | None) -> None:
        """Take up the stored rounds, given the store's journal of studies."""
        compared = self.compared_cells()
        for comparison in self.comparisons:
            plan = comparison.plan
            was_cut = [
                name
                for name, cell in comparison.cells.items()
                if studies and studies.was_cut(cell.id, plan.paired_rounds(name))
            ]
            plan.resume(was_cut, compared)

    def most_trials(self) -> int:
        """Return how many trials are still to run if nothing stops early."""
        return sum(comparison.plan.most_trials() for comparison in self.comparisons)
