"""Adding to a store."""

import secrets
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from chpce_lab.store.folder import create_folder
from chpce_lab.store.journal import AppendOnlyFile, Record, encode_records
from chpce_lab.store.raw import pack
from chpce_lab.store.records import Cell, Context, StudyRun, Trial

_BATCH_BYTES = 2**21
# Fields that are added when a record is encoded or read.
_NOT_STORED = ("crc", "rep")


class Writer:
    """Adds to a store, in files of its own, so that several writers need no locks.

    The `add_` methods write to the disk at once. The `stage_` methods queue records until `flush`.
    """

    def __init__(self, root: Path) -> None:
        self.folder = create_folder(root)
        # Files are read in the order of their names, so the time needs its microseconds.
        self.id = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{secrets.token_hex(4)}"
        self._files: dict[Path, AppendOnlyFile] = {}
        self._defined: dict[tuple[str, str], Cell | Context] = {}
        self._staged_raw = bytearray()
        self._staged_lines: dict[str, bytearray] = defaultdict(bytearray)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for file in self._files.values():
            file.close()

    def add_study(self, run: StudyRun) -> None:
        """Record the start of a study, with its planned cells."""
        self._append(self.folder.studies, [{"type": "study", **asdict(run)}])

    def add_study_records(self, records: list[Record]) -> None:
        """Copy records from another store's journal of studies."""
        if records:
            self._append(self.folder.studies, records)

    def add_settled(self, run: str, cell: str, reason: str = "decided") -> None:
        """Record that a cell stops before the maximum number of rounds, and why."""
        record = {"type": "settled", "run": run, "cell": cell, "reason": reason}
        self._append(self.folder.studies, [record])

    def add_cut(self, cell: str, rounds: int) -> None:
        """Record that the time budget ended a cell's run after so many rounds."""
        self._append(self.folder.studies, [{"type": "cut", "cell": cell, "rounds": rounds}])

    def add_finished(self, fresh: str) -> None:
        """Record that a run of a dated result came to its end, and was not interrupted."""
        self._append(self.folder.studies, [{"type": "finished", "fresh": fresh}])

    def add_trial(
        self, cell: Cell, context: Context, trial: Trial, outputs: Mapping[str, bytes]
    ) -> None:
        """Record a trial."""
        links = {"cell": cell.id, "context": context.id, **self.stage_outputs(pack(outputs))}
        self.stage_trial(cell, context, {**vars(trial), **links})
        self.flush()

    def stage_outputs(self, members: Mapping[str, bytes]) -> Record:
        """Queue packed output for `flush`. Return the fields by which trials refer to it."""
        start, spans = self._file(self.folder.raw, ".gz").size, {}
        for name, member in members.items():
            spans[name] = (start + len(self._staged_raw), len(member))
            self._staged_raw += member
        return {"raw": self.id, "outputs": spans}

    def stage_trial(self, cell: Cell, context: Context, record: Record) -> None:
        """Queue a trial's record for `flush`. A higher `revision` corrects an earlier one."""
        self.stage_cell(cell)
        self._define(cell.benchmark, "context", record["context"], context)
        stored = {name: field for name, field in record.items() if name not in _NOT_STORED}
        self._stage(cell.benchmark, [{"type": "trial", **stored}])

    def stage_cell(self, cell: Cell) -> None:
        """Queue a cell for `flush`. Its `metrics` and `swept` add to those recorded before."""
        self._define(cell.benchmark, "cell", cell.id, cell)

    def flush(self) -> None:
        """Write the queue to the disk. Output goes first, so no record refers to missing output."""
        raw, self._staged_raw = self._staged_raw, bytearray()
        lines, self._staged_lines = self._staged_lines, defaultdict(bytearray)
        defined, self._defined = self._defined, {}  # Written again after a failed write.
        if raw:
            self._file(self.folder.raw, ".gz").append(bytes(raw))
        for benchmark, content in lines.items():
            self._file(self.folder.journal(benchmark), ".jsonl").append(bytes(content))
        self._defined = defined

    def flush_if_full(self) -> None:
        """Flush once enough is queued to be worth a wait for the disk."""
        if len(self._staged_raw) + sum(map(len, self._staged_lines.values())) > _BATCH_BYTES:
            self.flush()

    def _define(self, benchmark: str, kind: str, key: str, shared: Cell | Context) -> None:
        earlier = self._defined.get((benchmark, key))
        if earlier is None or (kind == "cell" and earlier is not shared and earlier != shared):
            self._defined[benchmark, key] = shared
            # Written twice, so that one damaged byte cannot lose every trial that refers to it.
            self._stage(benchmark, 2 * [{"type": kind, "id": key, **vars(shared)}])

    def _stage(self, benchmark: str, records: list[Record]) -> None:
        self._staged_lines[benchmark] += encode_records(records)

    def _append(self, journal: Path, records: list[Record]) -> None:
        self._file(journal, ".jsonl").append(encode_records(records))

    def _file(self, folder: Path, suffix: str) -> AppendOnlyFile:
        if folder not in self._files:
            self._files[folder] = AppendOnlyFile(folder / f"{self.id}{suffix}")
        return self._files[folder]
