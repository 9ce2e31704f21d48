"""A metric against a setting in which environments differ, such as containers per host."""

import math
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from chpce_lab.errors import SelectionError
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import axes, points
from chpce_lab.plots.drawing.canvas import Plot, add_panels, new_plot
from chpce_lab.plots.drawing.panels import (
    PANEL_SIZES,
    columns_for,
    draw_line,
    name_panel,
    scale_values,
)
from chpce_lab.plots.style import Styles, house_style, styles_for

_LINK = "#b5b5b5"
_PREFIXES = {"k": 1e3, "m": 1e6, "g": 1e9}


@house_style()
def against_setting(
    metric: xr.DataArray,
    setting: str,
    values: Mapping[str, object],
    *,
    families: Mapping[str, object] | None = None,
    styles: Styles | None = None,
    summary: str = "median",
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

    Returns
    -------
    Plot
        The figure. Its `data` is the table that it draws.
    """
    data = points.summary_points(metric, summary)
    data = data.assign(setting=data["env"].map({env: str(v) for env, v in values.items()}))
    if data["setting"].isna().all():
        raise SelectionError(f"No environment of {metric.name!r} has a value of {setting!r}.")
    styles = styles_for(metric["env"].to_numpy(), styles)
    names = in_order([str(values[env]) for env in styles if env in values.keys() & {*data["env"]}])
    every_panel = points.split_panels(data, [d for d in metric.dims if d not in ("env", "rep")])
    every_panel = [(at, rows) for at, rows in every_panel if rows["setting"].notna().any()]
    panels = every_panel[: points.MOST_PANELS]
    columns = columns_for(panels)
    width, height = PANEL_SIZES[columns]
    notes = [
        points.summary_note(data, summary),
        "A line across the panel is a reference, with its spread as a band."
        if data["setting"].isna().any()
        else "",
        "Grey lines join environments that differ in this setting alone." if families else "",
        *points.flag_notes(data, lines=False),
        points.left_out_note(every_panel),
    ]
    size = (columns * width, math.ceil(len(panels) / columns) * height)
    title = f"{labels.metric_title(metric)}, by {setting}"
    words = labels.Words(title, labels.value_axis(metric), notes, metric.attrs.get("tool", ""))
    across = set(data.loc[data["setting"].isna(), "env"])
    looks = {env: s._replace(marker="none") if env in across else s for env, s in styles.items()}
    plot = new_plot(data, title, points.legend_entries(data, looks), notes, size)
    for panel, (position, rows) in zip(add_panels(plot, len(panels), columns), panels, strict=True):
        axes.category_axis(panel, [labels.shortened(name) for name in names], width - 0.9)
        scale_values(panel, rows)
        _draw_panel(panel, rows, names, families or {}, styles)
        name_panel(panel, (position, rows), setting, words, width)
        axes.number_ticks(panel.yaxis)
    return plot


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
    panel: Axes,
    rows: pd.DataFrame,
    names: list[str],
    families: Mapping[str, object],
    styles: Styles,
) -> None:
    for row in rows[rows["setting"].isna()].to_dict("records"):
        colour = styles[row["env"]].colour
        panel.axhline(row["value"], color=colour, lw=1, gid=row["env"])
        if not math.isnan(row["low"]):
            panel.axhspan(row["low"], row["high"], color=colour, alpha=0.08, lw=0)
    placed = rows[rows["setting"].notna()]
    placed = placed.assign(x=placed["setting"].map(names.index)).sort_values("x")
    groups = placed.groupby([str(families.get(env, env)) for env in placed["env"]], sort=False)
    step = min(0.1, 1.2 / len(names) / len(groups))
    for number, (_, family) in enumerate(groups):
        aside = step * (number - (len(groups) - 1) / 2)
        at = panel.transData + ScaledTranslation(aside, 0, panel.figure.dpi_scale_trans)
        panel.plot(family["x"], family["value"], color=_LINK, lw=1, transform=at, zorder=1.9)
        for env, point in family.groupby("env"):
            x = np.asarray(point["x"], dtype=float)
            draw_line(panel, x, point, str(env), styles[str(env)], False, at)
