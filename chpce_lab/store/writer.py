"""Adding to a store."""

import math
import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from chpce_lab.store.folder import StoreFolder, create_folder, gone_error, is_store, last_writer
from chpce_lab.store.journal import AppendOnlyFile, Record, encode_records, read_journal
from chpce_lab.store.raw import pack
from chpce_lab.store.records import Cell, Context, StudyRun, Trial

_BATCH_BYTES = 2**21
# Fields that are added when a record is encoded or read.
_NOT_STORED = ("crc", "rep")
_TIME_IN_ID = "%Y%m%dT%H%M%S.%fZ"


class Writer:
    """Adds to a store, in files of its own, so that several writers need no locks.

    The `add_` methods write to the disk at once. The `stage_` methods queue records until `flush`.
    """

    def __init__(self, root: Path) -> None:
        self.folder = create_folder(root)
        self.id = _next_id(self.folder)
        self._files: dict[Path, AppendOnlyFile] = {}
        self._defined: dict[tuple[str, str], Cell | Context] = {}
        self._staged_raw = bytearray()
        self._staged_lines: dict[str, bytearray] = defaultdict(bytearray)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object = None, *_: object) -> None:
        try:
            if error_type is None:
                self._check(self._files.values())
        finally:
            for file in self._files.values():
                file.close()

    def check_in_place(self) -> None:
        """Raise StoreError if the store was deleted or moved. It reads only two inodes."""
        self._check(filter(None, [self._files.get(self.folder.studies)]))

    def add_study(self, run: StudyRun) -> None:
        """Record the start of a study as the latest, whatever the clock says."""
        earlier = read_journal(self.folder.studies).records
        places = (r.get("order") or r["started"] for r in earlier if r["type"] == "study")
        latest = max(places, default=0.0)
        order = max(run.started, math.nextafter(latest, math.inf))
        self._append(self.folder.studies, [{"type": "study", **asdict(run), "order": order}])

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
            self._write(self._file(self.folder.raw, ".gz"), bytes(raw))
        for benchmark, content in lines.items():
            self._write(self._file(self.folder.journal(benchmark), ".jsonl"), bytes(content))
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
        self._write(self._file(journal, ".jsonl"), encode_records(records))

    def _write(self, file: AppendOnlyFile, content: bytes) -> None:
        self._check([file])
        file.append(content)

    def _check(self, files: Iterable[AppendOnlyFile]) -> None:
        if not (is_store(self.folder.root) and all(file.is_in_place() for file in files)):
            raise gone_error(self.folder.root)

    def _file(self, folder: Path, suffix: str) -> AppendOnlyFile:
        if folder not in self._files:
            self.check_in_place()  # Making the file would make a deleted store's folders again.
            self._files[folder] = AppendOnlyFile(folder / f"{self.id}{suffix}")
        return self._files[folder]


def _next_id(folder: StoreFolder) -> str:
    """Return a name that sorts after all others, since files are read in that order."""
    time = datetime.now(UTC)
    with suppress(ValueError, OverflowError):  # The store is empty, or the name is no writer's.
        last = datetime.strptime(last_writer(folder).partition("-")[0], _TIME_IN_ID)
        time = max(time, last.replace(tzinfo=UTC) + timedelta(microseconds=1))
    return f"{time:{_TIME_IN_ID}}-{secrets.token_hex(4)}"
