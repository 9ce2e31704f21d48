"""The answers of `chpce why`, which are kept in the journal of its experiments' store."""

from pathlib import Path

from chpce_lab.store.folder import StoreFolder
from chpce_lab.store.journal import Record, read_journal
from chpce_lab.store.writer import Writer

EXPERIMENTS = "why"
"""The folder of the experiments' store, inside the user's."""


def read_answers(root: Path) -> dict[str, Record]:
    """Return the latest answer about each cell of the user's store in `root`."""
    records = read_journal(StoreFolder(root / EXPERIMENTS).studies).records
    return {record["cell"]: record["answer"] for record in records if record["type"] == "answer"}


def add_answers(writer: Writer, answers: dict[str, Record]) -> None:
    """Record, in the experiments' store, the answers that differ from those that it has."""
    known = read_answers(writer.folder.root.parent)
    new = {cell: answer for cell, answer in answers.items() if answer != known.get(cell)}
    writer.add_study_records([{"type": "answer", "cell": c, "answer": a} for c, a in new.items()])
