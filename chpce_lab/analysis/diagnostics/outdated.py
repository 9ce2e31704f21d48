"""Warnings about results that a later run of the study has dropped or replaced."""

import os

import pandas as pd
import xarray as xr

from chpce_lab.analysis.table.wording import counted, some_of
from chpce_lab.store import Store


def dropped_envs(table: pd.DataFrame, store: Store) -> list[str]:
    """Warn of environments in the table that are no longer in their study."""
    dropped = store.dropped_environments()
    shown = [env for env in table["env"].unique() if env in dropped] if "env" in table else []
    if not shown:
        return []
    return [
        f"No longer in the study, and still judged: {some_of(shown)}. "
        "chpce compare --select env=NAMES keeps only those that you name."
    ]


def studies_of_one_name(store: Store) -> list[str]:
    """Warn of study files that still exist, and whose results a file of the same name replaced."""
    current = store.latest_runs()
    files, cells = {run.source for run in current}, {w.cell for run in current for w in run.wants}
    replaced = (
        os.path.relpath(store.path.resolve() / run.source)
        for run in {run.source: run for run in store.study_runs()}.values()
        if run.source not in files
        and any(planned.cell not in cells for planned in run.wants)
        and os.path.isfile(store.path / run.source)  # noqa: PTH113 - it never raises
    )
    if not (names := some_of(replaced)):
        return []
    return [
        f"Left out: the study in {names}, since a later run of another file had the same study "
        "name. To judge both, give each its own `name`, and run them again."
    ]


def older_variants(datasets: list[xr.Dataset]) -> list[str]:
    """Warn that these datasets have older variants, which are not compared."""
    older = {
        dataset.attrs.get("benchmark"): int(number)
        for dataset in datasets
        if (number := dataset.attrs.get("older_variants"))
    }
    if not older:
        return []
    return [
        f"Left out: {counted(sum(older.values()), 'older variant')} of {some_of(older)}, with "
        "another binary or setting. chpce compare --all-variants includes them."
    ]
