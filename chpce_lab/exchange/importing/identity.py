"""Deciding whether two imported runs are the same one."""

from dataclasses import dataclass
from typing import Any, Literal

from chpce_lab.store.journal import Record
from chpce_lab.store.records import Cell

Action = Literal["added", "replaced", "known", "copy"]


@dataclass
class ImportedTrial:
    """An imported trial's record, with its cell."""

    cell: Cell
    record: Record

    @property
    def labels(self) -> dict[str, Any]:
        """The labels that the user gave it, including parameters, as one mapping."""
        labels = dict(self.record["origin"]["labels"])
        parameters = labels.pop("parameters", {})
        return {**labels, **parameters}

    def same_result(self, other: "ImportedTrial") -> bool:
        """Return whether both trials have the same cell, status and values."""
        ending = all(
            self.record[key] == other.record[key] for key in ("status", "reason", "values")
        )
        return ending and self.cell.id == other.cell.id


def compare_at_same_position(
    old: ImportedTrial, new: ImportedTrial, overwrite: bool
) -> Action | None:
    """Decide what to do with a run, given a stored one from the same position of the same file.

    Returns None if they are different runs.
    """
    before, now = old.labels, new.labels
    if new.same_result(old):
        return "known"
    if overwrite:
        return "replaced"
    if old.record["origin"]["content"] != new.record["origin"]["content"]:
        # The file has changed. It is the same run only if its values extend the stored ones.
        start, whole = old.record["values"], new.record["values"]
        if not start or whole[: len(start)] != start:
            return None
    if before.items() <= now.items():
        return "replaced"
    return "known" if now.items() <= before.items() else None
