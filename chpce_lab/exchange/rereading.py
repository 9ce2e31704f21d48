"""`chpce reread`: deriving the values again from the stored raw output."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.benchmarks.base import Benchmark
from chpce_lab.errors import LabError, StoreError, suggest
from chpce_lab.exchange.conversion import Found
from chpce_lab.exchange.identity import Entry
from chpce_lab.exchange.importing import runs_in
from chpce_lab.exchange.labels import Labels
from chpce_lab.exchange.ledger import Ledger
from chpce_lab.exchange.tables import TABLE
from chpce_lab.store import open_store
from chpce_lab.store.folder import Folder, open_folder
from chpce_lab.store.journal import Record
from chpce_lab.store.raw import read_outputs
from chpce_lab.store.records import Cell
from chpce_lab.store.results import Results
from chpce_lab.store.values import described_metrics, read_values
from chpce_lab.store.writer import Writer
from chpce_runners.cache import digest
from chpce_runners.jobs import Outcome


@dataclass
class Report:
    """How many trials were read, how many of each benchmark changed, and what could not be read."""

    read: int = 0
    changed: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    failures: dict[str, None] = field(default_factory=dict)


def reread_store(root: Path, benchmarks: Sequence[str] = (), dry_run: bool = False) -> Report:
    """Append a correction for each trial that today's readers read differently."""
    store = open_store(root)
    for name in set(benchmarks) - set(store.benchmarks()):
        raise LabError(f"{root} has no benchmark {name!r}. {suggest(name, store.benchmarks())}")
    names = list(dict.fromkeys(benchmarks or store.benchmarks()))
    reader, finished = _Rereader(root, dry_run), False
    try:
        for name in names:
            reader.trials(store.results(name))
        reader.imports(names)
        finished = True
    finally:
        reader.ledger.close(finished)
    return reader.report


def apply_new_rules(root: Path, name: str, benchmarks: Sequence[Benchmark[Any]]) -> int:
    """Read again the trials that these benchmarks measure alike but read otherwise; count them."""
    results, count = open_store(root).results(name), 0
    by_identity = {digest(type(b).__name__, b.parameters.identity()): b for b in benchmarks}
    with Writer(root) as writer:
        for cell in results.cells.values():
            try:
                old = _benchmark_of(cell)
            except LabError:
                continue
            new = by_identity.get(digest(type(old).__name__, old.parameters.identity()))
            if new is None or new.parameters.stored() == old.parameters.stored():
                continue
            for trial in _ran_to_its_end(results.counted.get(cell.id, ())):
                count += 1
                try:
                    correction = _corrected(trial, new, cell, writer.folder)
                except StoreError:  # Its values follow the old rules, so its round is redone.
                    correction = _revised(
                        trial, [], "its raw output is lost, and the rules changed"
                    )
                if correction:
                    writer.stage_trial(cell, results.contexts[trial["context"]], correction)
                    writer.flush_if_full()
            # Last, so that a run that is killed before this point does it all again.
            parameters = new.parameters.stored()
            writer.stage_cell(replace(cell, parameters=parameters, metrics=described_metrics(new)))
        writer.flush()
    return count


