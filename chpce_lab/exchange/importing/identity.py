"""When two imported runs are one, and what tells the others apart."""

from dataclasses import dataclass
from typing import Any, Literal

from chpce_lab.store.journal import Record
from chpce_lab.store.records import Cell

Action = Literal["added", "replaced", "known", "copy"]


@dataclass
class Entry:
    """An imported trial."""

    cell: Cell
    record: Record

    @property
    def labels(self) -> dict[str, Any]:
        """The labels that it was given, with each parameter among them."""
        labels = dict(self.record["origin"]["labels"])
        parameters = labels.pop("parameters", {})
        return {**labels, **parameters}

    def says_the_same_as(self, other: "Entry") -> bool:
        ending = all(
            self.record[key] == other.record[key] for key in ("status", "reason", "values")
        )
        return ending and self.cell.id == other.cell.id


def against_same_place(old: Entry, new: Entry, overwrite: bool) -> Action | None:
    """Judge a run by one that stood at the same place of the same path. None: it is another."""
    before, now = old.labels, new.labels
    if new.says_the_same_as(old):
        return "known"
    if overwrite:
        return "replaced"
    if old.record["origin"]["content"] != new.record["origin"]["content"]:
        # The file has changed. Either its run was still being written, or this is a later one.
        start, whole = old.record["values"], new.record["values"]
        if not start or whole[: len(start)] != start:
            return None
    if before.items() <= now.items():
        return "replaced"
    return "known" if now.items() <= before.items() else None
