"""Every run as a dot, for a metric that has no dimension to draw it against."""

import math

import pandas as pd
import seaborn as sns
import xarray as xr
from matplotlib.axes import Axes

from chpce_lab.analysis.table.wording import number
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import axes, points
from chpce_lab.plots.drawing.canvas import Plot, add_panels, new_plot
from chpce_lab.plots.style import Styles, house_style, styles_for


@house_style()
def repetitions(metric: xr.DataArray, *, styles: Styles | None = None) -> Plot:
    """Draw each environment's runs as dots with their median, in a panel for each position.

    Parameters
    ----------
    metric : xarray.DataArray
        A variable of a store's dataset, with the dimensions `env` and `rep`.
    styles : mapping of str to Style, optional
        Each environment's colour and marker, from `env_styles`.

    Returns
    -------
    Plot
        The figure. Its `data` is the table that it draws.

    Examples
    --------
    >>> import chpce_lab as lab
    >>> triad = lab.open_store("data/sample").dataset("micro-stream")["triad"]
    >>> len(repetitions(triad).data) == int(triad.count())
    True
    """
    data = points.trial_points(metric)
    styles = styles_for(metric["env"].to_numpy(), styles)
    dimensions = [name for name in metric.dims if name not in ("env", "rep")]
    every_panel = points.split_panels(data, dimensions)
    panels = every_panel[: points.MOST_PANELS]
    columns = min(len(panels), 2)
    counts = points.count_text(data.groupby(["env", *dimensions]).size())
    notes = [
        f"One dot for each of {counts} runs; the large marker and the number are their median.",
        *points.flag_notes(data, lines=False),
        points.left_out_note(every_panel),
    ]
    height = (0.95 + 0.3 * data["env"].nunique()) * math.ceil(len(panels) / columns)
    width = 6.2 + 0.05 * max(len(labels.shortened(env)) for env in data["env"].unique())
    size = (width * (1 if columns == 1 else 1.6), height)
    plot = new_plot(data, labels.metric_title(metric), {}, notes, size)
    for panel, (position, rows) in zip(add_panels(plot, len(panels), columns), panels, strict=True):
        _draw_panel(panel, rows, styles)
        title = points.panel_title((position, rows), metric.attrs.get("tool"))
        panel.set_title(labels.wrapped(title, 50 if columns == 1 else 40), loc="left", y=1)
        panel.set_xlabel(labels.literal(labels.value_axis(metric)))
    return plot


def _draw_panel(panel: Axes, rows: pd.DataFrame, styles: Styles) -> None:
    values = rows["value"].to_numpy()
    if wide := axes.is_wide(values):
        panel.set_xscale("log")
    by_env = dict(list(rows.groupby("env")))
    envs = [env for env in styles if env in by_env]
    for row, env in enumerate(envs):
        runs, colour = by_env[env], styles[env].colour
        # The jitter follows the run order, so that the figure is reproducible.
        heights = row + 0.5 * (runs["rep"].rank() / (len(runs) + 1) - 0.5)
        panel.plot(runs["value"], heights, ".", color=colour, alpha=0.55, ms=6, mew=0, gid=env)
        median = runs["value"].median()
        panel.plot(median, row, clip_on=False, **styles[env].look(any(runs["oversubscribed"]), 7))
        panel.text(1.02, row, number(median), va="center", transform=panel.get_yaxis_transform())
    panel.set_xlim(axes.value_limits(values.min(), values.max(), wide))
    panel.set_ylim(len(envs) - 0.5, -0.5)
    panel.set_yticks(range(len(envs)), map(labels.literal, points.legend_entries(rows, styles)))
    panel.tick_params(axis="y", length=0, pad=7)
    panel.grid(axis="x")
    axes.number_ticks(panel.xaxis)
    sns.despine(ax=panel, left=True)
