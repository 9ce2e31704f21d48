"""Reading one file or folder of an import as labelled runs."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from chpce_lab.exchange.importing.sources import ImportSource
from chpce_lab.exchange.labels import Labels
from chpce_lab.exchange.runs import LabelledRun
from chpce_lab.exchange.tables.read import TABLE, read_table
from chpce_lab.exchange.tables.sheets import find_sheets
from chpce_lab.readers import Run
from chpce_lab.readers.detection import find_runs, folder_runs, load_members
from chpce_lab.readers.files import COMPRESSED_SUFFIXES, Unreadable, decode, load
from chpce_lab.readers.jobs import launched_tasks, split_jobs
from chpce_runners.system.cache import digest

if TYPE_CHECKING:
    from chpce_lab.exchange.importing.metric_rules import RuleReader

OUTPUT = "output"
"""The name under which the text of an imported file is stored."""

_BESIDE = "beside/"
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
_WHITESPACE = b" \t\r\n"
# Two separate runs can print the same few numbers, so shorter output is no proof of a copy.
_MIN_VALUES_FOR_COPY = 4


def read_source(
    source: ImportSource,
    labels: Labels,
    rules: Mapping[str, Any],
    decimal: str | None,
    columns: Mapping[str, str],
) -> tuple[list[LabelledRun], dict[str, bytes]]:
    """Return a source's runs, and the raw output to store with them."""
    started = min(max(source.status.st_mtime, 0.0), 2.0**33) if source.status else 0.0
    if source.format:
        texts, rules = load_members(source.path, source.members), {}
    elif rules:
        beside = _rule_reader(rules).other_files(source.path)
        texts = {_BESIDE + name: text for name, text in beside.items()}
        texts[OUTPUT] = decode(load(source.path))
    else:
        content, warnings = load(source.path), list[str]()
        if sheets := find_sheets(content, source.name.lower().endswith(_TABLE_SUFFIXES), warnings):
            runs = read_table(sheets, labels, decimal, source.name, started, columns, warnings)
            return runs, {TABLE: "\n".join(sheet.text for sheet in sheets).encode()}
        texts = {OUTPUT: decode(content)}
    outputs = {name: text.encode(errors="replace") for name, text in texts.items()}
    found = runs_in(texts, source.format, labels, rules)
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
            rules=rules,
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
    runs, refusal = [], ""
    for text in split_jobs(texts[OUTPUT]):
        try:
            runs += _by_rules(text, texts, rules) if rules else find_runs(text, labels.simultaneous)
        except Unreadable as error:
            refusal = str(error)
    if refusal and not runs:
        raise Unreadable(refusal)
    return runs


def _rule_reader(rules: Mapping[str, Any]) -> "RuleReader":
    from chpce_lab.exchange.importing.metric_rules import reader_of  # Most imports need none.

    return reader_of(rules)


def _by_rules(log: str, texts: Mapping[str, str], rules: Mapping[str, Any]) -> list[Run]:
    files = {name.removeprefix(_BESIDE): text for name, text in texts.items() if name != OUTPUT}
    tasks = launched_tasks(log)
    return [replace(run, ranks=run.ranks or tasks) for run in _rule_reader(rules).runs(log, files)]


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
