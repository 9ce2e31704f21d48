"""From labelled datasets to plain arrays: one row per comparison, lined up round by round."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from chpce_lab.analysis.descriptive.summaries import better_of
from chpce_lab.analysis.stats.arrays import Bools, Floats, Ints, count
from chpce_lab.analysis.stats.multiplicity import confirmation_rates
from chpce_lab.analysis.stats.replicates import NO_ID
from chpce_lab.analysis.stats.rules import StoppingRule, stored_rule
from chpce_lab.analysis.table.columns import BETWEEN_STORES, CELL_COLUMNS, COLUMNS
from chpce_lab.errors import LabError
from chpce_lab.store.datasets.steps import STEP, step_coordinate
from chpce_lab.store.records import HEADLINE_ROWS, OTHER_ROWS, STOPPING_RULE

_TIME_UNITS = ("h", "min", "s", "ms", "us", "µs", "ns")


@dataclass(frozen=True)
class Contrast:
    """A baseline and what is compared with it.

    The two datasets have the same dimensions. On the dimension `along`, the baseline has a single
    position, whose label is `against`.
    """

    baseline: xr.Dataset
    others: xr.Dataset
    along: str
    against: Any
    margin: float


@dataclass(frozen=True)
class Samples:
    """The values of some rows of the table.

    Attributes
    ----------
    labels : pandas.DataFrame
        The columns that identify each row.
    baseline, values : ndarray
        [rows, rep]. In a paired row, the same column of both is one round.
    paired : ndarray
        Whether each row is paired.
    baseline_boots, value_boots : ndarray
        [rows, rep], a code for the VM boot of each trial.
    rules : list of StoppingRule
        Each row's rule.
    confirmation_rates : ndarray
        Each row's share of its study's error rate. NaN for data that come from no store.
    steps : ndarray
        [rows, 2], the printed precision of the baseline and of the values. NaN where unknown.
    """

    labels: pd.DataFrame
    baseline: Floats
    values: Floats
    paired: Bools
    baseline_boots: Ints
    value_boots: Ints
    rules: list[StoppingRule]
    confirmation_rates: Floats
    steps: Floats


def line_up(contrast: Contrast) -> list[Samples]:
    """Return the contrast's rows, one batch for each set of metrics with the same dimensions."""
    by_dims: dict[tuple[Hashable, ...], list[Hashable]] = {}
    for name, metric in contrast.others.data_vars.items():
        dims = sorted((d for d in metric.dims if d != "rep"), key=lambda d: d != contrast.along)
        by_dims.setdefault(tuple(dims), []).append(name)
    batches = (_samples(contrast, dims, names) for dims, names in by_dims.items())
    return [batch for batch in batches if len(batch.labels)]


class _Side:
    """One dataset, read as arrays whose rows run over the given dimensions."""

    def __init__(self, dataset: xr.Dataset, sizes: dict[Hashable, int]) -> None:
        self._variables = dataset.variables
        self._row_sizes = sizes
        self._trial_sizes = {**sizes, "rep": dataset.sizes["rep"]}

    def values(self, names: list[Hashable]) -> Floats:
        """Return [rows, rep] of each metric, one below the other."""
        stacked = np.concatenate([self.per_trial(name, np.nan) for name in names], dtype=np.float64)
        return np.where(np.isfinite(stacked), stacked, np.nan)

    def steps(self, names: list[Hashable]) -> Floats:
        """Return the step of each row, in the order of `values`."""
        steps = []
        for name in names:
            everywhere = self._variables[name].attrs.get(STEP, np.nan)
            if not isinstance(everywhere, Real) or everywhere < 0:
                raise LabError(f"The {STEP} of {name} is {everywhere!r}. Give a number from 0 up.")
            steps.append(self.per_row(step_coordinate(name), float(everywhere)))
        return np.concatenate(steps, dtype=np.float64)

    def per_trial(self, name: Hashable, default: object) -> NDArray[Any]:
        return self._broadcast(name, default, self._trial_sizes).reshape(
            -1, self._trial_sizes["rep"]
        )

    def per_row(self, name: str, default: object) -> NDArray[Any]:
        return self._broadcast(name, default, self._row_sizes).ravel()

    def rules(self) -> list[StoppingRule]:
        ends = (self.per_row(end, 0).astype(int).tolist() for end in ("min_rounds", "max_rounds"))
        return list(map(stored_rule, self.per_row(STOPPING_RULE, "").tolist(), *ends))

    def study_rows(self) -> Ints:
        """Return [rows, 2]: how many headline rows and others share each row's error rate."""
        counts = [self.per_row(name, 0) for name in (HEADLINE_ROWS, OTHER_ROWS)]
        return np.column_stack(counts).astype(np.int64)

    def _broadcast(
        self, name: Hashable, default: object, sizes: dict[Hashable, int]
    ) -> NDArray[Any]:
        variable: Any = self._variables.get(name)
        if variable is None or not set(variable.dims) <= set(sizes):
            variable = xr.Variable((), default)
        values = variable.set_dims(tuple(sizes)).to_numpy()
        if values.dtype.kind in "OU":
            # Broadcast references to the ids, which is far cheaper than copying their characters.
            values = values.astype(object)
        values = np.where(pd.isna(values), np.asarray(default), values)
        return np.broadcast_to(values, tuple(sizes.values()))


