"""Warnings about results that a later run of the study has dropped or replaced."""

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
