"""What a run will measure on its nodes, and what it skips."""

import math
from dataclasses import dataclass, field

from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.store.records import PlannedCell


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

    def headline_rows(self) -> int:
        """Return how many headline rows the verdict table will have."""
        return sum(
            (len(comparison.cells) - 1) * math.prod(map(len, metric["headline_at"].values()))
            for comparison in self.comparisons
            for metric in comparison.baseline_cell.metrics.values()
            if metric["headline"]
        )

    def most_trials(self) -> int:
        """Return how many trials are still to run if nothing stops early."""
        return sum(comparison.plan.most_trials() for comparison in self.comparisons)