def _samples(contrast: Contrast, dims: tuple[Hashable, ...], names: list[Hashable]) -> Samples:
    def for_each_metric(array: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([array] * len(names))

    sizes = {dim: contrast.others.sizes[dim] for dim in dims}
    sides = base, other = [_Side(ds, sizes) for ds in (contrast.baseline, contrast.others)]
    labels = _labels(contrast, dims, names)
    for flag in ("emulated", "oversubscribed"):
        labels[flag] = for_each_metric(np.any([s.per_row(flag, False) == 1 for s in sides], axis=0))
    for column, side in zip(CELL_COLUMNS, sides, strict=True):
        labels[column] = for_each_metric(side.per_row("cell", ""))
    for column, of_rows in _designs(base, other).items():
        labels[column] = for_each_metric(of_rows)

    baseline, values = base.values(names), other.values(names)
    wanted = (count(baseline) + count(values)) > 0
    if contrast.along != BETWEEN_STORES and "cell" in contrast.others.coords:
        # Where studies share a store, some positions belong to no study. They are not missing.
        wanted &= labels["value_cell"].to_numpy() != ""

    def of_wanted_rows(array: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(for_each_metric(array)[wanted])

    partner = of_wanted_rows(_partners(*_round_codes(contrast, sides)))
    paired = np.asarray((partner != NO_ID).any(axis=1))
    column_of = np.where(paired[:, None], partner, np.arange(partner.shape[1]))
    unmatched = column_of == NO_ID
    base_boots, boots = map(of_wanted_rows, _codes(*(s.per_trial("instance", "") for s in sides)))
    # A baseline also runs beside other treatments, so the side with fewer trials speaks for a row.
    base_trials, trials = ((side.per_trial("round", "") != "").sum(axis=1) for side in sides)
    surplus = (base_trials - trials).tolist()
    rules = list(map(_rule_of_row, base.rules(), other.rules(), surplus)) * len(names)
    of_baseline, of_others = (side.study_rows() for side in sides)
    study_rows = np.select(
        [
            (base_trials < trials)[:, None] & of_baseline.any(axis=1, keepdims=True),
            (base_trials > trials)[:, None] & of_others.any(axis=1, keepdims=True),
        ],
        [of_baseline, of_others],
        np.maximum(of_baseline, of_others),
    )
    if contrast.along not in ("env", contrast.others.attrs.get("sweep")):
        # The study did not ask this, and its baselines have rows too: at most twice as many.
        study_rows *= 2
    rates = [confirmation_rates(*n) if any(n) else (np.nan, np.nan) for n in study_rows.tolist()]
    steps = np.column_stack([side.steps(names) for side in sides])
    # Nothing takes no time, so times that are all 0 were rounded, for all we know to whole units.
    is_zero = ~(np.nan_to_num(baseline).any(axis=1) | np.nan_to_num(values).any(axis=1))
    steps[np.isnan(steps) & (is_zero & labels["units"].isin(_TIME_UNITS).to_numpy())[:, None]] = 1
    return Samples(
        labels=labels[wanted].reset_index(drop=True),
        baseline=np.where(unmatched, np.nan, baseline[wanted]),
        values=np.where(unmatched, np.nan, np.take_along_axis(values[wanted], column_of, axis=1)),
        paired=paired,
        baseline_boots=np.where(unmatched, NO_ID, base_boots),
        value_boots=np.where(unmatched, NO_ID, np.take_along_axis(boots, column_of, axis=1)),
        rules=list(compress(rules, wanted)),
        steps=steps[wanted],
        confirmation_rates=np.where(labels["headline"][wanted], *of_wanted_rows(np.array(rates)).T),
    )


def _designs(base: _Side, other: _Side) -> dict[str, NDArray[Any]]:
    first, second = (side.per_row("round-design", "rounds") for side in (base, other))
    agreed = np.where((first == second) | (first == ""), second, "mixed")
    earlier, own = (side.per_row("why-not-sliced", "") for side in (base, other))
    return {
        "round design": np.where(second == "", first, agreed),
        "why not sliced": np.where(own == "", earlier, own),
    }


def _rule_of_row(of_baseline: StoppingRule, own: StoppingRule, surplus: int) -> StoppingRule:
    """Return the rule of one side. `surplus` is how many more trials the baseline has."""
    if not own.max_rounds or (surplus < 0 and of_baseline.max_rounds and own.version > 1):
        return of_baseline
    return own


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
        # Two stores share no rounds. Equal ids only mean that one is a copy of the other.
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
