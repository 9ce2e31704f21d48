"""The columns that a history has beyond those of the verdict table."""

import pandas as pd

from chpce_lab.analysis.table.wording import dimensions

STARTED, CHANGED, DIFFERS = "started", "changed", "differs"
STEP, MACHINE_CHANGED, MACHINE_STEP = "step size", "machine changed", "machine step"
BASELINE_LOW, BASELINE_HIGH = "baseline low", "baseline high"
ROW, NEWEST, SLOWDOWN = "row number", "is newest", "lasting slowdown"
HISTORY_COLUMNS = (
    *(STARTED, CHANGED, DIFFERS, STEP, MACHINE_CHANGED, MACHINE_STEP),
    *(BASELINE_LOW, BASELINE_HIGH, ROW, NEWEST, SLOWDOWN),
)


def row_dimensions(table: pd.DataFrame) -> list[str]:
    """Return the columns that came from the data's dimensions."""
    return [name for name in dimensions(table) if name not in HISTORY_COLUMNS]


def naming_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns that a reader needs to tell the rows apart."""
    dims = row_dimensions(table)
    telling = [name for name in dims if name == "env" or table[name].nunique(dropna=False) > 1]
    return ["benchmark", "variant", "metric", *telling]
