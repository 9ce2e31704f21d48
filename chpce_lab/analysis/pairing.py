"""From labelled datasets to plain arrays: one row per comparison, lined up round by round."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from chpce_lab.analysis.columns import COLUMNS
from chpce_lab.analysis.intervals import count
from chpce_lab.analysis.ranks import Bools, Floats, Ints
from chpce_lab.analysis.replicates import NO_ID
from chpce_lab.errors import LabError

BETWEEN_STORES = "store"
# They tie a row to its trials, and are dropped before the table is returned.
CELL_COLUMNS = ("baseline_cell", "value_cell")


@dataclass(frozen=True)
class Contrast:
    """Two datasets whose dimensions match, except that the baseline has one position `along`."""

    baseline: xr.Dataset
    others: xr.Dataset
    along: str
    against: Hashable
    margin: float


@dataclass(frozen=True)
class Samples:
    """The rows of a contrast. Arrays are [rows, rep]; in a paired row, a column is a round."""

    labels: pd.DataFrame
    baseline: Floats
    values: Floats
    paired: Bools
    baseline_boots: Ints
    value_boots: Ints
    rules: Ints


def better_of(metric: xr.DataArray) -> str:
    """Return `higher` or `lower`. A guess here would turn every verdict around."""
    better = metric.attrs.get("better")
    if better not in ("higher", "lower"):
        raise LabError(
            f"The metric {metric.name!r} does not say which way is better. "
            "Set its attrs['better'] to 'higher' or 'lower'."
        )
    return str(better)


def line_up(contrast: Contrast) -> list[Samples]:
    """Return the contrast's rows, one batch for each set of metrics with the same dimensions."""
    by_dims: dict[tuple[Hashable, ...], list[Hashable]] = {}
    for name, metric in contrast.others.data_vars.items():
        dims = sorted((d for d in metric.dims if d != "rep"), key=lambda d: d != contrast.along)
        by_dims.setdefault(tuple(dims), []).append(name)
    batches = (_samples(contrast, dims, names) for dims, names in by_dims.items())
    return [batch for batch in batches if len(batch.labels)]


class _Side:
    """One dataset, read as arrays whose rows run over the metrics and then over `dims`."""

    def __init__(self, dataset: xr.Dataset, sizes: dict[Hashable, int], names: list[Hashable]):
        self.variables = dataset.variables
        self.sizes = sizes
        self.names = names
        self.reps = dataset.sizes["rep"]

    def values(self) -> Floats:
        stacked = np.concatenate([self._spread(self.variables[name]) for name in self.names])
        stacked = stacked.astype(np.float64)
        return np.where(np.isfinite(stacked), stacked, np.nan)

    def per_trial(self, name: str, default: object) -> NDArray[Any]:
        variable = self.variables.get(name)
        if variable is None or not set(variable.dims) <= {*self.sizes, "rep"}:
            variable = xr.Variable((), default)
        return np.tile(self._spread(variable.fillna(default)), (len(self.names), 1))

    def per_row(self, name: str, default: object) -> NDArray[Any]:
        return self.per_trial(name, default)[:, 0]

    def _spread(self, variable: xr.Variable) -> NDArray[Any]:
        values = variable.set_dims((*self.sizes, "rep")).to_numpy()
        return np.broadcast_to(values, (*self.sizes.values(), self.reps)).reshape(-1, self.reps)


