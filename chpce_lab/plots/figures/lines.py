"""A metric against one of its dimensions, with a line for each environment."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from chpce_lab.analysis.names import in_display_unit
from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.errors import SelectionError
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import axes, points
from chpce_lab.plots.drawing.canvas import Canvas, Plot, Size, Target
from chpce_lab.plots.drawing.inset import add_density, trace
from chpce_lab.plots.drawing.panels import (
    STRETCH,
    X,
    draw_envs,
    grid_for,
    name_axes,
    scale_values,
    sharing_a_scale,
)
from chpce_lab.plots.drawing.points import BAR_HIGH, BAR_LOW
from chpce_lab.plots.labels import Words
from chpce_lab.plots.style import Styles, styles_for

# Called with a panel, its position and rows, and the corners of its lines.
Finish = Callable[[Axes, points.Panel, list[Floats]], None]


def scaling(
    metric: xr.DataArray,
    *,
    styles: Styles | None = None,
    summary: str = "median",
    density_at: int | None = None,
    title: str | None = None,
    ax: Axes | None = None,
    figsize: Size | None = None,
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
    >>> sorted(set(scaling(triad).data["threads"]))
    [1, 2]
    """
    metric = points.checked_metric(metric)
    if density_at is not None and density_at not in metric.coords.get("threads", ()):
        raise SelectionError(f"Nothing ran with {density_at} threads. Leave density_at out.")
    inset = "most" if density_at is None else density_at
    return _draw(metric, "threads", styles, summary, inset, Target(title, ax, figsize))


