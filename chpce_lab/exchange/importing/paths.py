"""Importing files and folders into a store."""

import gc
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from chpce_lab import __version__
from chpce_lab.errors import LabError, StoreError
from chpce_lab.exchange.importing.consistency import ConsistencyCheck
from chpce_lab.exchange.importing.dedup import Decision, Deduplicator
from chpce_lab.exchange.importing.groups import FileGroup
from chpce_lab.exchange.importing.proposals import Example
from chpce_lab.exchange.importing.reading import read_source
from chpce_lab.exchange.importing.report import UNMATCHED, ImportReport
from chpce_lab.exchange.importing.sources import ImportSource, walk
from chpce_lab.exchange.labels import COUNT_LABELS, Labels, PathPattern
from chpce_lab.exchange.tables.read import TABLE
from chpce_lab.readers import FORMATS
from chpce_runners.system.cache import digest

log = logging.getLogger(__name__)

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """How to read and label imported runs.

    Attributes
    ----------
    labels
        Labels for every run.
    patterns
        Patterns that take further labels from each path. The first that matches is used.
    groups
        In place of `labels` and `patterns`, for files that are not all read alike. A file belongs
        to the first group that takes it.
    decimal
        The decimal mark of tables, ``"."`` or ``","``. By default it is detected.
    columns
        What the columns of tables hold, such as ``{"test_bed": "env", "zones": "higher"}``.
    replace
        Correct the trials that earlier imports took from the same paths.
    dry_run
        Report the outcome, and write nothing.
    """

    labels: Labels = field(default_factory=Labels)
    patterns: Sequence[PathPattern] = ()
    groups: Sequence[FileGroup] = ()
    decimal: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    replace: bool = False
    dry_run: bool = False


def import_paths(paths: Sequence[Path], store: Path, options: ImportOptions) -> ImportReport:
    """Add the runs under some paths to a store.

    A file that cannot be read is reported as skipped, and the import continues.

    Parameters
    ----------
    paths
        Files, and folders and archives to search recursively.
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
    groups = options.groups or [FileGroup(patterns=options.patterns, labels=options.labels)]
    for group in groups:
        group.check()
    dedup, finished = Deduplicator(store, options.dry_run), False
    run = _Import(groups, options, dedup)
    own_folder = os.path.abspath(store)  # noqa: PTH100 (links are not resolved)
    thresholds = gc.get_threshold()
    # The records are all kept, and scanning them again and again would take a tenth of the time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        for source in walk(paths):
            if source.name != own_folder:
                run.take(source)
        finished = True
    finally:
        gc.set_threshold(*thresholds)
        dedup.close(finished)
    return run.finish()


class _Import:
    """One import in progress."""

    def __init__(
        self, groups: Sequence[FileGroup], options: ImportOptions, dedup: Deduplicator
    ) -> None:
        self._groups, self._options, self._dedup = groups, options, dedup
        self._report, self._consistency = ImportReport(), ConsistencyCheck()
        self._settings = _settings(groups, options)
        self._cells_read: dict[str, None] = {}
        self._needless = {name for group in groups for name in group.labels.ignore}
        self._needless -= set(COUNT_LABELS)

    def take(self, source: ImportSource) -> None:
        """Add a source's runs, or report why it is skipped."""
        try:
            decisions = self._add(source)
        except StoreError:
            raise
        except LabError as error:
            log.info("%r is skipped: %r", source.shown, str(error))
            self._report.skipped.append((source.shown, str(error).removesuffix(".")))
            return
        self._report.add(source.shown, decisions)
        for decision in decisions:
            self._consistency.add(decision.entry, source.shown)
        if self._options.dry_run and not any(group.patterns for group in self._groups):
            cell, origin = decisions[0].entry.cell, decisions[0].entry.record["origin"]
            if origin["format"] != TABLE:
                self._report.examples.append(Example(source.relative, cell.benchmark, cell.ranks))

    def finish(self) -> ImportReport:
        """Return the report, with the warnings that concern several files."""
        report = self._report
        report.warnings += self._consistency.warnings(self._cells_read)
        for name in sorted(self._needless) if report.cells else ():
            report.warnings.append((f"--ignore {name}", "no run has such a parameter"))
        return report

    def _add(self, source: ImportSource) -> list[Decision]:
        if source.problem:
            raise LabError(source.problem)
        options = self._options
        # The relative path decides the labels too, and is an end of the source's name.
        stamp = self._settings and source.stamp()
        stamp = stamp and f"{stamp}-{len(source.relative)}-{self._settings}"
        if stamp and not options.replace and (known := self._dedup.unchanged(source.name, stamp)):
            log.info("%r is unchanged. Runs: %d.", source.shown, len(known))
            self._needless.clear()  # What it states is not known without reading it.
            return known
        group, labels = self._group_of(source)
        runs, outputs = read_source(source, labels, group.rules, options.decimal, options.columns)
        formats = ", ".join(dict.fromkeys(found.run.benchmark for found in runs))
        log.info("%r: read as %s. Runs: %d.", source.shown, formats, len(runs))
        if runs[0].format == TABLE:
            self._needless.clear()
        self._needless.difference_update(labels.parameters, *(one.run.parameters for one in runs))
        decisions = self._dedup.add_source(runs, outputs, stamp, options.replace)
        self._report.keepable += sum(found.run.whole and bool(found.run.problem) for found in runs)
        self._cells_read |= dict.fromkeys(one.entry.cell.id for one in decisions)
        return decisions

    def _group_of(self, source: ImportSource) -> tuple[FileGroup, Labels]:
        for group in self._groups:
            if labels := group.labels_of(source):
                return group, labels
        raise LabError(UNMATCHED)


def _settings(groups: Sequence[FileGroup], options: ImportOptions) -> str:
    """Hash all but a file itself that decides its runs. Return "" if other files do too."""
    if any(rule["file"] for group in groups for rule in group.rules.get("metrics", {}).values()):
        return ""
    return digest(__version__, list(FORMATS), repr(groups), options.decimal, repr(options.columns))