class _Rereader:
    def __init__(self, root: Path, dry_run: bool) -> None:
        self.ledger, self.report = Ledger(root, dry_run), Report()
        self._folder, self._dry = open_folder(root), dry_run

    def trials(self, results: Results) -> None:
        """Read the trials of studies again. Those that crashed have nothing to read."""
        for key, trials in results.counted.items():
            for trial in _ran_to_its_end(trials):
                self._trial(results.cells[key], trial, results)

    def imports(self, benchmarks: Sequence[str]) -> None:
        """Read each imported source again. A table's values were given, not read."""
        by_source: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.ledger.entries.values():
            record = entry.record
            if record["origin"]["format"] != TABLE:
                by_source[f"{record['source']} {record['raw']} {record['outputs']}"].append(entry)
        for entries in by_source.values():
            if any(entry.cell.benchmark in benchmarks for entry in entries):
                self._source(entries)

    def _trial(self, cell: Cell, trial: Record, results: Results) -> None:
        try:
            benchmark = _benchmark_of(cell)
            correction = _corrected(trial, benchmark, cell, self._folder)
        except LabError as error:
            self.report.failures[f"{results.benchmark}: {error}"] = None
            return
        self.report.read += 1
        if correction:
            self.report.changed[cell.benchmark] += 1
        if correction and not self._dry:
            mended = replace(cell, metrics=described_metrics(benchmark))
            self.ledger.writer.stage_trial(mended, results.contexts[trial["context"]], correction)
            self.ledger.writer.flush_if_full()

    def _source(self, entries: Sequence[Entry]) -> None:
        first = entries[0].record
        origin, labels = first["origin"], Labels(**first["origin"]["labels"])
        about = {"source": first["source"], "started": first["started"], "labels": labels}
        about |= {"content": origin["content"], "format": origin["format"]}
        try:
            runs = runs_in(_outputs(first, self._folder), origin["format"], labels)
            found = [Found(run=run, position=at, **about) for at, run in enumerate(runs)]
            converted = self.ledger.convert(found)
        except LabError as error:
            self.report.failures[f"{first['source']}: {error}"] = None
            return
        current = [entry for entry in entries if entry.record["status"] != "superseded"]
        earlier = {entry.record["origin"]["position"]: entry for entry in current}
        for one, entry, _ in converted:
            old = earlier.pop(one.position, None)
            # Of a file that grew, the first runs were stored with its earlier text.
            if old is None and self.ledger.has_place(one):
                continue
            self.report.read += 1
            if old is None or not entry.says_the_same_as(old):
                self.report.changed[entry.cell.benchmark] += 1
                entry.record |= {"raw": first["raw"], "outputs": first["outputs"]}
                self.ledger.put(entry, old)
        for old in earlier.values():
            self.report.changed[old.cell.benchmark] += 1
            self.ledger.withdraw(old)


def _outputs(trial: Record, folder: Folder) -> dict[str, str]:
    if not trial["outputs"]:
        raise StoreError("its raw output is not in the store")
    return read_outputs(folder.raw_file(trial["raw"]), trial["outputs"])


def _ran_to_its_end(trials: Sequence[Record]) -> list[Record]:
    return [t for t in trials if "origin" not in t and t["status"] in ("ok", "invalid")]


def _corrected(
    trial: Record, benchmark: Benchmark[Any], cell: Cell, folder: Folder
) -> Record | None:
    outputs = {name: text.encode() for name, text in _outputs(trial, folder).items()}
    outcome = Outcome("ok", 0, seconds=trial["seconds"], outputs=outputs)
    outcome = replace(outcome, truncated=trial["truncated"])
    return _revised(trial, *read_values(benchmark, outcome, cell.ranks))


def _revised(trial: Record, values: list[Any], remark: str) -> Record | None:
    ending = {"status": "ok" if values else "invalid", "values": values}
    if all(trial[name] == ending[name] for name in ending):
        return None
    return {**trial, **ending, "reason": remark, "revision": trial.get("revision", 0) + 1}


def _benchmark_of(cell: Cell) -> Benchmark[Any]:
    """Only the benchmark's reading is used: nothing that its parameters name is built or run."""
    if cell.tool not in BENCHMARKS:
        raise LabError(f"its tool, {cell.tool}, is not installed")
    kind = BENCHMARKS[cell.tool]
    fields = kind.parameters_type.model_fields
    # Some settings are refused where they do not apply, even at their default.
    chosen = {k: v for k, v in cell.parameters.items() if k not in fields or v != fields[k].default}
    try:
        return kind(kind.parameters_type.model_validate(chosen))
    except ValueError as error:
        raise LabError("this version does not accept its stored parameters") from error
