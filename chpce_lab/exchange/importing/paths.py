"""Importing files and folders into a store."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from chpce_lab.errors import LabError, StoreError
from chpce_lab.exchange.importing.consistency import ConsistencyCheck
from chpce_lab.exchange.importing.dedup import Deduplicator
from chpce_lab.exchange.importing.reading import read_source
from chpce_lab.exchange.importing.report import ImportReport
from chpce_lab.exchange.importing.sources import ImportSource, walk
from chpce_lab.exchange.labels import Labels, PathPattern

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """How to read and label imported runs.

    Attributes
    ----------
    labels
        Labels for every run.
    patterns
        Patterns that take further labels from each path. The first that matches is used.
    decimal
        The decimal mark of tables, ``"."`` or ``","``. By default it is detected.
    replace
        Correct the trials that earlier imports took from the same paths.
    dry_run
        Report the outcome, and write nothing.
    """

    labels: Labels = field(default_factory=Labels)
    patterns: Sequence[PathPattern] = ()
    decimal: str | None = None
    replace: bool = False
    dry_run: bool = False


def import_paths(paths: Sequence[Path], store: Path, options: ImportOptions) -> ImportReport:
    """Add the runs under some paths to a store.

    A file that cannot be read is reported as skipped, and the import continues.

    Parameters
    ----------
    paths
        Files, and folders to search recursively.
    store
        The store's folder. It is created when the first run is added.
    options
        How to read and label the runs.

    Returns
    -------
    ImportReport
        What was added, and what was left out and why.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     table = Path(folder, "times.csv")
    ...     _ = table.write_text("metric,value,unit\\nelapsed,2.5,s\\nelapsed,2.6,s\\n")
    ...     options = ImportOptions(labels=Labels(benchmark="solver", env="vm"))
    ...     import_paths([table], Path(folder, "store"), options).total("added")
    2
    """
    for name in (name for pattern in options.patterns for name in pattern.names):
        if name in options.labels.given() or name in options.labels.parameters:
            raise LabError(f"Both a flag and the pattern give {name}. Keep one of them.")
    dedup, report, finished = Deduplicator(store, options.dry_run), ImportReport(), False
    consistency = ConsistencyCheck()
    try:
        for source in walk(paths):
            if source.path == store.absolute():
                continue
            try:
                if source.problem:
                    raise LabError(source.problem)
                runs, outputs = read_source(source, _labels(source, options), options.decimal)
                formats = ", ".join(dict.fromkeys(found.run.benchmark for found in runs))
                log.info("%r: read as %s. Runs: %d.", source.shown, formats, len(runs))
                decisions = dedup.add_source(runs, outputs, options.replace)
                report.add(source.shown, decisions)
                for found, decision in zip(runs, decisions, strict=True):
                    consistency.add(decision.entry.cell, found.run, source.shown)
            except StoreError:
                raise
            except LabError as error:
                log.info("%r is skipped: %r", source.shown, str(error))
                report.skipped.append((source.shown, str(error).removesuffix(".")))
        report.warnings += consistency.warnings()
        finished = True
    finally:
        dedup.close(finished)
    return report


def _labels(source: ImportSource, options: ImportOptions) -> Labels:
    if not options.patterns:
        return options.labels
    for pattern in options.patterns:
        if (texts := pattern.match(source.relative, str(source.path))) is not None:
            return options.labels.with_text(texts)
    raise LabError("its path does not match the pattern")
