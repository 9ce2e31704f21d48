"""From a marker or a row of verdicts to the dataset, cell and trial behind it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import xarray as xr

from chpce_lab.analysis.table.wording import label
from chpce_lab.errors import SelectionError
from chpce_lab.explorer.views import Snapshot, View
from chpce_lab.report.selection.arrays import without_holes


class Place(NamedTuple):
    """One position of a metric. `at` has a value of each dimension, and `rep` names one trial."""

    benchmark: str
    part: int
    metric: str
    at: dict[str, Any]
    cell: str
    rep: int

    def is_in(self, view: View) -> bool:
        """Tell whether a view shows it."""
        same = self[:3] == (view.benchmark, view.part, view.metric)
        return same and all(self.at[dim] in values for dim, values in view.selection.items())


def locate(snapshot: Snapshot, point: Mapping[Any, Any]) -> Place:
    """Find a `benchmark`'s `metric` at a point's coordinates.

    Without `rep`, the trial is the one nearest to the median.
    """
    benchmark, metric = point["benchmark"], point["metric"]
    for name, part in (at for _, at in snapshot.parts() if at[0] == benchmark):
        values = snapshot.dataset(name, part).get(metric)
        if values is not None and (values := _at(values, point)).count():
            for dim in (dim for dim in values.dims if dim != "rep"):
                values = without_holes(values).isel({dim: 0})
            nearest = abs(values - values.median()).idxmin("rep").item()
            at = {str(d): values[d].item() for d in snapshot.dataset(name, part)[metric].dims[:-1]}
            return Place(name, part, metric, at, str(values["cell"].item()), int(nearest))
    raise SelectionError(f"The newest variant of {benchmark} has no value of {metric} there.")


def _at(values: xr.DataArray, point: Mapping[Any, Any]) -> xr.DataArray:
    # By text, since a table holds whole numbers as floats in a column that has gaps.
    wanted = {dim: text for dim in values.dims if (text := label(point.get(dim)))}
    return values.isel(
        {
            dim: [label(v) == text for v in values[dim].values.tolist()]
            for dim, text in wanted.items()
        }
    )
