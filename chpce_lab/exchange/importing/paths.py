"""`chpce import`: from files and folders to trials."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from chpce_lab.errors import LabError, StoreError
from chpce_lab.exchange.importing.consistency import Siblings
from chpce_lab.exchange.importing.dedup import Admission, Ledger
from chpce_lab.exchange.importing.sources import Source, walk
from chpce_lab.exchange.labels import Labels, PathPattern
from chpce_lab.exchange.runs import Found
from chpce_lab.exchange.tables.read import TABLE, read_table
from chpce_lab.exchange.tables.sheets import find_sheets
from chpce_lab.readers import Run
from chpce_lab.readers.detection import find_runs, folder_runs, load_members
from chpce_lab.readers.files import COMPRESSED_SUFFIXES, decode, load
from chpce_lab.store.records import Cell
from chpce_runners.cache import digest

OUTPUT = "output"
"""The name under which the text of an imported file is stored."""

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
_CHANGED_BY_EDITORS = b" \t\r\n"
# Two real runs can print the same few numbers. Only more than that prove a copy.
_FEWEST_TELLING_VALUES = 4


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to label what is found."""

    labels: Labels = field(default_factory=Labels)
    patterns: Sequence[PathPattern] = ()
    decimal: str | None = None
    replace: bool = False
    dry_run: bool = False


@dataclass
class Report:
    """What an import took, and what it did not and why. Messages are by the file's path."""

    files: int = 0
    cells: dict[str, Cell] = field(default_factory=dict)
    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each cell, how many runs were `added`, `replaced`, `invalid` or `known` before."""
    skipped: list[tuple[str, str]] = field(default_factory=list)
    invalid: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)

    def total(self, outcome: str) -> int:
        return sum(counts[outcome] for counts in self.counts.values())

    def add(self, path: str, admissions: Sequence[Admission]) -> None:
        if all(one.action == "copy" for one in admissions):
            original = admissions[0].entry.record["source"]
            self.skipped.append((path, f"it is a copy of {original}, which is in the store"))
        else:
            self.files += 1
        warnings: dict[str, None] = {}
        for number, one in enumerate(admissions, start=1):
            cell, record = one.entry.cell, one.entry.record
            self.cells[cell.id] = cell
            if one.action in ("known", "copy"):
                self.counts[cell.id]["known"] += 1
            elif record["status"] == "ok":
                self.counts[cell.id][one.action] += 1
                warnings |= dict.fromkeys(filter(None, [*one.warnings, record["reason"]]))
            else:
                self.counts[cell.id]["invalid"] += 1
                place = f"{path}, run {number}" if len(admissions) > 1 else path
                self.invalid.append((place, record["reason"]))
        self.warnings += [(path, warning) for warning in warnings]


def import_paths(paths: Sequence[Path], store: Path, options: Options) -> Report:
    """Add the runs under some paths to a store. A file that cannot be read stops nothing."""
    for name in (name for pattern in options.patterns for name in pattern.names):
        if name in options.labels.given() or name in options.labels.parameters:
            raise LabError(f"Both a flag and the pattern give {name}. Keep one of them.")
    ledger, report, finished = Ledger(store, options.dry_run), Report(), False
    siblings = Siblings()
    try:
        for source in walk(paths):
            if source.path == store.absolute():
                continue
            try:
                runs, outputs = _read(source, options)
                admissions = ledger.admit(runs, outputs, options.replace)
                report.add(source.shown, admissions)
                for found, admission in zip(runs, admissions, strict=True):
                    siblings.add(admission.entry.cell, found.run, source.shown)
            except StoreError:
                raise
            except LabError as error:
                report.skipped.append((source.shown, str(error).removesuffix(".")))
        report.warnings += siblings.warnings()
        finished = True
    finally:
        ledger.close(finished)
    return report


def runs_in(texts: Mapping[str, str], format: str, labels: Labels) -> list[Run]:
    """Return the runs in a source's stored text."""
    if format:
        return folder_runs(format, texts)
    return find_runs(texts[OUTPUT], labels.simultaneous)


def _read(source: Source, options: Options) -> tuple[list[Found], dict[str, bytes]]:
    if source.problem:
        raise LabError(source.problem)
    labels = _labels(source, options)
    # As the journal will have it, even where the name is no UTF-8.
    path = str(source.path).encode(errors="replace").decode()
    if source.format:
        texts = load_members(source.path, source.members)
    else:
        content = load(source.path)
        if sheets := find_sheets(content, source.path.name.lower().endswith(_TABLE_SUFFIXES)):
            runs = read_table(sheets, labels, options.decimal, path, _changed_at(source))
            return runs, {TABLE: "\n".join(sheet.text for sheet in sheets).encode()}
        texts = {OUTPUT: decode(content)}
    outputs = {name: text.encode(errors="replace") for name, text in texts.items()}
    found = runs_in(texts, source.format, labels)
    fingerprint, started = _fingerprint(source, outputs, found), _changed_at(source)
    return [
        Found(
            run=run,
            labels=labels,
            source=path,
            content=fingerprint,
            position=position,
            format=source.format,
            started=started,
        )
        for position, run in enumerate(found)
    ], outputs


def _labels(source: Source, options: Options) -> Labels:
    if not options.patterns:
        return options.labels
    for pattern in options.patterns:
        if (texts := pattern.match(source.relative, str(source.path))) is not None:
            return options.labels.with_text(texts)
    raise LabError("its path does not match the pattern")


def _fingerprint(source: Source, outputs: Mapping[str, bytes], runs: Sequence[Run]) -> str:
    content = hashlib.sha256()
    for name in sorted(outputs):
        content.update(outputs[name].translate(None, _CHANGED_BY_EDITORS))
    if sum(len(run.values) + len(run.details) for run in runs) >= _FEWEST_TELLING_VALUES:
        return digest(content.hexdigest())
    name = source.path.stem if source.path.suffix in COMPRESSED_SUFFIXES else source.path.name
    return digest(content.hexdigest(), source.path.parent.name, name)


def _changed_at(source: Source) -> float:
    try:
        return min(max(source.path.stat().st_mtime, 0.0), 2.0**33)
    except OSError:
        return 0.0
