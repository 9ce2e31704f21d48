"""`chpce merge`: copying the trials of other stores. Nothing in them is ever executed."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from chpce_lab.errors import LabError, StoreError
from chpce_lab.store.dimensions import with_new_dimensions
from chpce_lab.store.folder import open_folder
from chpce_lab.store.journal import Record, read_journal
from chpce_lab.store.labels import checked_label
from chpce_lab.store.lost_output import LossFinder
from chpce_lab.store.merged_runs import with_machines
from chpce_lab.store.raw import read_members, unpack
from chpce_lab.store.records import Cell
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.store.store import Store, open_store
from chpce_lab.store.studies import Studies
from chpce_lab.store.writer import Writer
from chpce_runners.system.cache import digest

log = logging.getLogger(__name__)


@dataclass
class MergeReport:
    """How many trials a merge added, corrected or found in the target already."""

    added: int = 0
    corrected: int = 0
    known: int = 0
    warnings: list[str] = field(default_factory=list)


def merge_stores(sources: Sequence[Path], target: Path, archs: Sequence[str] = ()) -> MergeReport:
    """Copy the trials that a store lacks from other stores, with their raw output.

    Parameters
    ----------
    sources
        The stores to copy from. They are only read.
    target
        The store to copy into. It is created if necessary.
    archs
        A new arch label for each source, in the same order. By default the labels are kept.

    Returns
    -------
    MergeReport
        The numbers of trials, and warnings about damage or ambiguous labels.
    """
    if archs and len(archs) != len(sources):
        raise LabError(f"Give --arch once for each of the {len(sources)} stores, in their order.")
    labels = [checked_label("arch", arch) for arch in archs] or [""] * len(sources)
    stores = [open_store(source) for source in sources]
    for store, arch in zip(stores, labels, strict=True):
        if store.path.resolve() == target.resolve():
            raise LabError(f"{store.path} is the store to merge into. Name only the others.")
        if arch and len(found := {cell.arch for cell in _cells(store)}) > 1:
            raise LabError(
                f"{store.path} has several archs ({', '.join(sorted(found))}). Omit --arch."
            )
    report = MergeReport()
    with Writer(target) as writer:
        merged = open_store(target)
        for store, arch in zip(stores, labels, strict=True):
            report.warnings += store.damage + store.lost_output
            for name in store.benchmarks():
                log.info("Merging %s of %s, with arch %s.", name, store.path, arch or "unchanged")
                copier = _Copier(store, arch, writer, report)
                copier.copy_trials(store.results(name), merged.results(name))
                writer.flush()
            writer.add_study_records(_new_study_records(store, merged, arch, report))
        _add_import_dimensions(open_store(target), writer)
    report.warnings += _ambiguous_arch_warnings(merged)
    return report


class _Copier:
    """Copies the trials of one benchmark from one store."""

    def __init__(self, source: Store, arch: str, writer: Writer, report: MergeReport) -> None:
        self._source, self._arch, self._writer, self._report = source, arch, writer, report
        self._folder = open_folder(source.path)
        self._lost_of_ours, self._lost_of_theirs = map(LossFinder, (writer.folder, self._folder))
        self._links: dict[str, Record] = {}

    def copy_trials(self, theirs: BenchmarkResults, ours: BenchmarkResults) -> None:
        revisions = {trial["id"]: trial.get("revision", 0) for trial in ours.trials}
        lacking = {t["id"] for t in ours.trials if self._lost_of_ours(t)}
        cells = {key: _relabelled(cell, self._arch) for key, cell in theirs.cells.items()}
        # Copy the journal's own records. `theirs.trials` marks the trials of incomplete rounds,
        # and a later merge may complete those rounds.
        recorded = read_journal(self._folder.journal(theirs.benchmark)).records
        current = {trial["id"]: trial.get("revision", 0) for trial in theirs.trials}
        for record in recorded:
            key, revision = record.get("id"), record.get("revision", 0)
            if record.get("type") != "trial" or current.get(key) != revision:
                continue
            del current[key]
            restores = key in lacking and revision == revisions[key] and self._has_output(record)
            if revision <= revisions.get(key, -1) and not restores:
                self._report.known += 1
            elif self._stage(record, cells[record["cell"]], theirs):
                self._report.corrected += key in revisions
                self._report.added += key not in revisions

    def _stage(self, record: Record, cell: Cell, theirs: BenchmarkResults) -> bool:
        if cell.benchmark != theirs.benchmark or cell.benchmark.strip(".") == "":
            self._report.warnings.append(f"{self._source.path}: a malformed trial is left out")
            return False
        copy = {**record, "cell": cell.id, **self._copy_outputs(record)}
        if self._arch and "origin" in record:
            labels = {**record["origin"]["labels"], "arch": self._arch}
            copy["origin"] = {**record["origin"], "labels": labels}
        self._writer.stage_trial(cell, theirs.contexts[record["context"]], copy)
        self._writer.flush_if_full()
        return True

    def _has_output(self, record: Record) -> bool:
        return not self._lost_of_theirs(record)

    def _copy_outputs(self, record: Record) -> Record:
        raw, spans = self._folder.raw_file(record["raw"]), record["outputs"]
        if (key := f"{raw} {spans}") not in self._links:  # The runs of one file share its text.
            try:
                unpack(raw, members := read_members(raw, spans))
                self._links[key] = self._writer.stage_outputs(members)
            except StoreError as error:
                if self._has_output(record):  # Missing output has been reported.
                    self._report.warnings.append(str(error))
                self._links[key] = {**self._writer.stage_outputs({}), "output_lost": True}
        return self._links[key]


def _add_import_dimensions(store: Store, writer: Writer) -> None:
    """Record the dimensions that tell apart imported cells which came from different stores."""
    for results in map(store.results, store.benchmarks()):
        imported = (t for t in results.trials if "origin" in t and t["status"] == "ok")
        if cell := with_new_dimensions((results.cells[t["cell"]] for t in imported), results.swept):
            writer.stage_cell(cell)
    writer.flush()


def _relabelled(cell: Cell, arch: str) -> Cell:
    if arch in ("", cell.arch):
        return cell
    ids = {name: digest(getattr(cell, name), arch) for name in ("id", "workload", "request")}
    return replace(cell, arch=arch, **ids)  # type: ignore[arg-type]


def _new_study_records(
    source: Store, target: Store, arch: str, report: MergeReport
) -> list[Record]:
    ours, theirs = Studies(open_folder(target.path)), Studies(open_folder(source.path))
    cells = {cell.id: _relabelled(cell, arch) for cell in _cells(source)}
    ids = {key: cell.id for key, cell in cells.items()}
    runs, warnings = with_machines(theirs, cells, ours, {cell.id: cell for cell in _cells(target)})
    report.warnings += warnings
    records: list[dict[str, Any]] = []
    for run in runs:
        wants = [
            replace(
                want,
                arch=arch or want.arch,
                cell=ids.get(want.cell, want.cell),
                baseline_cell=ids.get(want.baseline_cell, want.baseline_cell),
            )
            for want in run.wants
        ]
        peaks = {arch or own: peak for own, peak in run.peak_gflops.items()}
        records.append({"type": "study", **asdict(replace(run, wants=wants, peak_gflops=peaks))})
    for (run_id, cell), reason in theirs.settled.items():
        if (run_id, key := ids.get(cell, cell)) not in ours.settled:
            records.append({"type": "settled", "run": run_id, "cell": key, "reason": reason})
    cuts = {(ids.get(cell, cell), rounds) for cell, rounds in theirs.cuts} - ours.cuts
    records += [{"type": "cut", "cell": cell, "rounds": rounds} for cell, rounds in sorted(cuts)]
    records += [{"type": "finished", "fresh": f} for f in sorted(theirs.finished - ours.finished)]
    return records


def _cells(store: Store) -> list[Cell]:
    return [cell for name in store.benchmarks() for cell in store.results(name).cells.values()]


def _ambiguous_arch_warnings(store: Store) -> list[str]:
    processors: dict[str, set[str]] = defaultdict(set)
    for cell in _cells(store):
        processors[cell.arch] |= {cell.cpu} - {""}
    return [
        f"the arch {arch} now stands for {' and '.join(sorted(cpus))}. They are not pooled, and "
        "plots show the newest; to see them side by side, merge into a new store with --arch"
        for arch, cpus in processors.items()
        if len(cpus) > 1
    ]
