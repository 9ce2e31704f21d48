"""Turning cells and their trials into an xarray Dataset."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from chpce_lab.store.datasets.steps import with_steps
from chpce_lab.store.journal import Record
from chpce_lab.store.records import STOPPING_RULE, Cell
from chpce_lab.store.results import BenchmarkResults

MAX_VALUES = 20_000_000
_SMALL = 100_000
_MIN_FILL = 0.1


class Axis:
    """A dimension's labels: numbers in rising order, or else text in the order given.

    `place` maps each of the given values to its index in `labels`.
    """

    def __init__(self, values: Iterable[Any]) -> None:
        distinct = list(dict.fromkeys(values))
        numeric = all(isinstance(v, int | float) and not isinstance(v, bool) for v in distinct)
        self.labels = sorted(distinct) if numeric else list(dict.fromkeys(map(as_label, distinct)))
        places = {label: place for place, label in enumerate(self.labels)}
        self.place = {value: places[value if numeric else as_label(value)] for value in distinct}

    def __len__(self) -> int:
        return len(self.labels)


def as_label(value: Any) -> str:
    """Return a parameter's value as a label of a text coordinate."""
    if value is None:
        return "default"
    return str(value).lower() if isinstance(value, bool) else str(value)


class DenseGrid:
    """Cells laid out on the dimensions of one dataset, whose size is known before it is built."""

    def __init__(
        self, results: BenchmarkResults, cells: Sequence[Cell], dims: Sequence[str] = ()
    ) -> None:
        self._results, self.cells = results, cells
        self.axes = {
            name: Axis(cell.value_of(name) for cell in cells)
            for name in dims or ("env", "arch", "threads", *results.swept)
        }
        self._trials = [trial for cell in cells for trial in results.counted[cell.id]]
        self._reps = Axis(trial["rep"] for trial in self._trials)
        self._metrics = {name: spec for cell in cells for name, spec in cell.metrics.items()}
        self._found = _values_by_metric(self._trials)
        positions: dict[str, list[Any]] = defaultdict(list)
        envs = len({cell.env for cell in cells})
        for metric, found in self._found.items():
            if found.has_sparse_keys(len(self._reps) * envs):
                self._metrics[metric] = found.join_keys(self._metrics[metric])
            for key in found.key_names:
                positions[key] += [keys.get(key) for keys in found.keys]
        self._key_axes = {key: Axis(values) for key, values in positions.items()}

    @property
    def size(self) -> int:
        """How many values the dataset would hold, NaN included."""
        per_trial = sum(
            math.prod(len(self._key_axes[key]) for key in self._found[metric].key_names)
            for metric in self._metrics
        )
        return math.prod(map(len, self.axes.values())) * len(self._reps) * (per_trial + 2)

    @property
    def is_sparse(self) -> bool:
        """Whether it is large and most of it would be NaN."""
        stored = sum(len(found.values) for found in self._found.values())
        return self.size > max(_SMALL, stored / _MIN_FILL)

    def dataset(self) -> xr.Dataset:
        """Build the dataset, with NaN where there is no value."""
        places = {
            cell.id: [axis.place[cell.value_of(name)] for name, axis in self.axes.items()]
            for cell in self.cells
        }
        cell_index = np.array(list(places.values())).T
        counts = [len(self._results.counted[cell.id]) for cell in self.cells]
        reps = [self._reps.place[trial["rep"]] for trial in self._trials]
        trial_index = np.vstack([np.repeat(cell_index, counts, axis=1), reps])

        axes = {**self.axes, **self._key_axes, "rep": self._reps}
        coords: dict[str, Any] = {name: axis.labels for name, axis in axes.items()}
        for name, (values, fill_value) in self._cell_coordinates().items():
            coords[name] = _scatter(self.axes, cell_index, values, fill_value)
        for name, values in self._designs().items():
            coords[name] = _scatter(self.axes, cell_index, values, "")
        for name in ("round", "instance"):
            values = [trial[name] for trial in self._trials]
            coords[name] = _scatter({**self.axes, "rep": self._reps}, trial_index, values, "")
        metrics = {}
        for name in self._metrics:
            metrics[name], steps = self._variables(name, trial_index)
            coords |= with_steps(name, metrics[name], steps.data) if steps is not None else {}
        return xr.Dataset(metrics, coords)

    def _cell_coordinates(self) -> dict[str, tuple[list[Any], Any]]:
        results = self._results
        rules = [results.contexts[results.counted[cell.id][-1]["context"]] for cell in self.cells]
        return {
            "cell": ([cell.id for cell in self.cells], ""),
            "binary": ([cell.binary[:16] for cell in self.cells], ""),
            "emulated": ([cell.emulated for cell in self.cells], False),
            "oversubscribed": ([cell.oversubscribed for cell in self.cells], False),
            "min_rounds": ([rule.min_rounds for rule in rules], 0),
            "max_rounds": ([rule.max_rounds for rule in rules], 0),
            STOPPING_RULE: ([rule.rule for rule in rules], ""),
        }

    def _designs(self) -> dict[str, list[str]]:
        """Return the coordinates that only a study with `interleave: slices` has."""
        designs = [self._results.design(cell.id) for cell in self.cells]
        reasons = [self._results.unsliced.get(cell.id, "") for cell in self.cells]
        asked_for_slices = "slices" in designs or any(reasons)
        # A parameter cannot have a hyphen in its name, and a NetCDF coordinate cannot have a space.
        return {"round-design": designs, "why-not-sliced": reasons} if asked_for_slices else {}

    def _variables(
        self, metric: str, trial_index: NDArray[np.int64]
    ) -> tuple[xr.Variable, xr.Variable | None]:
        """Return a metric's values, and their steps if any is known."""
        found, spec = self._found[metric], self._metrics[metric]
        key_axes = {key: self._key_axes[key] for key in found.key_names}
        *cell_index, reps = trial_index[:, found.trials]
        key_index = [
            [axis.place[keys.get(k)] for keys in found.keys] for k, axis in key_axes.items()
        ]
        axes = {**self.axes, **key_axes, "rep": self._reps}
        index = [*cell_index, *map(np.array, key_index), reps]
        variable = _scatter(axes, index, found.values, np.nan)
        variable.attrs = {
            "units": spec["unit"],
            "better": spec["better"],
            "headline": int(spec["headline"]),
            **{f"headline_{key}": list(at) for key, at in spec["headline_at"].items()},
        }
        steps = np.array(found.steps, dtype=np.float64)
        return variable, None if np.isnan(steps).all() else _scatter(axes, index, steps, np.nan)


