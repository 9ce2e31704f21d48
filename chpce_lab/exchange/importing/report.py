"""The outcome of an import."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from chpce_lab.exchange.importing.dedup import Decision
from chpce_lab.exchange.importing.proposals import Example
from chpce_lab.store.records import Cell

UNMATCHED = "its path does not match the pattern"


@dataclass
class ImportReport:
    """What an import added, and what it left out and why. Each message is a (path, text) pair."""

    files: int = 0
    cells: dict[str, Cell] = field(default_factory=dict)
    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each cell, how many runs were `added`, `replaced`, `invalid` or `known` before."""
    skipped: list[tuple[str, str]] = field(default_factory=list)
    invalid: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)
    keepable: int = 0
    """How many runs are invalid only because their job failed after their output was complete."""
    examples: list[Example] = field(default_factory=list)
    """The files that a dry run has read without a pattern, from which patterns can be proposed."""

    def total(self, outcome: str) -> int:
        """Return the number of runs with this outcome, over all cells."""
        return sum(counts[outcome] for counts in self.counts.values())

    def add(self, path: str, decisions: Sequence[Decision]) -> None:
        """Count the decisions about the runs of one source."""
        if all(one.action == "copy" for one in decisions):
            original = decisions[0].entry.record["source"]
            self.skipped.append((path, f"it is a copy of {original}, which is in the store"))
        else:
            self.files += 1
        warnings: dict[str, None] = {}
        for number, one in enumerate(decisions, start=1):
            cell, record = one.entry.cell, one.entry.record
            self.cells[cell.id] = cell
            if one.action in ("known", "copy"):
                self.counts[cell.id]["known"] += 1
            elif record["status"] == "ok":
                self.counts[cell.id][one.action] += 1
                warnings |= dict.fromkeys(filter(None, [*one.warnings, record["reason"]]))
            else:
                self.counts[cell.id]["invalid"] += 1
                place = f"{path}, run {number}" if len(decisions) > 1 else path
                self.invalid.append((place, record["reason"]))
        self.warnings += [(path, warning) for warning in warnings]
