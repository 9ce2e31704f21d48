"""Summaries of repeated measurements, and of a verdict table's rows."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.analysis.stats.summaries import SUMMARIES, SummaryArrays, summarize_array
from chpce_lab.errors import LabError, suggest


def summarize(metric: xr.DataArray, summary: str = "median") -> xr.Dataset:
    """Summarize a metric over its repetitions.

    Parameters
    ----------
    metric : xarray.DataArray
        Values with the dimension `rep`. NaN is left out.
    summary : {"median", "iqr", "mean"}
        - `median`: the median, and the median absolute deviation.
        - `iqr`: the median and standard deviation of the values within 1.5 IQR of the quartiles.
        - `mean`: the mean, and half of its 95% t interval.

    Returns
    -------
    xarray.Dataset
        `center` and `spread`; `low` and `high`, which are `center` minus and plus `spread`; and
        `kept` and `dropped`, which count values.

    Examples
    --------
    >>> found = summarize(xr.DataArray([9.0, 10.0, 10.0, 11.0, 50.0], dims="rep"), "iqr")
    >>> float(found.center), int(found.dropped)
    (10.0, 1)
    """
    if "rep" not in metric.dims:
        raise LabError(f"{metric.name!r} has no dimension 'rep' to summarize. Pass the raw values.")
    check_summary(summary)
    center, spread, kept, dropped = xr.apply_ufunc(
        lambda values: tuple(summarize_array(values, summary)),
        metric,
        input_core_dims=[["rep"]],
        output_core_dims=[[]] * len(SummaryArrays._fields),
        keep_attrs=False,
    )
    measured = {"center": center, "spread": spread, "low": center - spread, "high": center + spread}
    variables = {name: part.assign_attrs(metric.attrs) for name, part in measured.items()}
    return xr.Dataset({**variables, "kept": kept, "dropped": dropped}, attrs={"summary": summary})


def density(values: ArrayLike, points: int = 200) -> tuple[Floats, Floats]:
    """Estimate the density of some values with a Gaussian kernel.

    Parameters
    ----------
    values : array_like
        Of any shape. What is not finite is left out.
    points : int
        The number of positions.

    Returns
    -------
    positions, heights : ndarray
        Both are empty if the values do not vary.
    """
    from scipy.stats import gaussian_kde

    sample = np.asarray(values, dtype=np.float64).ravel()
    sample = sample[np.isfinite(sample)]
    if len(np.unique(sample)) < 2:
        return np.empty(0), np.empty(0)
    kernel = gaussian_kde(sample)
    padding = 3 * np.sqrt(kernel.covariance[0, 0])
    positions = np.linspace(sample.min() - padding, sample.max() + padding, points)
    return positions, kernel(positions)


def geometric_mean(table: pd.DataFrame, by: str | list[str] = "env") -> pd.DataFrame:
    """Summarize rows of `compare` by the geometric mean of their costs.

    A row's cost is `env/base` for times and `base/env` for rates, so above 1 is worse. Unlike a
    mean of overheads, this ranks environments the same whichever of them is the baseline.

    Parameters
    ----------
    table : pandas.DataFrame
        Rows from `compare`.
    by : str or list of str
        The columns to group by.

    Returns
    -------
    pandas.DataFrame
        `cost` and the number of `rows`, for each group.

    References
    ----------
    Fleming, P. J. and Wallace, J. J. (1986). How not to lie with statistics: the correct way to
    summarize benchmark results. Communications of the ACM 29(3), 218-221.

    Examples
    --------
    >>> table = pd.DataFrame({"env": "vm", "better": "lower", "overhead": [0.0, 3.0]})
    >>> geometric_mean(table)["cost"].round(6).to_dict()
    {'vm': 2.0}
    """
    overhead = table["overhead"].to_numpy(dtype=float)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_cost = np.where(table["better"] == "lower", np.log1p(overhead), -np.log1p(-overhead))
    groups = table.assign(cost=log_cost).groupby(by, sort=False, dropna=False)["cost"]
    return pd.DataFrame({"cost": np.exp(groups.mean()), "rows": groups.count()})


def better_of(metric: xr.DataArray) -> str:
    """Return `higher` or `lower`. It is never guessed, since a wrong guess reverses verdicts."""
    better = metric.attrs.get("better")
    if better not in ("higher", "lower"):
        raise LabError(
            f"The metric {metric.name!r} does not say which way is better. "
            "Set its attrs['better'] to 'higher' or 'lower'."
        )
    return str(better)


def check_summary(summary: str) -> None:
    """Raise LabError unless there is a summary of this name."""
    if summary not in SUMMARIES:
        raise LabError(f"There is no summary {summary!r}. {suggest(summary, SUMMARIES)}")
