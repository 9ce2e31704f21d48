"""The summaries of repeated measurements that papers in this field use."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from chpce_lab.analysis.stats.arrays import Floats, Ints, count
from chpce_lab.errors import LabError, suggest


class Summary(NamedTuple):
    """What a summary makes of the last axis. `kept` and `dropped` count values."""

    center: Floats
    spread: Floats
    kept: Ints
    dropped: Ints


def summarize(metric: xr.DataArray, summary: str = "median") -> xr.Dataset:
    """Reduce `rep` to the variables `center`, `spread`, `low`, `high`, `kept` and `dropped`.

    - `median`: the median; `spread` is the median absolute deviation.
    - `iqr`: the median and standard deviation of the values within 1.5 IQR of the quartiles.
    - `mean`: the mean; `spread` is half of its 95% t interval.

    `low` and `high` are `center` minus and plus `spread`, for error bars.

    >>> found = summarize(xr.DataArray([9.0, 10.0, 10.0, 11.0, 50.0], dims="rep"), "iqr")
    >>> float(found.center), int(found.dropped)
    (10.0, 1)
    """
    if "rep" not in metric.dims:
        raise LabError(f"{metric.name!r} has no dimension 'rep' to summarize. Pass the raw values.")
    center, spread, kept, dropped = xr.apply_ufunc(
        lambda values: tuple(summarize_array(values, summary)),
        metric,
        input_core_dims=[["rep"]],
        output_core_dims=[[]] * len(Summary._fields),
        keep_attrs=False,
    )
    measured = {"center": center, "spread": spread, "low": center - spread, "high": center + spread}
    variables = {name: part.assign_attrs(metric.attrs) for name, part in measured.items()}
    return xr.Dataset({**variables, "kept": kept, "dropped": dropped}, attrs={"summary": summary})


def summarize_array(values: ArrayLike, summary: str) -> Summary:
    """Return the named summary of the last axis, leaving out NaN."""
    if summary not in SUMMARIES:
        raise LabError(f"There is no summary {summary!r}. {suggest(summary, SUMMARIES)}")
    with warnings.catch_warnings():
        # numpy warns of rows with too few values; NaN is the answer that is wanted for them.
        warnings.simplefilter("ignore", RuntimeWarning)
        return SUMMARIES[summary](np.asarray(values, dtype=np.float64))


def density(values: ArrayLike, points: int = 200) -> tuple[Floats, Floats]:
    """Return positions and the kernel density there; both are empty if the values do not vary."""
    from scipy.stats import gaussian_kde

    sample = np.asarray(values, dtype=np.float64).ravel()
    sample = sample[np.isfinite(sample)]
    if len(np.unique(sample)) < 2:
        return np.empty(0), np.empty(0)
    kernel = gaussian_kde(sample)
    reach = 3 * np.sqrt(kernel.covariance[0, 0])
    positions = np.linspace(sample.min() - reach, sample.max() + reach, points)
    return positions, kernel(positions)


def geometric_mean(table: pd.DataFrame, by: str | list[str] = "env") -> pd.DataFrame:
    """Summarize rows of `compare` across metrics: `cost`, their geometric mean, and `rows`.

    A row's cost is `env/base` for times and `base/env` for rates, so above 1 is worse. Unlike a
    mean of overheads, it ranks environments the same whichever of them is the baseline.
    """
    overhead = table["overhead"].to_numpy(dtype=float)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_cost = np.where(table["better"] == "lower", np.log1p(overhead), -np.log1p(-overhead))
    groups = table.assign(cost=log_cost).groupby(by, sort=False, dropna=False)["cost"]
    return pd.DataFrame({"cost": np.exp(groups.mean()), "rows": groups.count()})


def _median(values: Floats) -> Summary:
    center = np.nanmedian(values, axis=-1, keepdims=True)
    kept = count(values)
    deviation = np.nanmedian(np.abs(values - center), axis=-1)
    return Summary(center[..., 0], deviation, kept, np.zeros_like(kept))


def _median_within_fences(values: Floats) -> Summary:
    first, third = np.nanquantile(values, [0.25, 0.75], axis=-1, keepdims=True)
    reach = 1.5 * (third - first)
    inliers = np.where((values >= first - reach) & (values <= third + reach), values, np.nan)
    deviation = np.nanstd(inliers, axis=-1, ddof=1)
    kept = count(inliers)
    return Summary(np.nanmedian(inliers, axis=-1), deviation, kept, count(values) - kept)


def _mean(values: Floats) -> Summary:
    from scipy.special import stdtrit

    kept = count(values)
    half_width = stdtrit(kept - 1, 0.975) * np.nanstd(values, axis=-1, ddof=1) / np.sqrt(kept)
    return Summary(np.nanmean(values, axis=-1), half_width, kept, np.zeros_like(kept))


SUMMARIES: dict[str, Callable[[Floats], Summary]] = {
    "median": _median,
    "iqr": _median_within_fences,
    "mean": _mean,
}


def better_of(metric: xr.DataArray) -> str:
    """Return `higher` or `lower`. A guess here would turn every verdict around."""
    better = metric.attrs.get("better")
    if better not in ("higher", "lower"):
        raise LabError(
            f"The metric {metric.name!r} does not say which way is better. "
            "Set its attrs['better'] to 'higher' or 'lower'."
        )
    return str(better)
