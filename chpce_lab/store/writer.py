"""Adding to a store."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Self

from chpce_lab.store.folder import create_folder
from chpce_lab.store.journal import AppendOnlyFile, Record, encode_records
from chpce_lab.store.raw import append_outputs
from chpce_lab.store.records import Cell, Context, StudyRun, Trial


class Writer:
    """Appends to files of its own, so that writers never meet. Each call is durable on return."""

    def __init__(self, root: Path) -> None:
        self.folder = create_folder(root)
        self.id = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(4)}"
        self._files: dict[Path, AppendOnlyFile] = {}
        self._defined: set[tuple[str, str]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for file in self._files.values():
            file.close()

    def add_study(self, run: StudyRun) -> None:
        """Record what a study wants."""
        self._append(self.folder.studies, [{"type": "study", **asdict(run)}])

    def add_settled(self, run: str, cell: str, reason: str = "decided") -> None:
        """Record that a cell gets fewer rounds than the most, and why."""
        record = {"type": "settled", "run": run, "cell": cell, "reason": reason}
        self._append(self.folder.studies, [record])

    def add_trial(
        self, cell: Cell, context: Context, trial: Trial, outputs: Mapping[str, bytes]
    ) -> None:
        """Record a trial. Its output goes first, so the journal never points at nothing."""
        context_id = context.id
        spans = append_outputs(self._file(self.folder.raw, ".gz"), outputs)
        records: list[Record] = []
        for kind, key, shared in (("cell", cell.id, cell), ("context", context_id, context)):
            if (cell.benchmark, key) not in self._defined:
                self._defined.add((cell.benchmark, key))
                # Twice, or one damaged byte would cost every trial that refers to it.
                records += 2 * [{"type": kind, "id": key, **vars(shared)}]
        links = {"cell": cell.id, "context": context_id, "raw": self.id, "outputs": spans}
        records.append({"type": "trial", **vars(trial), **links})
        self._append(self.folder.journal(cell.benchmark), records)

    def _append(self, journal: Path, records: list[Record]) -> None:
        self._file(journal, ".jsonl").append(encode_records(records))

    def _file(self, folder: Path, suffix: str) -> AppendOnlyFile:
        if folder not in self._files:
            self._files[folder] = AppendOnlyFile(folder / f"{self.id}{suffix}")
        return self._files[folder]
