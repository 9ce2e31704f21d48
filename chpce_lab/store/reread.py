"""Deriving the values of a study's trials again from their stored raw output."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.benchmarks.base import Benchmark
from chpce_lab.errors import LabError, StoreError, suggest
from chpce_lab.store.folder import StoreFolder, open_folder
from chpce_lab.store.journal import Record
from chpce_lab.store.raw import read_outputs
from chpce_lab.store.records import Cell
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.store.store import open_store
from chpce_lab.store.values import described_metrics, read_values
from chpce_lab.store.writer import Writer
from chpce_runners.jobs import Outcome
from chpce_runners.system.cache import digest

log = logging.getLogger(__name__)


@dataclass
class RereadReport:
    """The outcome of reading stored output again.

    Attributes
    ----------
    read
        The number of trials that were read.
    changed
        For each benchmark, the number of trials whose values or status changed.
    failures
        A message for each cause that kept trials from being read, as an ordered set.
    """

    read: int = 0
    changed: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    failures: dict[str, None] = field(default_factory=dict)


def reread_trials(
    root: Path, benchmarks: Sequence[str] = (), dry_run: bool = False
) -> RereadReport:
    """Append a correction for each trial of a study that the current readers read differently.

    Imported trials are left to `chpce_lab.exchange`, whose `reread_store` does both.
    """
    store, report = open_store(root), RereadReport()
    if unknown := [name for name in benchmarks if name not in store.benchmarks()]:
        remedy = suggest(unknown[0], store.benchmarks())
        raise LabError(f"{root} has no benchmark {unknown[0]!r}. {remedy}")
    folder, writer = open_folder(root), None
    with ExitStack() as stack:
        for results in map(store.results, dict.fromkeys(benchmarks or store.benchmarks())):
            log.info("Reading the stored output of %s again.", results.benchmark)
            for cell, correction in _corrections(results, folder, report):
                if dry_run:
                    continue
                if writer is None:  # Opened late, so that a read-only store can be checked.
                    writer = stack.enter_context(Writer(root))
                    stack.callback(writer.flush)
                writer.stage_trial(cell, results.contexts[correction["context"]], correction)
                writer.flush_if_full()
    return report


def apply_new_rules(root: Path, name: str, benchmarks: Sequence[Benchmark[Any]]) -> int:
    """Reread the stored trials of benchmarks whose metric rules changed, and return their number.

    This applies where a benchmark runs the same work as a stored cell, and only parses it
    differently.
    """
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
            for trial in _completed(results.counted.get(cell.id, ())):
                count += 1
                try:
                    correction = _corrected(trial, new, cell, writer.folder)
                except StoreError:  # Mark it invalid, so that its round runs again.
                    correction = _revised(
                        trial, [], "its raw output is lost, and the rules changed"
                    )
                if correction:
                    writer.stage_trial(cell, results.contexts[trial["context"]], correction)
                    writer.flush_if_full()
            # The cell is written last, so that an interrupted run repeats the corrections.
            parameters = new.parameters.stored()
            writer.stage_cell(replace(cell, parameters=parameters, metrics=described_metrics(new)))
        writer.flush()
    return count


def stored_outputs(trial: Record, folder: StoreFolder) -> dict[str, str]:
    """Return a trial's raw output by name, or raise `StoreError` if it is missing or damaged."""
    if not trial["outputs"]:
        raise StoreError("its raw output is not in the store")
    return read_outputs(folder.raw_file(trial["raw"]), trial["outputs"])


def _corrections(
    results: BenchmarkResults, folder: StoreFolder, report: RereadReport
) -> Iterator[tuple[Cell, Record]]:
    """Yield each corrected trial with its updated cell, and count it in `report`."""
    for key, trials in results.counted.items():
        cell = results.cells[key]
        for trial in _completed(trials):
            try:
                benchmark = _benchmark_of(cell)
                correction = _corrected(trial, benchmark, cell, folder)
            except LabError as error:
                report.failures[f"{results.benchmark}: {error}"] = None
                continue
            report.read += 1
            if correction:
                report.changed[cell.benchmark] += 1
                yield replace(cell, metrics=described_metrics(benchmark)), correction


def _completed(trials: Sequence[Record]) -> list[Record]:
    """Leave out imported trials, and those that crashed and so have nothing to read."""
    return [t for t in trials if "origin" not in t and t["status"] in ("ok", "invalid")]


def _corrected(
    trial: Record, benchmark: Benchmark[Any], cell: Cell, folder: StoreFolder
) -> Record | None:
    outputs = {name: text.encode() for name, text in stored_outputs(trial, folder).items()}
    outcome = Outcome("ok", 0, seconds=trial["seconds"], outputs=outputs)
    outcome = replace(outcome, truncated=trial["truncated"])
    return _revised(trial, *read_values(benchmark, outcome, cell.ranks))


def _revised(trial: Record, values: list[Any], remark: str) -> Record | None:
    ending = {"status": "ok" if values else "invalid", "values": values}
    if all(trial[name] == ending[name] for name in ending):
        return None
    return {**trial, **ending, "reason": remark, "revision": trial.get("revision", 0) + 1}


def _benchmark_of(cell: Cell) -> Benchmark[Any]:
    """Rebuild a cell's benchmark, only to parse output. Its commands are never run."""
    if cell.tool not in BENCHMARKS:
        raise LabError(f"its tool, {cell.tool}, is not installed")
    kind = BENCHMARKS[cell.tool]
    fields = kind.parameters_type.model_fields
    # Some settings are refused where they do not apply, even at their default.
    chosen = {k: v for k, v in cell.parameters.items() if k not in fields or v != fields[k].default}
    try:
        return kind(kind.parameters_type.model_validate(chosen, context="stored"))
    except ValueError as error:
        raise LabError("this version does not accept its stored parameters") from error
