"""A metric against a setting in which environments differ, such as containers per host."""

import math
import re
from collections.abc import Mapping

import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from chpce_lab.analysis.names import in_display_unit
from chpce_lab.errors import SelectionError
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import axes, points
from chpce_lab.plots.drawing.canvas import Canvas, Plot, Size, Target
from chpce_lab.plots.drawing.panels import (
    STRETCH,
    X,
    draw_envs,
    grid_for,
    name_axes,
    scale_values,
    shifted,
)
from chpce_lab.plots.drawing.points import BAR_HIGH, BAR_LOW
from chpce_lab.plots.style import Styles, styles_for

_LINK = "#b5b5b5"
_PREFIXES = {"k": 1e3, "m": 1e6, "g": 1e9}


def against_setting(
    metric: xr.DataArray,
    setting: str,
    values: Mapping[str, object],
    *,
    families: Mapping[str, object] | None = None,
    styles: Styles | None = None,
    summary: str = "median",
    title: str | None = None,
    ax: Axes | None = None,
    figsize: Size | None = None,
) -> Plot:
    """Draw each environment at its value of a setting.

    Parameters
    ----------
    metric : xarray.DataArray
        A variable of a store's dataset, with the dimensions `env` and `rep`.
    setting : str
        The setting's name, which labels the horizontal axis.
    values : mapping of str to object
        Each environment's value. One without a value is drawn as a line across the panel.
    families : mapping of str to object, optional
        Environments with equal entries differ in this setting alone, and are joined by a line.
    styles : mapping of str to Style, optional
        Each environment's colour and marker, from `env_styles`.
    summary : {"median", "iqr", "mean"}
        What a marker and its bar show, as in `summarize`.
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
    """
    metric = in_display_unit(points.checked_metric(metric))
    data = points.summary_points(metric, summary)
    data = data.assign(setting=data["env"].map({env: str(v) for env, v in values.items()}))
    if data["setting"].isna().all():
        raise SelectionError(f"No environment of {metric.name!r} has a value of {setting!r}.")
    styles = styles_for(metric["env"].to_numpy(), styles)
    names = in_order([str(values[env]) for env in styles if env in values.keys() & {*data["env"]}])
    every_panel = points.split_panels(data, points.positions_of(metric))
    every_panel = [(at, rows) for at, rows in every_panel if rows["setting"].notna().any()]
    shown = every_panel[: points.MOST_PANELS]
    columns, size = grid_for(shown)
    notes = [
        points.summary_note(data, summary),
        "A line across the panel is a reference, with its spread as a band."
        if data["setting"].isna().any()
        else "",
        "Grey lines join environments that differ in this setting alone." if families else "",
        *points.flag_notes(data, lines=False),
        points.left_out_note(every_panel),
    ]
    across = set(data.loc[data["setting"].isna(), "env"])
    looks = {env: s._replace(marker="none") if env in across else s for env, s in styles.items()}
    canvas = Canvas(
        Target(title, ax, figsize),
        data,
        f"{labels.metric_title(metric)}, by {labels.dimension_text(setting)}",
        notes,
        size,
        points.legend_entries(data, looks),
        [position for position, _ in every_panel],
        [points.panel_title(panel, metric.attrs.get("tool")) for panel in shown],
        columns,
    )
    with canvas.panels() as panels:
        for panel, (_, rows) in zip(panels, shown, strict=True):
            name_axes(panel, labels.dimension_axis(setting), labels.value_axis(metric))
            _draw_panel(canvas, panel, rows, names, families or {}, styles)
            axes.category_axis(panel, list(map(labels.shortened, names)), canvas.panel_inches)
            scale_values(panel, rows)
    return canvas.figure


def in_order(values: list[str]) -> list[str]:
    """Return the distinct values, by size if all are quantities and else as they come.

    >>> in_order(["1gbit", "100mbit"]), in_order(["host", "bridge", "host"])
    (['100mbit', '1gbit'], ['host', 'bridge'])
    """
    sizes = {}
    for value in values:
        if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z/]*)", value.lower())):
            return list(dict.fromkeys(values))
        sizes[value] = float(match[1]) * _PREFIXES.get(match[2][:1], 1)
    return sorted(sizes, key=lambda value: sizes[value])


def _draw_panel(
    canvas: Canvas,
    panel: Axes,
    rows: pd.DataFrame,
    names: list[str],
    families: Mapping[str, object],
    styles: Styles,
) -> None:
    for row in rows[rows["setting"].isna()].to_dict("records"):
        colour = styles[row["env"]].colour
        panel.axhline(row["value"], color=colour, lw=1, gid=row["env"])
        if not math.isnan(row[BAR_LOW]):
            panel.axhspan(row[BAR_LOW], row[BAR_HIGH], color=colour, alpha=0.08, lw=0)
    placed = rows[rows["setting"].notna()]
    placed = placed.assign(**{X: placed["setting"].map(names.index)}).assign(**{STRETCH: 0})
    placed = placed.sort_values(X)
    groups = placed.groupby([str(families.get(env, env)) for env in placed["env"]], sort=False)
    step, shifts = min(0.1, 1.2 / len(names) / len(groups)), dict[str, float]()
    for number, (_, family) in enumerate(groups):
        aside = step * (number - (len(groups) - 1) / 2)
        shifts |= dict.fromkeys(family["env"], aside)
        if len(family) > 1:
            at = shifted(panel, aside)
            panel.plot(family[X], family["value"], color=_LINK, lw=1, transform=at, zorder=1.8)
    draw_envs(canvas, panel, placed, styles, shifts, joined=False)
