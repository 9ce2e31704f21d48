"""Arranging, scaling and drawing the panels of a figure with several."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import Transform

from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import axes, points
from chpce_lab.plots.labels import Words
from chpce_lab.plots.style import Style

# Inches, by the number of panels side by side.
PANEL_SIZES = {1: (6.2, 3.3), 2: (4.4, 3.3), 3: (3.7, 3.1)}
_MOST_FLATTENING = 2.5


def name_panel(panel: Axes, where: points.Panel, along: str, words: Words, inches: float) -> None:
    """Set a panel's title and axis labels."""
    title = labels.wrapped(points.panel_title(where, words.tool), int(12.5 * (inches - 0.9)))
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


def sharing_a_scale(panel: points.Panel, panels: Sequence[points.Panel]) -> pd.DataFrame:
    """Return the points that set a panel's scale: all of its arch's if they are alike enough."""
    parts = [rows for at, rows in panels if at.get("arch") == panel[0].get("arch")]
    wide = {axes.is_wide(rows["value"].to_numpy()) for rows in parts}
    tops = [rows["value"].max() for rows in parts]
    together = pd.concat(parts)
    linear = wide == {False} and not axes.is_wide(together["value"].to_numpy())
    suits = wide == {True} or (linear and max(tops) <= _MOST_FLATTENING * min(tops))
    return together if suits else panel[1]


def columns_for(panels: Sequence[points.Panel]) -> int:
    """Return the number of columns: one for each arch, if every arch has the same panels."""
    archs = [position.get("arch") for position, _ in panels]
    row = list(dict.fromkeys(archs))
    if 1 < len(row) <= max(PANEL_SIZES) and archs == row * (len(archs) // len(row)):
        return len(row)
    return 2 if len(panels) == 4 else min(len(panels), max(PANEL_SIZES))


def draw_line(
    panel: Axes, x: Floats, line: pd.DataFrame, env: str, style: Style, joined: bool, at: Transform
) -> None:
    """Draw one env's points and bars: dashed if emulated or simulated, hollow if oversubscribed."""
    y = line["value"].to_numpy(dtype=float)
    dashes = "--" if line[list(points.MODELLED)].eq(True).any(axis=None) else "-"
    # A missing value is NaN, so the line breaks there and suggests no unmeasured value.
    panel.plot(x, y, ls=dashes if joined else "", lw=1.3, c=style.colour, transform=at, gid=env)
    panel.vlines(x, line["low"], line["high"], style.colour, lw=1.1, transform=at, gid=env)
    for hollow in (False, True):
        if (chosen := line["oversubscribed"].eq(hollow).to_numpy()).any():
            panel.plot(
                x[chosen],
                y[chosen],
                ls="",
                transform=at,
                zorder=3,
                clip_on=False,
                **style.look(hollow),
            )
