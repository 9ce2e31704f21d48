"""Reading one file or folder of an import as labelled runs."""

import hashlib
from collections.abc import Mapping, Sequence

from chpce_lab.exchange.importing.sources import ImportSource
from chpce_lab.exchange.labels import Labels
from chpce_lab.exchange.runs import LabelledRun
from chpce_lab.exchange.tables.read import TABLE, read_table
from chpce_lab.exchange.tables.sheets import find_sheets
from chpce_lab.readers import Run
from chpce_lab.readers.detection import find_runs, folder_runs, load_members
from chpce_lab.readers.files import COMPRESSED_SUFFIXES, decode, load
from chpce_runners.system.cache import digest

OUTPUT = "output"
"""The name under which the text of an imported file is stored."""

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
_WHITESPACE = b" \t\r\n"
# Two separate runs can print the same few numbers, so shorter output is no proof of a copy.
_MIN_VALUES_FOR_COPY = 4


def runs_in(texts: Mapping[str, str], format: str, labels: Labels) -> list[Run]:
    """Parse a source's stored text. `format` names a folder format, or is empty for one file."""
    if format:
        return folder_runs(format, texts)
    return find_runs(texts[OUTPUT], labels.simultaneous)


def read_source(
    source: ImportSource, labels: Labels, decimal: str | None
) -> tuple[list[LabelledRun], dict[str, bytes]]:
    """Return a source's runs, and the raw output to store with them."""
    # The journal is UTF-8, so replace the bytes of a file name that are not.
    path = str(source.path).encode(errors="replace").decode()
    if source.format:
        texts = load_members(source.path, source.members)
    else:
        content = load(source.path)
        if sheets := find_sheets(content, source.path.name.lower().endswith(_TABLE_SUFFIXES)):
            runs = read_table(sheets, labels, decimal, path, _modification_time(source))
            return runs, {TABLE: "\n".join(sheet.text for sheet in sheets).encode()}
        texts = {OUTPUT: decode(content)}
    outputs = {name: text.encode(errors="replace") for name, text in texts.items()}
    found = runs_in(texts, source.format, labels)
    fingerprint, started = _fingerprint(source, outputs, found), _modification_time(source)
    return [
        LabelledRun(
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
