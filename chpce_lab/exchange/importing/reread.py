"""`chpce reread`: parsing imported output again, after the trials that studies ran."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from chpce_lab.errors import LabError
from chpce_lab.exchange.importing.dedup import Deduplicator
from chpce_lab.exchange.importing.identity import ImportedTrial
from chpce_lab.exchange.importing.reading import runs_in
from chpce_lab.exchange.labels import Labels
from chpce_lab.exchange.runs import LabelledRun
from chpce_lab.exchange.tables.read import TABLE
from chpce_lab.store.folder import StoreFolder, open_folder
from chpce_lab.store.reread import RereadReport, reread_trials, stored_outputs


def reread_store(root: Path, benchmarks: Sequence[str] = (), dry_run: bool = False) -> RereadReport:
    """Parse all stored output again, and append a correction for each trial that changes.

    Parameters
    ----------
    root
        The store.
    benchmarks
        The benchmarks to reread. By default, all.
    dry_run
        Count the changes, and write nothing.

    Returns
    -------
    RereadReport
        The counts for both the trials of studies and the imported ones.
    """
    report = reread_trials(root, benchmarks, dry_run)
    dedup, folder, finished = Deduplicator(root, dry_run), open_folder(root), False
    try:
        for entries in _by_source(dedup):
            if not benchmarks or any(entry.cell.benchmark in benchmarks for entry in entries):
                _reread_source(entries, folder, dedup, report)
        finished = True
    finally:
        dedup.close(finished)
    return report


def _by_source(dedup: Deduplicator) -> list[list[ImportedTrial]]:
    """Group the imported trials by their stored text. Tables are left out: no reader made them."""
    by_source: dict[str, list[ImportedTrial]] = defaultdict(list)
    for entry in dedup.entries.values():
        record = entry.record
        if record["origin"]["format"] != TABLE:
            by_source[f"{record['source']} {record['raw']} {record['outputs']}"].append(entry)
    return list(by_source.values())


def _reread_source(
    entries: Sequence[ImportedTrial], folder: StoreFolder, dedup: Deduplicator, report: RereadReport
) -> None:
    first = entries[0].record
    origin, labels = first["origin"], Labels(**first["origin"]["labels"])
    about = {"source": first["source"], "started": first["started"], "labels": labels}
    rules = origin.get("rules", {})
    about |= {"content": origin["content"], "format": origin["format"], "rules": rules}
    try:
        runs = runs_in(stored_outputs(first, folder), origin["format"], labels, rules)
        found = [LabelledRun(run=run, position=at, **about) for at, run in runs.items()]
        converted = dedup.convert(found)
    except LabError as error:
        report.failures[f"{first['source']}: {error}"] = None
        return
    current = [entry for entry in entries if entry.record["status"] != "superseded"]
    earlier = {entry.record["origin"]["position"]: entry for entry in current}
    for one, entry, _ in converted:
        old = earlier.pop(one.position, None)
        # Of a file that grew, the first runs were stored with its earlier text.
        if old is None and dedup.has_position(one):
            continue
        report.read += 1
        if old is None or not entry.same_result(old):
            report.changed[entry.cell.benchmark] += 1
            entry.record |= {"raw": first["raw"], "outputs": first["outputs"]}
            dedup.put(entry, old)
    for old in earlier.values():
        report.changed[old.cell.benchmark] += 1
        dedup.withdraw(old)
