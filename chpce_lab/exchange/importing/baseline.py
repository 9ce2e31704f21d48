"""Setting the baseline of a store of imported results."""

import time
from pathlib import Path

from chpce_lab.analysis.comparison.contrasts import DEFAULT_MARGIN
from chpce_lab.errors import LabError, suggest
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