def _samples(contrast: Contrast, dims: tuple[Hashable, ...], names: list[Hashable]) -> Samples:
    sizes = {dim: contrast.others.sizes[dim] for dim in dims}
    sides = base, other = [_Side(ds, sizes, names) for ds in (contrast.baseline, contrast.others)]
    baseline, values = base.values(), other.values()
    labels = _labels(contrast, dims, names)
    for flag in ("emulated", "oversubscribed"):
        labels[flag] = (base.per_row(flag, False) == 1) | (other.per_row(flag, False) == 1)
    for column, side in zip(CELL_COLUMNS, sides, strict=True):
        labels[column] = side.per_row("cell", "").astype(str)

    wanted = (count(baseline) + count(values)) > 0
    if contrast.along != BETWEEN_STORES and "cell" in contrast.others.coords:
        # Studies that share a store leave holes in the cube, which are not missing results.
        wanted &= labels["value_cell"].to_numpy() != ""

    base_boots, boots = _codes(*(side.per_trial("instance", "") for side in sides))
    partner = _partners(*_round_codes(contrast, sides))
    paired = np.asarray((partner != NO_ID).any(axis=1))
    source = np.where(paired[:, None], partner, np.arange(other.reps))
    baseline = np.where(source == NO_ID, np.nan, baseline)
    values = np.where(source == NO_ID, np.nan, np.take_along_axis(values, source, axis=1))
    boots = np.where(source == NO_ID, NO_ID, np.take_along_axis(boots, source, axis=1))

    base_rules, rules = (
        np.column_stack([side.per_row(end, 0) for end in ("min_rounds", "max_rounds")])
        for side in sides
    )
    rules = np.where(rules[:, 1:] > 0, rules, base_rules).astype(np.int64)
    arrays = (baseline, values, paired, base_boots, boots, rules)
    return Samples(labels[wanted].reset_index(drop=True), *(array[wanted] for array in arrays))


def _labels(contrast: Contrast, dims: tuple[Hashable, ...], names: list[Hashable]) -> pd.DataFrame:
    dataset = contrast.others
    if taken := [dim for dim in dims if dim in COLUMNS]:
        raise LabError(f"The dimension {taken[0]!r} has the name of a column. Rename it.")
    index = pd.MultiIndex.from_product(
        [range(len(names)), *(dataset[dim].to_numpy() for dim in dims)], names=["metric", *dims]
    )
    labels = index.to_frame(index=False)
    metrics = [dataset[name] for name in names]
    of_row = labels["metric"].to_numpy()
    headline = np.array([bool(metric.attrs.get("headline", 1)) for metric in metrics])[of_row]
    for position, metric in enumerate(metrics):
        for dim in dims:
            if (chosen := metric.attrs.get(f"headline_{dim}")) is not None:
                headline &= (of_row != position) | labels[dim].isin(np.ravel(chosen)).to_numpy()
    control = dataset.attrs.get("control") if contrast.along == "env" else None
    is_noise_floor = bool(control) and dataset.attrs.get("baseline") in (None, contrast.against)
    return labels.assign(
        benchmark=str(dataset.attrs.get("benchmark", "")),
        variant=str(dataset.attrs.get("variant", "")),
        metric=np.array([str(name) for name in names])[of_row],
        units=np.array([str(metric.attrs.get("units", "")) for metric in metrics])[of_row],
        better=np.array([better_of(metric) for metric in metrics])[of_row],
        headline=headline,
        control=labels["env"] == control if is_noise_floor else False,
        against=[contrast.against] * len(labels),
        margin=contrast.margin,
    )


def _round_codes(contrast: Contrast, sides: list[_Side]) -> tuple[Ints, Ints]:
    base, other = _codes(*(side.per_trial("round", "") for side in sides))
    if contrast.along == BETWEEN_STORES:
        # Equal ids here mean that one store began as a copy of the other, not a shared round.
        return np.full_like(base, NO_ID), np.full_like(other, NO_ID)
    if contrast.others.attrs.get("paired") == 1 and (other == NO_ID).all():
        by_position = np.broadcast_to(np.arange(base.shape[1], dtype=np.int64), base.shape)
        return by_position, by_position
    return base, other


def _codes(baseline: NDArray[Any], others: NDArray[Any]) -> tuple[Ints, Ints]:
    ids = np.stack([baseline.astype(object), others.astype(object)])
    codes = np.where(ids == "", NO_ID, pd.factorize(ids.ravel())[0].reshape(ids.shape))
    return codes[0], codes[1]


def _partners(baseline: Ints, others: Ints) -> Ints:
    """Return, for each of the baseline's trials, the column of the same round on the other side."""
    row_offset = np.arange(len(baseline))[:, None] * (max(baseline.max(), others.max()) + 1)
    _, at_baseline, at_others = np.intersect1d(
        np.where(baseline == NO_ID, -1, baseline + row_offset),
        np.where(others == NO_ID, -2, others + row_offset),
        return_indices=True,
    )
    partner = np.full(baseline.shape, NO_ID, dtype=np.int64)
    partner.flat[at_baseline] = at_others % others.shape[1]
    return partner
