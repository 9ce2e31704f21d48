"""Every run as a dot, for a metric that has no dimension to draw it against."""

import math

import numpy as np
import pandas as pd
import seaborn as sns
import xarray as xr
from matplotlib.axes import Axes

from chpce_lab.analysis.names import in_display_unit
from chpce_lab.analysis.table.wording import number
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import axes, points
from chpce_lab.plots.drawing.canvas import Canvas, Plot, Size, Target
from chpce_lab.plots.style import Styles, styles_for

_MOST_IN_ONE_COLUMN = 6
_ROW_INCHES, _AROUND_INCHES = 0.3, 0.85


def repetitions(
    metric: xr.DataArray,
    *,
    styles: Styles | None = None,
    title: str | None = None,
    ax: Axes | None = None,
    figsize: Size | None = None,
) -> Plot:
    """Draw each environment's runs as dots with their median, in a panel for each position.

    Parameters
    ----------
    metric : xarray.DataArray
        A variable of a store's dataset, with the dimensions `env` and `rep`.
    styles : mapping of str to Style, optional
        Each environment's colour and marker, from `env_styles`.
    title : str, optional
        The heading. Empty text leaves it out.
    ax : matplotlib.axes.Axes, optional
        Draw into these axes, if one panel is enough.
    figsize : (float, float), optional
        The figure's width and height in inches.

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
    metric = in_display_unit(points.checked_metric(metric))
    data = points.trial_points(metric)
    styles = styles_for(metric["env"].to_numpy(), styles)
    dimensions = points.positions_of(metric)
    every_panel = points.split_panels(data, dimensions)
    every_panel.sort(key=lambda panel: bool(points.is_modelled(panel[1]).all()))
    shown = every_panel[: points.MOST_PANELS]
    counts = points.count_text(data.groupby(["env", *dimensions]).size())
    notes = [
        f"One dot for each of {counts} runs; the large marker and the number are their median.",
        *points.flag_notes(data, lines=False),
        points.left_out_note(every_panel),
    ]
    columns = 1 if len(shown) <= _MOST_IN_ONE_COLUMN else 2
    envs = [rows["env"].nunique() for _, rows in shown]
    heights = [
        max(envs[columns * row :][:columns]) for row in range(math.ceil(len(envs) / columns))
    ]
    longest = max(len(labels.shortened(env)) for env in data["env"].unique())
    width = (4.8 if columns == 1 else 3.6) + 0.07 * longest
    canvas = Canvas(
        Target(title, ax, figsize),
        data,
        labels.metric_title(metric),
        notes,
        (columns * width, _AROUND_INCHES * len(heights) + _ROW_INCHES * sum(heights)),
        positions=[position for position, _ in every_panel],
        titles=[points.panel_title(panel, metric.attrs.get("tool")) for panel in shown],
        columns=columns,
        heights=heights,
    )
    with canvas.panels() as panels:
        for panel, (_, rows) in zip(panels, shown, strict=True):
            label = labels.wrapped(labels.value_axis(metric, ", "), int(13 * canvas.panel_inches))
            # With both labels set, seaborn does not compute ticks that would be thrown away.
            panel.set(xlabel=label, ylabel=" ")
            _draw_panel(canvas, panel, rows, styles)
    return canvas.figure


def _draw_panel(canvas: Canvas, panel: Axes, rows: pd.DataFrame, styles: Styles) -> None:
    by_env = points.by_env(rows, styles)
    runs = pd.concat(by_env.values())
    # Seaborn's stripplot jitters at random. Here the jitter follows the order of the runs.
    jitter = [np.linspace(-0.25, 0.25, len(own) + 2)[1:-1] for own in by_env.values()]
    heights = np.concatenate([row + offsets for row, offsets in enumerate(jitter)])
    sns.scatterplot(
        x=runs["value"].to_numpy(),
        y=heights,
        hue=runs["env"].to_numpy(),
        palette={env: styles[env].colour for env in by_env},
        s=16,
        alpha=0.55,
        linewidth=0,
        legend=False,
        gid="runs",
        ax=panel,
    )
    for run, y in zip(runs.to_dict("records"), heights, strict=True):
        canvas.mark(panel, run["value"], y, points.point_text(run), run)
    for row, (env, own) in enumerate(by_env.items()):
        median, first = own["value"].median(), own.iloc[0].drop("rep").to_dict()
        panel.plot(median, row, gid=env, **styles[env].look(any(own["oversubscribed"]), 7))
        axes.beside(panel, "right", row, number(median))
        about = first | {"value": median}
        canvas.mark(panel, median, row, f"median {points.point_text(about)}", about)
    axes.value_axis(panel, "x", runs["value"].to_numpy())
    axes.row_axis(panel, len(by_env))
    panel.set_ylabel("")
    panel.set_yticks(range(len(by_env)), map(labels.literal, points.env_labels(by_env).values()))
