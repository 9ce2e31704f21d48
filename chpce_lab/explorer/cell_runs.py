"""The figure of one cell's runs, which the Trials tab shows above their list."""

from typing import Any, NamedTuple

import numpy as np

from chpce_lab import plots
from chpce_lab.analysis.names import in_display_unit
from chpce_lab.explorer import copied_code
from chpce_lab.explorer.picture import Picture
from chpce_lab.explorer.views import Snapshot, View
from chpce_lab.report.selection.arrays import at_headline, without_holes


class CellRuns(NamedTuple):
    """The figure of a cell's runs at one position, with its code and the unit that it shows."""

    picture: Picture | None
    at: dict[str, Any]
    unit: str
    code: list[str]


def cell_runs(
    snapshot: Snapshot, view: View, cell: str | None, keys: tuple[tuple[str, Any], ...]
) -> CellRuns:
    """Draw a cell's runs beside the baseline's. `keys` choose among its sizes or other keys."""
    results, nothing = snapshot.results[view.benchmark], CellRuns(None, dict(keys), "", [])
    if cell not in results.counted:
        return nothing
    own, dataset = results.cells[cell], snapshot.dataset(view.benchmark, view.part)
    source = copied_code.dataset_of(view)
    if cell not in dataset["cell"].to_numpy():
        dataset = snapshot.page.store.dataset(view.benchmark, cell=cell)
        source = f"store.dataset({view.benchmark!r}, cell={cell!r})"
    if view.metric not in dataset:
        return nothing
    metric, cells = dataset[view.metric], dataset["cell"]
    place = dict(zip(cells.dims, np.argwhere(cells.to_numpy() == cell)[0], strict=True))
    metric = metric.isel({dim: [index] for dim, index in place.items() if dim != "env"})
    metric = metric.sel(env=metric["env"].isin([view.baseline, own.env]))
    others = [dim for dim in metric.dims if dim not in (*place, "rep")]
    metric = metric.sel({dim: metric[dim] == value for dim, value in keys if dim in others})
    if not metric.sel(env=own.env).count():
        return nothing
    metric = at_headline(without_holes(metric))
    for dim in others:
        metric = without_holes(metric.isel({dim: [-1]}))
    at = {str(dim): metric[dim].item() for dim in metric.dims if dim not in ("env", "rep")}
    about = {"benchmark": view.benchmark, "metric": view.metric, **at}
    figure = plots.repetitions(metric, styles=snapshot.page.styles)
    # A click is looked up in the newest variant.
    picture = Picture(figure, about if source == copied_code.dataset_of(view) else None, own.tool)
    call = "plots.repetitions(metric, styles=styles)"
    code = [
        copied_code.chosen_metric(source, dataset, metric),
        *copied_code.saved_figure(call, view.benchmark, view.metric, own.env, "runs"),
    ]
    unit = in_display_unit(metric).attrs["units"]
    return CellRuns(picture, at | {"env": metric["env"].to_numpy().tolist()}, unit, code)