def curves(
    metric: xr.DataArray,
    along: str,
    *,
    styles: Styles | None = None,
    summary: str = "median",
    title: str | None = None,
    ax: Axes | None = None,
    figsize: Size | None = None,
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
    metric = points.checked_metric(metric)
    return _draw(metric, along, styles, summary, None, Target(title, ax, figsize))


def _draw(
    metric: xr.DataArray,
    along: str,
    styles: Styles | None,
    summary: str,
    inset: int | str | None,
    target: Target,
) -> Plot:
    points.require_dimension(metric, along)
    metric = in_display_unit(points.without_tied_counts(metric, along))
    data = points.summary_points(metric, summary)
    looks = styles_for(metric["env"].to_numpy(), styles)

    def with_density(panel: Axes, where: points.Panel, lines: list[Floats]) -> None:
        position, rows = where
        threads = rows["threads"].max() if inset == "most" else inset
        title = f"density, {labels.position_text({'threads': threads})}"
        if (runs := metric.sel({**position, "threads": threads})).count():
            add_density(panel, points.trial_points(runs), title, looks, lines)

    words = Words(
        labels.metric_title(metric),
        labels.value_axis(metric),
        [points.summary_note(data, summary)],
        metric.attrs.get("tool", ""),
    )
    panels = [name for name in points.positions_of(metric) if name != along]
    return draw_lines(
        data, along, panels, words, looks, target, None if inset is None else with_density
    )


def table_lines(
    table: pd.DataFrame,
    along: str,
    panels: Sequence[str],
    words: Words,
    styles: Styles | None = None,
    finish: Callable[[Axes, points.Panel, Floats], None] | None = None,
    *,
    title: str | None = None,
    ax: Axes | None = None,
    figsize: Size | None = None,
) -> Plot:
    """Draw a long table's column `value`, with a line for each `env`.

    Parameters
    ----------
    table : pandas.DataFrame
        A row for each point. Its bar runs from `bar low` to `bar high`, or else from `low` to
        `high`, which by convention are a 95% interval.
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
    if table.empty:
        raise SelectionError(f"There is nothing to draw for {words.title!r}.")
    points.require_columns(table, ["env", "value", along, *panels])

    def with_points(panel: Axes, where: points.Panel, lines: list[Floats]) -> None:
        if finish:
            finish(panel, where, trace(panel, lines))

    looks, target = styles_for(table["env"].unique(), styles), Target(title, ax, figsize)
    return draw_lines(table, along, panels, words, looks, target, with_points if finish else None)


def draw_lines(
    table: pd.DataFrame,
    along: str,
    panels: Sequence[str],
    words: Words,
    styles: Styles,
    target: Target,
    finish: Finish | None,
) -> Plot:
    """Draw a table as `table_lines` does. Panels share a scale unless `finish` adds to them."""
    ends = {BAR_LOW: "low", BAR_HIGH: "high"}
    data = table.assign(
        **{bar: table.get(end, np.nan) for bar, end in ends.items() if bar not in table},
        **{flag: flag in table and table[flag].eq(True) for flag in points.FLAGS},
    ).reset_index(drop=True)
    data = data[np.isfinite(data["value"].astype(float))].astype({"env": str})
    if data.empty:
        raise SelectionError(f"There are no values to draw for {words.title!r}.")
    every_panel = points.split_panels(data, panels)
    shown = every_panel[: points.MOST_PANELS]
    common = [n for n in panels if len(shown) > 1 and data[n].nunique(dropna=False) == 1]
    shared = labels.position_text({name: data[name].iloc[0] for name in common}, words.tool)
    # A heading of the user's does not say what the panels share, so their own titles do.
    said = common if target.title is None else []
    own = [({n: v for n, v in at.items() if n not in said}, rows) for at, rows in shown]
    unreal = data.loc[points.is_modelled(data), along]
    flags = points.flag_notes(data, lines=unreal.dtype.kind in "iuf" and unreal.nunique() > 1)
    columns, size = grid_for(shown)
    canvas = Canvas(
        target,
        table,
        f"{words.title}, {shared}" if shared else words.title,
        [*words.notes, *flags, points.left_out_note(every_panel)],
        size,
        points.legend_entries(data, styles),
        [position for position, _ in every_panel],
        [points.panel_title(where, words.tool) for where in own],
        columns,
    )
    with canvas.panels() as drawn:
        for panel, where in zip(drawn, shown, strict=True):
            name_axes(panel, labels.dimension_axis(along, words.tool), words.axis)
            lines = _draw_panel(canvas, panel, where[1], along, styles, words.tool)
            scale_values(panel, where[1] if finish else sharing_a_scale(where, shown))
            if finish:
                finish(panel, where, lines)
    return canvas.figure


def _draw_panel(
    canvas: Canvas, panel: Axes, rows: pd.DataFrame, along: str, styles: Styles, tool: object
) -> list[Floats]:
    """Draw the lines, and return the corners of their upper and lower edges."""
    if rows.duplicated(["env", along]).any():
        raise SelectionError(
            f"An environment has several values at one {along}. "
            "Add what tells them apart to `panels`."
        )
    numeric = rows[along].dtype.kind in "iuf"
    places = np.unique(rows[along]).tolist() if numeric else rows[along].unique().tolist()
    names = [labels.tick_text(along, place, tool) for place in places]
    x = np.array(places if numeric else range(len(places)), dtype=float)
    rank = pd.Index(places).get_indexer(pd.Index(rows[along]))
    rows = rows.assign(**{X: x[rank], STRETCH: rank}).sort_values(X, kind="stable")
    # The line breaks where a position is missing, and so suggests no unmeasured value.
    skipped = rows[STRETCH] - rows.groupby("env").cumcount()
    rows[STRETCH] = skipped - skipped.groupby(rows["env"]).transform("first")

    by_env, inches = points.by_env(rows, styles), canvas.panel_inches
    step = min(0.055 if numeric else 0.11, 0.25 * inches / max(len(places), 3) / len(by_env))
    shifts = {env: step * (number - (len(by_env) - 1) / 2) for number, env in enumerate(by_env)}
    draw_envs(canvas, panel, rows, styles, shifts, joined=numeric)
    if numeric:
        axes.position_axis(panel, x, names)
    else:
        axes.category_axis(panel, names, inches)
    return [
        np.column_stack([own[X], extreme(own[end].to_numpy(float), own["value"].to_numpy(float))])
        for own in by_env.values()
        for end, extreme in ((BAR_LOW, np.fmin), (BAR_HIGH, np.fmax))
    ]
