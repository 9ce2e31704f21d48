"""Arranging, scaling and drawing panels that have a line or marker for each environment."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.transforms import ScaledTranslation, Transform

from chpce_lab.plots import labels
from chpce_lab.plots.drawing import axes, points
from chpce_lab.plots.drawing.canvas import Canvas, Size
from chpce_lab.plots.drawing.points import BAR_HIGH, BAR_LOW
from chpce_lab.plots.style import Styles

# Inches, by the number of panels side by side. Three are only for a column for each arch.
PANEL_SIZES = {1: (5.4, 3.2), 2: (3.7, 3.2), 3: (3.3, 3.1)}
# Columns that `draw_envs` needs: a point's place, and which unbroken stretch of line it is on.
X, STRETCH = "x position", "line stretch"
_MOST_FLATTENING = 2.5


def name_axes(panel: Axes, along: str, values: str) -> None:
    """Set a panel's axis labels."""
    panel.set_xlabel(labels.literal(along))
    panel.set_ylabel(labels.wrapped(values, 34))


def scale_values(panel: Axes, rows: pd.DataFrame) -> None:
    """Make room on the vertical axis for these points and their bars."""
    values = rows["value"].to_numpy(dtype=float)
    axes.value_axis(panel, "y", values, rows[[BAR_LOW, BAR_HIGH]].to_numpy(dtype=float))


def sharing_a_scale(panel: points.Panel, panels: Sequence[points.Panel]) -> pd.DataFrame:
    """Return the points that set a panel's scale: all of its arch's if they are alike enough."""
    parts = [rows for at, rows in panels if at.get("arch") == panel[0].get("arch")]
    values = [rows["value"].to_numpy() for rows in parts]
    wide, tops = set(map(axes.is_wide, values)), [part.max() for part in values]
    linear = wide == {False} and not axes.is_wide(np.concatenate(values))
    suits = wide == {True} or (linear and max(tops) <= _MOST_FLATTENING * min(tops))
    return pd.concat(parts) if suits and len(parts) > 1 else panel[1]


def grid_for(panels: Sequence[points.Panel]) -> tuple[int, Size]:
    """Return the number of columns and the size of all panels.

    There are two columns, or one for each arch if every arch has the same panels.
    """
    archs = [position.get("arch") for position, _ in panels]
    row = list(dict.fromkeys(archs))
    by_arch = 1 < len(row) <= max(PANEL_SIZES) and archs == row * (len(archs) // len(row))
    columns = len(row) if by_arch else min(len(panels), 2)
    width, height = PANEL_SIZES[columns]
    return columns, (columns * width, math.ceil(len(panels) / columns) * height)


def shifted(panel: Axes, inches: float) -> Transform:
    """Return data coordinates moved to the right, so that equal results do not hide each other."""
    return panel.transData + ScaledTranslation(inches, 0, panel.figure.dpi_scale_trans)


def draw_envs(
    canvas: Canvas,
    panel: Axes,
    rows: pd.DataFrame,
    styles: Styles,
    shifts: Mapping[str, float],
    joined: bool,
) -> None:
    """Draw each env's points and bars: dashed if emulated or simulated, hollow if oversubscribed.

    The rows are in the order of X. `shifts` has the envs in the order of the legend.
    """
    before = len(panel.lines)
    sns.lineplot(
        rows[[X, "value", "env", STRETCH]],
        x=X,
        y="value",
        hue="env",
        hue_order=list(shifts),
        palette={env: styles[env].colour for env in shifts},
        units=STRETCH if rows[STRETCH].any() else None,
        estimator=None,
        sort=False,
        legend=False,
        linewidth=1.3,
        ax=panel,
    )
    lines = iter(panel.lines[before:])
    records = rows.to_dict("records")
    for env, shift in shifts.items():
        own = [row for row in records if row["env"] == env]
        at, style = shifted(panel, shift), styles[env]
        flags = [flag for flag in points.MODELLED if any(row[flag] for row in own)]
        name = labels.literal(f"{env} ({', '.join(flags)})" if flags else env)
        look = {"ls": ("--" if flags else "-") if joined else "", "transform": at, "gid": env}
        for number in range(len({row[STRETCH] for row in own})):
            next(lines).set(**look, **style.look(False), mew=1, label=None if number else name)
        if hollow := [(row[X], row["value"]) for row in own if row["oversubscribed"]]:
            panel.plot(*np.transpose(hollow), ls="", transform=at, zorder=3, **style.look(True))
        bars = [[(row[X], row[BAR_LOW]), (row[X], row[BAR_HIGH])] for row in own]
        drawn = LineCollection(bars, color=style.colour, lw=1.1, transform=at, gid=env, zorder=1.9)
        panel.add_collection(drawn, autolim=False)
        for row in own:
            about = {name: value for name, value in row.items() if name not in (X, STRETCH)}
            canvas.mark(panel, row[X], row["value"], points.point_text(row), about, shift)
