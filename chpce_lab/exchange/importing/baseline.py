"""The baseline of imported results, and which of them to compare with it."""

import time
from pathlib import Path
from typing import Any

from chpce_lab.analysis.comparison.contrasts import DEFAULT_MARGIN
from chpce_lab.errors import LabError, suggest
from chpce_lab.exchange.importing.report import ImportReport
from chpce_lab.store import open_store
from chpce_lab.store.records import StudyRun
from chpce_lab.store.writer import Writer


def set_baseline(root: Path, baseline: str) -> None:
    """Record the env that the others are compared with. It is stored as a study without trials."""
    store = open_store(root)
    envs = {cell.env for name in store.benchmarks() for cell in store.results(name).cells.values()}
    if baseline not in envs:
        remedy = suggest(baseline, envs)
        raise LabError(f"The runs are imported, but no env is named {baseline!r}. {remedy}")
    if store.baseline != baseline:
        margin = store.margin or DEFAULT_MARGIN
        with Writer(root) as writer:
            writer.add_study(
                StudyRun(
                    id=writer.id,
                    name="import",
                    started=time.time(),
                    baseline=baseline,
                    margin=margin,
                )
            )


def imported_selection(root: Path, baseline: str, report: ImportReport) -> dict[str, list[Any]]:
    """Return the selection by which `compare` shows what an import added, or else what it read.

    It is empty if none of those benchmarks has results of the baseline.
    """
    store, counts = open_store(root), report.counts
    new = [c for key, c in report.cells.items() if counts[key]["added"] or counts[key]["replaced"]]
    cells = []
    for name in dict.fromkeys(cell.benchmark for cell in new or report.cells.values()):
        results = store.results(name)
        if any(results.cells[key].env == baseline for key in results.counted):
            cells += [c for c in new or report.cells.values() if c.id in results.counted]
    if not cells:
        return {}
    names = ["benchmark", "arch", "threads"]
    names += ["nodes"] if all(cell.nodes for cell in cells) else []
    # New runs of the baseline alone change the verdict of every env.
    names += ["env"] if any(cell.env != baseline for cell in cells) else []
    return {name: list(dict.fromkeys(cell.value_of(name) for cell in cells)) for name in names}
