"""How a whole divides into parts, such as run time into computation and communication."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from chpce_lab.errors import SelectionError
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import axes, points
from chpce_lab.plots.drawing.canvas import Plot, add_panels, new_plot
from chpce_lab.plots.style import INK, Style, house_style

# Paul Tol's light scheme: safe for colour-blind readers, and paler than any environment's colour.
_FILLS = ("#77aadd", "#ee8866", "#eedd88", "#44bb99", "#ffaabb", "#99ddff", "#aaaa00")
_OTHER, _OTHER_FILL = "other", "#dddddd"
_MOST_NAMED_BARS = 32


@house_style()
def stacked(
    table: pd.DataFrame,
    bars: Sequence[str],
    parts: str,
    *,
    title: str,
    unit: str = "",
    panels: Sequence[str] = (),
    notes: Sequence[str] = (),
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
    title : str
        The heading.
    unit : str
        The unit of the values. Without one, they are shares that add up to 1.
    panels : sequence of str
        The columns whose values each get a panel.
    notes : sequence of str
        Sentences for the footnote.

    Returns
    -------
    Plot
        The figure. Its `data` is the table that it draws.
    """
    if table.empty:
        raise SelectionError(f"There is nothing to draw for {title!r}.")
    sizes = table.groupby(parts, sort=False)["value"].sum()
    named = [name for name in sizes.index if name in sizes.nlargest(len(_FILLS)).index]
    fills = dict(zip(map(str, named), _FILLS, strict=False))
    if len(named) < len(sizes):
        fills[_OTHER] = _OTHER_FILL
    drawn = table.assign(part=table[parts].astype(str).where(table[parts].isin(named), _OTHER))
    drawn["bar"] = [labels.position_text(row) for row in drawn[list(bars)].to_dict("records")]
    every_panel = points.split_panels(drawn, panels)
    shown = every_panel[: points.MOST_PANELS]
    columns = min(len(shown), 2)
    rows = min(max(part["bar"].nunique() for _, part in shown), _MOST_NAMED_BARS)
    width = (5.4 if columns == 1 else 3.8) + 0.07 * drawn["bar"].str.len().max()
    size = (columns * width, math.ceil(len(shown) / columns) * (0.85 + 0.26 * rows))
    legend = {labels.shortened(name): Style(fill, "") for name, fill in fills.items()}
    plot = new_plot(table, title, legend, [*notes, points.left_out_note(every_panel)], size)
    longest = drawn.groupby([*panels, "bar"], dropna=False)["value"].sum().max()
    for panel, (position, part) in zip(add_panels(plot, len(shown), columns), shown, strict=True):
        _draw_bars(panel, part, fills, shares=not unit)
        panel.set_title(labels.wrapped(labels.position_text(position), 45), loc="left", y=1)
        panel.set_xlabel(labels.literal(unit or "share"))
        panel.set_xlim(0, (1.04 * longest or 1) if unit else 1)
        if unit:
            axes.number_ticks(panel.xaxis)
        else:
            panel.xaxis.set_major_formatter(PercentFormatter(1))
    return plot


def _draw_bars(panel: Axes, rows: pd.DataFrame, fills: dict[str, str], shares: bool) -> None:
    names = rows["bar"].unique().tolist()
    values = rows.groupby(["bar", "part"])["value"].sum().unstack(fill_value=0)
    values = values.reindex(index=names, columns=list(fills), fill_value=0)
    starts = values.cumsum(axis="columns") - values
    few = len(names) <= _MOST_NAMED_BARS
    for part, fill in fills.items():
        look: dict[str, Any] = {"color": fill, "height": 0.75 if few else 1, "lw": 0}
        drawn = panel.barh(range(len(names)), values[part], left=starts[part], label=part, **look)
        if shares and few:
            texts = [f"{share:.0%}" if share > 0.07 else "" for share in values[part]]
            panel.bar_label(drawn, texts, label_type="center", size=7.5, color=INK)
    ticks = range(0, len(names), math.ceil(len(names) / _MOST_NAMED_BARS))
    panel.set_yticks(ticks, [labels.literal(names[tick]) for tick in ticks])
    panel.set_ylim(len(names) - 0.5, -0.5)
    panel.tick_params(axis="y", length=0)
    sns.despine(ax=panel, left=True)
