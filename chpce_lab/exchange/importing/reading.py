"""Reading one file or folder of an import as labelled runs."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from chpce_lab import __version__
from chpce_lab.exchange.importing.sources import ImportSource
from chpce_lab.exchange.labels import Labels
from chpce_lab.exchange.runs import LabelledRun
from chpce_lab.exchange.tables.read import TABLE, read_table
from chpce_lab.exchange.tables.sheets import find_sheets
from chpce_lab.readers import FORMATS, Run
from chpce_lab.readers.detection import find_runs, folder_runs, load_members
from chpce_lab.readers.files import COMPRESSED_SUFFIXES, Unreadable, decode, load
from chpce_lab.readers.jobs import launched_tasks, split_jobs
from chpce_runners.system.cache import digest

OUTPUT = "output"
"""The name under which the text of an imported file is stored."""

_BESIDE = "beside/"
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
_WHITESPACE = b" \t\r\n"
# Two separate runs can print the same few numbers, so shorter output is no proof of a copy.
_MIN_VALUES_FOR_COPY = 4


@dataclass(frozen=True)
class LoadedSource:
    """A source's content, and everything else that decides which runs it gives."""

    source: ImportSource
    labels: Labels
    rules: Mapping[str, Any]
    decimal: str | None
    content: bytes
    texts: Mapping[str, str]
    """The files of a folder format, or those beside a log that its rules name."""
    columns: Mapping[str, str] = field(default_factory=dict)

    @property
    def checksum(self) -> str:
        """A hash that changes whenever reading the source again could give other runs."""
        readers = __version__, len(FORMATS)
        settings = readers, self.labels.given(), self.rules, self.decimal, self.columns, self.texts
        return hashlib.sha256(ascii(settings).encode() + self.content).hexdigest()[:16]


def load_source(
    source: ImportSource,
    labels: Labels,
    rules: Mapping[str, Any],
    decimal: str | None,
    columns: Mapping[str, str],
) -> LoadedSource:
    """Load a source's files, without parsing them."""
    if source.format:
        texts = load_members(source.path, source.members)
        return LoadedSource(source, labels, {}, decimal, b"", texts)
    texts = {}
    if rules:
        from chpce_lab.exchange.importing.metric_rules import reader_of

        beside = reader_of(rules).other_files(source.path)
        texts = {_BESIDE + name: text for name, text in beside.items()}
    return LoadedSource(source, labels, rules, decimal, load(source.path), texts, columns)


def read_source(loaded: LoadedSource) -> tuple[list[LabelledRun], dict[str, bytes]]:
    """Return a source's runs, and the raw output to store with them."""
    source, labels, texts = loaded.source, loaded.labels, loaded.texts
    started = _modification_time(source)
    if not source.format:
        named_as_table = source.name.lower().endswith(_TABLE_SUFFIXES)
        warnings: list[str] = []
        if not loaded.rules and (sheets := find_sheets(loaded.content, named_as_table, warnings)):
            runs = read_table(
                sheets, labels, loaded.decimal, source.name, started, loaded.columns, warnings
            )
            return runs, {TABLE: "\n".join(sheet.text for sheet in sheets).encode()}
        texts = {OUTPUT: decode(loaded.content), **texts}
    outputs = {name: text.encode(errors="replace") for name, text in texts.items()}
    found = runs_in(texts, source.format, labels, loaded.rules)
    fingerprint = _fingerprint(source, outputs, list(found.values()))
    return [
        LabelledRun(
            run=run,
            labels=labels,
            source=source.name,
            content=fingerprint,
            position=position,
            format=source.format,
            started=started,
            rules=loaded.rules,
        )
        for position, run in found.items()
    ], outputs


def runs_in(
    texts: Mapping[str, str], format: str, labels: Labels, rules: Mapping[str, Any]
) -> dict[int | str, Run]:
    """Parse a source's stored text, and return each run by its position.

    `format` names a folder format, or is empty for one file.
    """
    runs = folder_runs(format, texts) if format else _runs_of_jobs(texts, labels, rules)
    runs = [replace(run, ranks=run.required_ranks) if run.required_ranks else run for run in runs]
    if labels.keep_cancelled:
        runs = [_kept(run) if run.whole else run for run in runs]
    # A user's metrics stand beside the runs that a reader finds in the same file.
    return {f"metrics-{at}" if rules else at: run for at, run in enumerate(runs)}


def _runs_of_jobs(texts: Mapping[str, str], labels: Labels, rules: Mapping[str, Any]) -> list[Run]:
    runs, refusal = [], None
    for text in split_jobs(texts[OUTPUT]):
        try:
            runs += _by_rules(text, texts, rules) if rules else find_runs(text, labels.simultaneous)
        except Unreadable as error:
            refusal = error
    if refusal and not runs:
        raise refusal
    return runs


def _by_rules(log: str, texts: Mapping[str, str], rules: Mapping[str, Any]) -> list[Run]:
    from chpce_lab.exchange.importing.metric_rules import reader_of

    files = {name.removeprefix(_BESIDE): text for name, text in texts.items() if name != OUTPUT}
    tasks = launched_tasks(log)
    return [replace(run, ranks=run.ranks or tasks) for run in reader_of(rules).runs(log, files)]


def _kept(run: Run) -> Run:
    note = "its job failed or was cancelled, and its complete output is kept"
    return replace(run, problem="", note="; ".join(filter(None, [run.note, note])))


def _fingerprint(source: ImportSource, outputs: Mapping[str, bytes], runs: Sequence[Run]) -> str:
    """Hash a source so that its copies are equal. Very short output includes its file name."""
    content = hashlib.sha256()
    for name in sorted(outputs):
        content.update(outputs[name].translate(None, _WHITESPACE))
    if sum(len(run.values) + len(run.details) for run in runs) >= _MIN_VALUES_FOR_COPY:
        return digest(content.hexdigest())
    name = source.path.stem if source.path.suffix in COMPRESSED_SUFFIXES else source.path.name
    return digest(content.hexdigest(), source.path.parent.name, name)


def _modification_time(source: ImportSource) -> float:
    try:
        return min(max(source.path.stat().st_mtime, 0.0), 2.0**33)
    except OSError:
        return 0.0
