"""Deduplication: adding each run to a store once, however often it is imported."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chpce_lab import __version__
from chpce_lab.exchange.importing.consistency import with_largest_headline
from chpce_lab.exchange.importing.conversion import cell_of, record_of
from chpce_lab.exchange.importing.identity import Action, ImportedTrial, compare_at_same_position
from chpce_lab.exchange.runs import LabelledRun
from chpce_lab.exchange.tables.read import TABLE
from chpce_lab.store import Store, open_store
from chpce_lab.store.dimensions import with_new_dimensions
from chpce_lab.store.folder import check_usable, is_store
from chpce_lab.store.journal import without_collection
from chpce_lab.store.raw import pack
from chpce_lab.store.records import Cell, Context
from chpce_lab.store.writer import Writer
from chpce_runners.system.cache import digest

_CONTEXT = Context(lab_version=__version__)
_CONTEXT_ID = _CONTEXT.id
_FAST_COMPRESSION = 1


@dataclass(frozen=True)
class Decision:
    """What was done with one run, and the trial that now represents it in the store."""

    action: Action
    entry: ImportedTrial
    warnings: list[str]


class Deduplicator:
    """Adds runs to a store, unless it has them already.

    The store is created when the first run is added. With `dry`, nothing is written.
    """

    def __init__(self, root: Path, dry: bool = False) -> None:
        check_usable(root)
        self._root, self._dry = root, dry
        self._writer: Writer | None = None
        self.entries: dict[str, ImportedTrial] = {}
        self._ids: set[str] = set()
        self._by_content: dict[tuple[str, Any], dict[str, ImportedTrial]] = defaultdict(dict)
        self._by_position: dict[tuple[str, Any], dict[str, ImportedTrial]] = defaultdict(dict)
        self._by_cell: dict[tuple[Any, ...], dict[str, ImportedTrial]] = defaultdict(dict)
        self._stored: list[ImportedTrial] = []
        """The store's trials, until they are indexed. An unchanged import never needs that."""
        self._by_stamp: dict[tuple[str, str], list[ImportedTrial]] = defaultdict(list)
        self._metrics: dict[str, dict[str, Mapping[str, Any]]] = defaultdict(dict)
        self._of_cell: dict[str, dict[str, Mapping[str, Any]]] = defaultdict(dict)
        self._swept: dict[str, tuple[str, ...]] = defaultdict(tuple)
        if is_store(root):
            with without_collection():
                self._load(open_store(root))

    def _load(self, store: Store) -> None:
        for results in map(store.results, store.benchmarks()):
            self._swept[results.benchmark] = results.swept
            for cell in results.cells.values():
                self._metrics[results.benchmark].update(cell.metrics)
                self._of_cell[cell.id].update(cell.metrics)
            for trial in results.trials:
                self._ids.add(trial["id"])
                if "origin" in trial:
                    entry = ImportedTrial(results.cells[trial["cell"]], trial)
                    self.entries[trial["id"]] = entry
                    self._stored.append(entry)
                    if trial["status"] != "superseded":
                        self._by_stamp[trial["source"], trial["origin"].get("stamp")].append(entry)

    def unchanged(self, source: str, stamp: str) -> list[Decision]:
        """Return the runs of a source if the store has all of them under this same stamp."""
        entries = self._by_stamp.get((source, stamp))
        if not entries or len(entries) != entries[0].record["origin"]["runs"]:
            return []
        return [Decision("known", entry, []) for entry in entries]

    def add_source(
        self,
        runs: Sequence[LabelledRun],
        outputs: Mapping[str, bytes],
        stamp: str,
        overwrite: bool = False,
    ) -> list[Decision]:
        """Add the runs of one source. If any of them raises an error, none is added."""
        decisions, links = [], None
        for found, entry, warnings in self.convert(runs, overwrite):
            entry.record["origin"] |= {"stamp": stamp, "runs": len(runs)}
            action, earlier = self._decide(found, entry, overwrite)
            if action in ("added", "replaced"):
                warnings += self._duplicate_warnings(found, entry, earlier)
                if links is None and not self._dry:
                    links = self.writer.stage_outputs(pack(outputs, _FAST_COMPRESSION))
                entry.record |= links or {}
                self.put(entry, earlier)
            decisions.append(
                Decision(action, entry if action == "replaced" else earlier or entry, warnings)
            )
        if self._writer:
            self._writer.flush_if_full()
        return decisions

    def convert(
        self, runs: Iterable[LabelledRun], overwrite: bool = False
    ) -> list[tuple[LabelledRun, ImportedTrial, list[str]]]:
        """Return each run as it would be stored, with the warnings about its labels."""
        for entry in self._stored:
            self._index(entry)
        self._stored.clear()
        converted = []
        for found in runs:
            # Replacing a user's own metric may correct its unit or its direction.
            stored = {} if overwrite and found.rules else self._metrics[found.benchmark]
            cell, warnings = cell_of(found, stored)
            if found.format != TABLE:  # A table has its own `headline` column.
                cell = with_largest_headline(cell, self._of_cell[cell.id])
                self._of_cell[cell.id].update(cell.metrics)
            converted.append((found, ImportedTrial(cell, record_of(found, cell)), warnings))
        return converted

    def put(self, entry: ImportedTrial, earlier: ImportedTrial | None = None) -> None:
        """Store a trial, in place of an earlier one if that is given."""
        record = entry.record
        if earlier and earlier.cell.benchmark != entry.cell.benchmark:
            self.withdraw(earlier)
        elif earlier:
            record["id"] = earlier.record["id"]
            record["revision"] = earlier.record.get("revision", 0) + 1
            self._unindex(earlier)
        # A corrected trial keeps its id, so a new trial with its former labels needs another.
        while "revision" not in record and record["id"] in self.entries:
            record["id"] = digest(record["id"])
        record["context"] = _CONTEXT_ID
        self._index(entry)
        self._metrics[entry.cell.benchmark].update(entry.cell.metrics)
        if not self._dry:
            self.writer.stage_trial(entry.cell, _CONTEXT, record)

    def has_position(self, found: LabelledRun) -> bool:
        """Return whether the store has a run from this position of this file, or of a copy."""
        here, copies = (found.source, found.position), (found.content, found.position)
        return bool(self._by_position[here] or self._by_content[copies])

    def withdraw(self, entry: ImportedTrial) -> None:
        """Mark a trial as superseded. It stays in the journal, but leaves the datasets."""
        ending = {"status": "superseded", "reason": "it was read again, as something else"}
        self.put(ImportedTrial(entry.cell, {**entry.record, **ending, "values": []}), entry)

    def close(self, finished: bool) -> None:
        """Flush all writes. After a `finished` import, also record any new dimensions."""
        if finished and not self._dry:
            for cell in self._cells_with_new_dimensions():
                self.writer.stage_cell(cell)
        if self._writer:
            with self._writer as writer:
                writer.flush()

    @property
    def writer(self) -> Writer:
        """The store's writer, opened on first use."""
        self._writer = self._writer or Writer(self._root)
        return self._writer

    def _decide(
        self, found: LabelledRun, new: ImportedTrial, overwrite: bool
    ) -> tuple[Action, ImportedTrial | None]:
        if found.exported in self._ids:
            return "known", None
        if found.as_written:
            decision = self._decide(found.as_written, new, overwrite)
            if decision[0] != "added":
                return decision
        for old in reversed(self._by_position[found.source, found.position].values()):
            if action := compare_at_same_position(old, new, overwrite):
                return action, old
        # Equal output is a copy, unless the user gave each of the two a `rep` of its own.
        equal = found.content, found.position, new.cell.id
        for rep in (found.labels.rep, "") if found.labels.rep else (None,):
            if copies := self._by_cell.get((*equal, rep)):
                return "copy", next(iter(copies.values()))
        return "added", None

    def _duplicate_warnings(
        self, found: LabelledRun, new: ImportedTrial, replaced: ImportedTrial | None
    ) -> list[str]:
        others = self._by_content[found.content, found.position].values()
        if twin := next((old for old in others if old is not replaced), None):
            which = "it" if twin.record["source"] == found.source else "the same output"
            return [f"{which} is in the store under other labels too; --replace corrects labels"]
        return []

    def _index(self, entry: ImportedTrial) -> None:
        self.entries[entry.record["id"]] = entry
        if entry.record["status"] != "superseded":
            for index in self._indexes(entry):
                index[entry.record["id"]] = entry

    def _unindex(self, entry: ImportedTrial) -> None:
        for index in self._indexes(entry):
            index.pop(entry.record["id"], None)

    def _indexes(self, entry: ImportedTrial) -> tuple[dict[str, ImportedTrial], ...]:
        source, origin = entry.record["source"], entry.record["origin"]
        content, position = origin["content"], origin["position"]
        return (
            self._by_content[content, position],
            self._by_position[source, position],
            self._by_cell[content, position, entry.cell.id, None],
            self._by_cell[content, position, entry.cell.id, origin["labels"].get("rep", "")],
        )

    def _cells_with_new_dimensions(self) -> Iterator[Cell]:
        by_benchmark: dict[str, list[Cell]] = defaultdict(list)
        for entry in self.entries.values():
            if entry.record["status"] == "ok":
                by_benchmark[entry.cell.benchmark].append(entry.cell)
        for benchmark, cells in by_benchmark.items():
            if cell := with_new_dimensions(cells, self._swept[benchmark]):
                yield cell