class _MetricValues:
    """One metric's values, with the trial and the keys of each."""

    def __init__(self) -> None:
        self.trials: list[int] = []
        self.values: list[float] = []
        self.steps: list[float] = []
        self.keys: list[Mapping[str, Any]] = []
        self.key_names: list[str] = []

    def has_sparse_keys(self, trials: int) -> bool:
        """Whether its keys span too large a grid, as a job's id, start and end would."""
        if len(self.key_names) < 2:
            return False
        grid = math.prod(len({keys.get(name) for keys in self.keys}) for name in self.key_names)
        return grid * trials > MAX_VALUES and grid * _MIN_FILL > len(self.keys)

    def join_keys(self, spec: Mapping[str, Any]) -> dict[str, Any]:
        """Make one dimension of all its keys, and return the metric's description for that."""
        joined, at = "_".join(self.key_names), spec["headline_at"]
        labels = [" ".join(as_label(keys.get(n)) for n in self.key_names) for keys in self.keys]
        headline = {
            label: None
            for label, keys in zip(labels, self.keys, strict=True)
            if all(keys.get(name) in chosen for name, chosen in at.items())
        }
        self.keys, self.key_names = [{joined: label} for label in labels], [joined]
        return {**spec, "headline_at": {joined: list(headline)} if at else {}}


def _values_by_metric(trials: Sequence[Record]) -> dict[str, _MetricValues]:
    by_metric: dict[str, _MetricValues] = defaultdict(_MetricValues)
    no_keys: Mapping[str, Any] = {}
    for number, trial in enumerate(trials):
        if trial["status"] == "ok":
            for entry in trial["values"]:
                found = by_metric[entry[0]]
                found.trials.append(number)
                found.values.append(entry[1])
                found.keys.append(entry[2] if len(entry) > 2 else no_keys)
                found.steps.append(entry[3] if len(entry) > 3 else math.nan)
    for found in by_metric.values():
        found.key_names = list(dict.fromkeys(key for keys in found.keys for key in keys))
    return by_metric


def _scatter(axes: Mapping[str, Axis], index: Any, values: Any, fill_value: Any) -> xr.Variable:
    shape = [len(axis) for axis in axes.values()]
    array = np.full(shape, fill_value, dtype=object if fill_value == "" else None)
    array[tuple(index)] = values
    # Fixed-width text, because xarray would convert an object array to pandas' string type.
    return xr.Variable(list(axes), array.astype(str) if fill_value == "" else array)
