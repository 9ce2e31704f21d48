"""A history as an xarray Dataset."""

import pandas as pd
import xarray as xr

from chpce_lab.analysis.history import columns
from chpce_lab.analysis.table.wording import describe

_VARIABLES = (
    *("overhead", "low", "high", "value", "baseline", columns.BASELINE_LOW, columns.BASELINE_HIGH),
    *("rounds", "verdict", "margin", columns.DIFFERS, columns.STEP, columns.MACHINE_STEP),
)
_FLAGS = (columns.CHANGED, columns.MACHINE_CHANGED)
_OF_A_ROW = ("against", "units", "better", "headline", "emulated", "oversubscribed")


def history_dataset(table: pd.DataFrame) -> xr.Dataset:
    """Return a history over the dimensions `row` and `result`.

    Parameters
    ----------
    table : pandas.DataFrame
        From `history`.

    Returns
    -------
    xarray.Dataset
        Its variables are named like the table's columns. `result` counts each row's results from
        0, and the coordinate `started` has their times in UTC. The benchmark, the metric and each
        dimension of the table are coordinates along `row`.

    Examples
    --------
    >>> from chpce_lab import history
    >>> from chpce_lab.shipped import shipped
    >>> history_dataset(history(shipped("data") / "sample"))["overhead"].dims
    ('row', 'result')
    """
    index = pd.MultiIndex.from_arrays(
        [table[columns.ROW], table.groupby(columns.ROW).cumcount()], names=["row", "result"]
    )
    dated = table.assign(**{columns.STARTED: table[columns.STARTED].dt.tz_convert(None)})
    dataset = dated[[*_VARIABLES, *_FLAGS, columns.STARTED]].set_index(index).to_xarray()
    rows = table.groupby(columns.ROW).tail(1).sort_values(columns.ROW)
    names = ["benchmark", "variant", "metric", *columns.row_dimensions(table), *_OF_A_ROW]
    naming = columns.naming_columns(table)
    if rows.duplicated(naming).any():  # A study changed its baseline, or a metric's meaning.
        naming += ["against", "units", "better"]
    # A parameter may have the name of one of the two dimensions.
    free = {name: f"parameter {name}" if name in dataset.dims else name for name in names}
    return (
        dataset.assign({flag: dataset[flag].isin([True]) for flag in _FLAGS})
        .set_coords(columns.STARTED)
        .assign_coords({free[name]: ("row", rows[name].to_numpy()) for name in names})
        .assign_coords(row=[describe(row, naming) for row in rows.to_dict("records")])
    )
