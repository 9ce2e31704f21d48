"""A metric against one of its dimensions, with a line for each environment."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation, Transform

from chpce_lab.analysis.ranks import Floats
from chpce_lab.errors import SelectionError, suggest
from chpce_lab.plots import axes, labels, points
from chpce_lab.plots.canvas import Plot, add_panels, new_plot
from chpce_lab.plots.inset import add_density
from chpce_lab.plots.labels import Words
from chpce_lab.plots.style import Style, Styles, house_style, styles_for

# Inches, by the number of panels side by side.
PANEL_SIZES = {1: (6.2, 3.3), 2: (4.4, 3.3), 3: (3.7, 3.1)}


def scaling(
    metric: xr.DataArray,
    *,
    styles: Styles | None = None,
    summary: str = "median",
    density_at: int | None = None,
) -> Plot:
    """Draw a metric against threads, with a panel for each arch and each other position.

    An inset shows the density of the repetitions at `density_at` threads, by default the most
    that the panel has. `summary` is `median`, `iqr` or `mean`, as in `summarize`.
    """
    if density_at is not None and density_at not in metric.coords.get("threads", ()):
        raise SelectionError(f"Nothing ran with {density_at} threads. Leave density_at out.")
    return _draw(metric, "threads", styles, summary, "most" if density_at is None else density_at)


def curves(
    metric: xr.DataArray, along: str, *, styles: Styles | None = None, summary: str = "median"
) -> Plot:
    """Draw a metric against a key or swept parameter, with a panel for each other position."""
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
    """Draw a table's `value` for each `env`, with bars if it has `low` and `high`.

    `finish` may add to each panel, and is told which points of it are taken.
    """
    if table.empty:
        raise SelectionError(f"There is nothing to draw for {words.title!r}.")
    absent = {"low": np.nan, "high": np.nan} | dict.fromkeys(points.FLAGS, False)
    data = table.assign(**{name: value for name, value in absent.items() if name not in table})
    styles = styles_for(data["env"].unique(), styles)
    every_panel = points.split_panels(data, panels)
    shown = every_panel[: points.MOST_PANELS]
    columns = columns_for(shown)
    width, height = PANEL_SIZES[columns]
    flags = points.flag_notes(data, lines=data[along].dtype.kind in "iuf")
    plot = new_plot(
        table,
        words.title,
        points.legend_entries(data, styles),
        [*words.notes, *flags, points.left_out_note(every_panel)],
        (columns * width, math.ceil(len(shown) / columns) * height),
    )
    for panel, where in zip(add_panels(plot, len(shown), columns), shown, strict=True):
        taken = _draw_panel(panel, where[1], along, styles, words.tool, width - 0.9)
        name_panel(panel, where, labels.dimension_text(along), words, width)
        if finish:
            finish(panel, where, taken)
        axes.number_ticks(panel.yaxis)
    return plot


def name_panel(panel: Axes, where: points.Panel, along: str, words: Words, inches: float) -> None:
    """Give a panel its title and name its axes."""
    title = labels.wrapped(points.panel_title(where, words.tool), int(10.5 * inches))
    panel.set_title(title, loc="left", y=1)
    panel.set_xlabel(labels.literal(along))
    panel.set_ylabel(labels.wrapped(words.axis, 34))


def scale_values(panel: Axes, rows: pd.DataFrame) -> None:
    """Make room on the vertical axis for these points and their bars."""
    reach = rows[["low", "value", "high"]].to_numpy().ravel()
    values = rows["value"].to_numpy()
    panel.grid(axis="y")
    if values.min() == 0 and values.any() and axes.is_wide(values[values > 0]):
        # A count of zero is a result, which a logarithmic axis could not show.
        smallest = 10.0 ** math.floor(math.log10(values[values > 0].min()))
        panel.set_yscale("symlog", linthresh=smallest)
        panel.set_ylim(-0.2 * smallest, 1.5 * np.nanmax(reach))
        return
    if wide := axes.is_wide(values):
        panel.set_yscale("log")
        reach = reach[reach > 0]
    panel.set_ylim(axes.value_limits(np.nanmin(reach), np.nanmax(reach), wide))


def columns_for(panels: Sequence[points.Panel]) -> int:
    """Return how many panels stand side by side: one for each arch, where all have the same."""
    archs = [position.get("arch") for position, _ in panels]
    row = list(dict.fromkeys(archs))
    if 1 < len(row) <= max(PANEL_SIZES) and archs == row * (len(archs) // len(row)):
        return len(row)
    return 2 if len(panels) == 4 else min(len(panels), max(PANEL_SIZES))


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
    scale_values(panel, rows)

    by_env = dict(list(rows.groupby("env")))
    envs = [env for env in styles if env in by_env]
    # Side by side, since equal results are the usual case and would hide each other.
    step = min(0.055 if numeric else 0.11, 0.25 * inches / max(len(places), 3) / len(envs))
    taken = []
    for number, env in enumerate(envs):
        line = by_env[env].set_index(along).reindex(places)
        aside = step * (number - (len(envs) - 1) / 2)
        shift = ScaledTranslation(aside, 0, panel.figure.dpi_scale_trans)
        draw_line(panel, x, line, env, styles[env], numeric, panel.transData + shift)
        taken += [_trace(panel, x, line[edge].fillna(line["value"])) for edge in ("low", "high")]
    return np.vstack(taken)


def draw_line(
    panel: Axes, x: Floats, line: pd.DataFrame, env: str, style: Style, joined: bool, at: Transform
) -> None:
    """Draw one env's points with their bars, marked where they are not plain measurements."""
    y = line["value"].to_numpy(dtype=float)
    dashes = "--" if line[list(points.UNREAL)].eq(True).any(axis=None) else "-"
    # A hole is NaN and breaks the line, which would otherwise pass a value that nobody measured.
    panel.plot(x, y, ls=dashes if joined else "", lw=1.3, c=style.colour, transform=at, gid=env)
    panel.vlines(x, line["low"], line["high"], style.colour, lw=1.1, transform=at, gid=env)
    for hollow in (False, True):
        if (chosen := line["oversubscribed"].eq(hollow).to_numpy()).any():
            panel.plot(x[chosen], y[chosen], ls="", transform=at, zorder=3, **style.look(hollow))


def _trace(panel: Axes, x: Floats, y: "pd.Series[float]") -> Floats:
    """Return points all along a line as the panel's scales draw it."""
    corners = panel.transScale.transform(np.column_stack([x, y])[y.notna()])
    between = np.linspace(corners[:-1], corners[1:], 20).reshape(-1, 2)
    return np.asarray(panel.transScale.inverted().transform(np.vstack([corners, between])))
