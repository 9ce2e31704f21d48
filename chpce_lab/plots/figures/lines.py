"""A metric against one of its dimensions, with a line for each environment."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.errors import SelectionError, suggest
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import axes, points
from chpce_lab.plots.drawing.canvas import Plot, add_panels, new_plot
from chpce_lab.plots.drawing.inset import add_density
from chpce_lab.plots.drawing.panels import (
    PANEL_SIZES,
    columns_for,
    draw_line,
    name_panel,
    scale_values,
    sharing_a_scale,
)
from chpce_lab.plots.labels import Words
from chpce_lab.plots.style import Styles, house_style, styles_for


def scaling(
    metric: xr.DataArray,
    *,
    styles: Styles | None = None,
    summary: str = "median",
    density_at: int | None = None,
) -> Plot:
    """Draw a metric against threads, with a panel for each arch and each other position.

    Parameters
    ----------
    metric : xarray.DataArray
        A variable of a store's dataset, with the dimensions `env` and `rep`.
    styles : mapping of str to Style, optional
        Each environment's colour and marker, from `env_styles`.
    summary : {"median", "iqr", "mean"}
        What a marker and its bar show, as in `summarize`.
    density_at : int, optional
        The thread count whose runs an inset shows. By default the panel's largest.

    Returns
    -------
    Plot
        The figure. Its `data` is the table that it draws.

    Examples
    --------
    >>> import chpce_lab as lab
    >>> triad = lab.open_store("data/sample").dataset("micro-stream")["triad"]
    >>> sorted(set(scaling(triad).data["threads"]))
    [1, 2]
    """
    if density_at is not None and density_at not in metric.coords.get("threads", ()):
        raise SelectionError(f"Nothing ran with {density_at} threads. Leave density_at out.")
    return _draw(metric, "threads", styles, summary, "most" if density_at is None else density_at)


def curves(
    metric: xr.DataArray, along: str, *, styles: Styles | None = None, summary: str = "median"
) -> Plot:
    """Draw a metric against one dimension, with a panel for each other position.

    Parameters
    ----------
    metric : xarray.DataArray
        A variable of a store's dataset, with the dimensions `env` and `rep`.
    along : str
        The dimension on the horizontal axis, such as `size` or a swept parameter.
    styles : mapping of str to Style, optional
        Each environment's colour and marker, from `env_styles`.
    summary : {"median", "iqr", "mean"}
        What a marker and its bar show, as in `summarize`.

    Returns
    -------
    Plot
        The figure. Its `data` is the table that it draws.
    """
    return _draw(metric, along, styles, summary, None)


def _draw(
    metric: xr.DataArray, along: str, styles: Styles | None, summary: str, inset: int | str | None
) -> Plot:
    dimensions = [str(name) for name in metric.dims if name not in ("env", "rep")]
    if along not in dimensions:
        remedy = suggest(along, dimensions)
        raise SelectionError(f"{metric.name!r} cannot be drawn against {along!r}. {remedy}")
    data = points.summary_points(metric, summary)
    looks = styles_for(metric["env"].to_numpy(), styles)

    def with_density(panel: Axes, where: points.Panel, taken: Floats) -> None:
        position, rows = where
        threads = rows["threads"].max() if inset == "most" else inset
        title = f"density, {labels.position_text({'threads': threads})}"
        add_density(panel, metric.sel({**position, "threads": threads}), title, looks, taken)

    words = Words(
        labels.metric_title(metric),
        labels.value_axis(metric),
        [points.summary_note(data, summary)],
        metric.attrs.get("tool", ""),
    )
    panels = [name for name in dimensions if name != along]
    return table_lines(data, along, panels, words, looks, None if inset is None else with_density)


@house_style()
def table_lines(
    table: pd.DataFrame,
    along: str,
    panels: Sequence[str],
    words: Words,
    styles: Styles | None = None,
    finish: Callable[[Axes, points.Panel, Floats], None] | None = None,
) -> Plot:
    """Draw a long table's column `value`, with a line for each `env`.

    Parameters
    ----------
    table : pandas.DataFrame
        A row for each point. If it has `low` and `high`, they are drawn as bars.
    along : str
        The column on the horizontal axis.
    panels : sequence of str
        The columns whose values each get a panel.
    words : Words
        The title, axis label and footnotes.
    styles : mapping of str to Style, optional
        Each environment's colour and marker, from `env_styles`.
    finish : callable, optional
        Called for each panel with its axes, its position and rows, and the points that its
        lines cover. It may add to the panel.

    Returns
    -------
    Plot
        The figure. Its `data` is the table that it draws.
    """
    if table.empty:
        raise SelectionError(f"There is nothing to draw for {words.title!r}.")
    absent = {"low": np.nan, "high": np.nan} | dict.fromkeys(points.FLAGS, False)
    data = table.assign(**{name: value for name, value in absent.items() if name not in table})
    styles = styles_for(data["env"].unique(), styles)
    every_panel = points.split_panels(data, panels)
    shown = every_panel[: points.MOST_PANELS]
    common = [n for n in panels if len(shown) > 1 and data[n].nunique(dropna=False) == 1]
    shared = labels.position_text({name: data[name].iloc[0] for name in common}, words.tool)
    columns = columns_for(shown)
    width, height = PANEL_SIZES[columns]
    unreal = data.loc[data[list(points.MODELLED)].any(axis="columns"), along]
    flags = points.flag_notes(data, lines=unreal.dtype.kind in "iuf" and unreal.nunique() > 1)
    plot = new_plot(
        table,
        f"{words.title} ({shared})" if shared else words.title,
        points.legend_entries(data, styles),
        [*words.notes, *flags, points.left_out_note(every_panel)],
        (columns * width, math.ceil(len(shown) / columns) * height),
    )
    for panel, where in zip(add_panels(plot, len(shown), columns), shown, strict=True):
        scale_values(panel, where[1] if finish else sharing_a_scale(where, shown))
        taken = _draw_panel(panel, where[1], along, styles, words.tool, width - 0.9)
        own = {name: value for name, value in where[0].items() if name not in common}
        name_panel(panel, (own, where[1]), labels.dimension_text(along), words, width)
        if finish:
            finish(panel, where, taken)
        axes.number_ticks(panel.yaxis)
    return plot


def _draw_panel(
    panel: Axes, rows: pd.DataFrame, along: str, styles: Styles, tool: object, inches: float
) -> Floats:
    """Draw the lines, and return points that cover them."""
    numeric = rows[along].dtype.kind in "iuf"
    places = np.unique(rows[along]).tolist() if numeric else rows[along].unique().tolist()
    names = [labels.tick_text(along, place, tool) for place in places]
    x = np.array(places if numeric else range(len(places)), dtype=float)
    if numeric:
        axes.position_axis(panel, x, names, inches)
    else:
        axes.category_axis(panel, names, inches)

    by_env = dict(list(rows.groupby("env")))
    envs = [env for env in styles if env in by_env]
    # The envs are shifted apart, so that equal results do not hide each other.
    step = min(0.055 if numeric else 0.11, 0.25 * inches / max(len(places), 3) / len(envs))
    taken = []
    for number, env in enumerate(envs):
        line = by_env[env].set_index(along).reindex(places)
        aside = step * (number - (len(envs) - 1) / 2)
        shift = ScaledTranslation(aside, 0, panel.figure.dpi_scale_trans)
        draw_line(panel, x, line, env, styles[env], numeric, panel.transData + shift)
        taken += [_trace(panel, x, line[edge].fillna(line["value"])) for edge in ("low", "high")]
    return np.vstack(taken)


def _trace(panel: Axes, x: Floats, y: "pd.Series[float]") -> Floats:
    """Return points all along a line as the panel's scales draw it."""
    corners = panel.transScale.transform(np.column_stack([x, y])[y.notna()])
    between = np.linspace(corners[:-1], corners[1:], 20).reshape(-1, 2)
    return np.asarray(panel.transScale.inverted().transform(np.vstack([corners, between])))
