"""How a whole divides into parts, such as run time into computation and communication."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from chpce_lab.errors import SelectionError
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import axes, points
from chpce_lab.plots.drawing.canvas import Canvas, Plot, Size, Target
from chpce_lab.plots.style import INK, Style

# Paul Tol's light scheme: safe for colour-blind readers, and paler than any environment's colour.
_FILLS = ("#77aadd", "#ee8866", "#eedd88", "#44bb99", "#ffaabb", "#99ddff", "#aaaa00")
_OTHER, _OTHER_FILL = "other", "#dddddd"
_MOST_NAMED_BARS, _MOST_IN_ONE_COLUMN = 32, 6
_SMALLEST_LABELLED = 0.09
_TIME_UNITS = ("s", "ms", "us", "µs", "seconds")


def stacked(
    table: pd.DataFrame,
    bars: Sequence[str],
    parts: str,
    *,
    title: str | None = None,
    unit: str = "",
    panels: Sequence[str] = (),
    notes: Sequence[str] = (),
    ax: Axes | None = None,
    figsize: Size | None = None,
) -> Plot:
    """Draw a long table's column `value` as stacked horizontal bars.

    Parameters
    ----------
    table : pandas.DataFrame
        A row for each part of each bar.
    bars : sequence of str
        The columns that identify a bar.
    parts : str
        The column that names a bar's parts. The seven largest are shown by name.
    title : str, optional
        The heading. Empty text leaves it out.
    unit : str
        The unit of the values. Without one, they are shares that add up to 1.
    panels : sequence of str
        The columns whose values each get a panel.
    notes : sequence of str
        Sentences for the footnote.
    ax : matplotlib.axes.Axes, optional
        Draw into these axes, if one panel is enough.
    figsize : (float, float), optional
        The figure's width and height in inches.

    Returns
    -------
    Plot
        The figure. Its `data` is the table that it draws.
    """
    quantity = "Time" if unit in _TIME_UNITS else "Amount" if unit else "Share"
    heading = f"{quantity} by {labels.dimension_text(parts)}"
    if table.empty:
        raise SelectionError(f"There is nothing to draw for {title or heading!r}.")
    points.require_columns(table, ["value", parts, *bars, *panels])
    sizes = table.groupby(parts, sort=False)["value"].sum()
    named = [name for name in sizes.index if name in sizes.nlargest(len(_FILLS)).index]
    fills = dict(zip(map(str, named), _FILLS, strict=False))
    if len(named) < len(sizes):
        fills[_OTHER] = _OTHER_FILL
    drawn = table.assign(part=table[parts].astype(str).where(table[parts].isin(named), _OTHER))
    drawn = points.real_first(drawn).copy()
    drawn["bar"] = [labels.position_text(row) for row in drawn[list(bars)].to_dict("records")]
    every_panel = points.split_panels(drawn, panels)
    shown = every_panel[: points.MOST_PANELS]
    columns = 1 if len(shown) <= _MOST_IN_ONE_COLUMN else 2
    rows = min(max(part["bar"].nunique() for _, part in shown), _MOST_NAMED_BARS)
    width = (4.6 if columns == 1 else 3) + 0.075 * drawn["bar"].str.len().max()
    canvas = Canvas(
        Target(title, ax, figsize),
        table,
        heading,
        [*notes, points.left_out_note(every_panel)],
        (columns * width, math.ceil(len(shown) / columns) * (0.85 + 0.26 * rows)),
        {labels.shortened(name): Style(fill, "") for name, fill in fills.items()},
        [position for position, _ in every_panel],
        [labels.position_text(position) for position, _ in shown],
        columns,
    )
    longest = drawn.groupby([*panels, "bar"], dropna=False)["value"].sum().max()
    with canvas.panels() as drawn_panels:
        for panel, (position, part) in zip(drawn_panels, shown, strict=True):
            _draw_bars(canvas, panel, (position, part), [*bars, parts], fills, unit)
            panel.set_xlabel(labels.literal(labels.with_unit(quantity, unit)))
            # On a logarithmic axis, a bar's first part needs room below its end.
            whole = np.array([longest if unit else 1], dtype=float)
            axes.value_axis(panel, "x", whole, part["value"].to_numpy(dtype=float) / 2)
            if not unit:
                panel.set_xmargin(0)
                panel.xaxis.set_major_formatter(PercentFormatter(1))
    return canvas.figure


def _draw_bars(
    canvas: Canvas,
    panel: Axes,
    where: points.Panel,
    naming: list[str],
    fills: dict[str, str],
    unit: str,
) -> None:
    """`naming` has the columns that identify a bar, and last the one that names its parts."""
    position, rows = where
    firsts = rows.drop_duplicates("bar").to_dict("records")
    names = [row["bar"] for row in firsts]
    values = rows.groupby(["bar", "part"])["value"].sum().unstack(fill_value=0)
    values = values.reindex(index=names, columns=list(fills), fill_value=0)
    starts = values.cumsum(axis="columns") - values
    few = len(names) <= _MOST_NAMED_BARS
    # Seaborn's barplot does not stack, and its histplot would take three times as long.
    for part, fill in fills.items():
        look: dict[str, Any] = {"color": fill, "height": 0.75 if few else 1, "lw": 0}
        name = labels.literal(part)
        panel.barh(range(len(names)), values[part], left=starts[part], label=name, **look)
        for y, (start, value) in enumerate(zip(starts[part], values[part], strict=True)):
            x, text = start + value / 2, labels.value_text(value, unit) if unit else f"{value:.0%}"
            about = {**position, **{n: firsts[y][n] for n in naming[:-1]}, naming[-1]: part}
            if value:
                canvas.mark(panel, x, y, text, about | {"value": value})
            if few and not unit and value > _SMALLEST_LABELLED:
                panel.annotate(
                    text, (x, y), ha="center", va="center", size=8.5, color=INK, in_layout=False
                )
    ticks = range(0, len(names), math.ceil(len(names) / _MOST_NAMED_BARS))
    panel.set_yticks(ticks, [labels.literal(names[tick]) for tick in ticks])
    axes.row_axis(panel, len(names))
