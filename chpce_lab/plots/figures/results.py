"""Choosing the figure that suits a metric's dimensions."""

from typing import Any

import xarray as xr

from chpce_lab.plots.drawing.canvas import Plot
from chpce_lab.plots.figures.lines import curves, scaling
from chpce_lab.plots.figures.repetitions import repetitions

_NOT_POSITIONS = ("env", "arch", "rep")


def results(metric: xr.DataArray, *along: str, summary: str = "median", **options: Any) -> Plot:
    """Draw a metric with `scaling`, `curves` or `repetitions`, whichever suits its dimensions.

    Parameters
    ----------
    metric : xarray.DataArray
        A variable of a store's dataset, with the dimensions `env` and `rep`.
    *along : str
        Dimensions for the horizontal axis. The first with several values is used, else
        `threads`, else any other. A metric with none gets a dot for each run.
    summary : {"median", "iqr", "mean"}
        What a marker and its bar show, as in `summarize`.
    **options
        What all three take: `styles`, `title`, `ax` and `figsize`.

    Returns
    -------
    Plot
        The figure. Its `get_label()` is the dimension that was chosen, or `runs`.

    Examples
    --------
    >>> import chpce_lab as lab
    >>> results(lab.open_store("data/sample").dataset("startup")["start"]).get_label()
    'runs'
    """
    choices = [*along, "threads", *(str(dim) for dim in metric.dims if dim not in _NOT_POSITIONS)]
    axis = next((name for name in choices if metric.sizes.get(name, 0) > 1), "")
    if axis == "threads":
        figure = scaling(metric, summary=summary, **options)
    elif axis:
        figure = curves(metric, axis, summary=summary, **options)
    else:
        figure = repetitions(metric, **options)
    figure.set_label(axis or "runs")
    return figure
