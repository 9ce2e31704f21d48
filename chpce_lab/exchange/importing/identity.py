"""Deciding whether two imported runs are the same one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from chpce_lab.store.journal import Record
from chpce_lab.store.records import Cell, unpacked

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
        rules = self.record["origin"].get("rules") == other.record["origin"].get("rules")
        return ending and rules and self.cell.id == other.cell.id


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
        if not start or len(whole) < len(start) or not all(map(_same_value, start, whole)):
            return None
    if before.items() <= now.items():
        return "replaced"
    return "known" if now.items() <= before.items() else None


def _same_value(old: Sequence[Any], new: Sequence[Any]) -> bool:
    """Allow for a stored value without a step, and for one whose file now gives more digits."""
    (name, before, keys, coarse), (new_name, now, new_keys, fine) = unpacked(old), unpacked(new)
    slack = coarse if coarse and fine and fine < coarse / 2 else 0
    return (name, keys) == (new_name, new_keys) and abs(now - before) <= slack / 2
