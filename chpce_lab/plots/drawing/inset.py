"""The density of the repetitions, in a corner of a panel that its lines leave free."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Bbox

from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.plots.drawing.axes import include
from chpce_lab.plots.labels import literal, tick_number
from chpce_lab.plots.style import MUTED, Styles

# In fractions of the panel: the inset, and the corner that it needs with its title and ticks.
_WIDTH, _HEIGHT = 0.36, 0.2
_CORNER_WIDTH, _CORNER_HEIGHT = 0.48, 0.44
_FEWEST_VALUES = 3
_BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 1}


def add_density(
    panel: Axes, runs: pd.DataFrame, title: str, styles: Styles, lines: Sequence[Floats]
) -> None:
    """Draw the density of each env's `value`, unless there are too few runs.

    `lines` has the corners of each line, in data coordinates, that the inset must not cover.
    """
    enough = runs[runs.groupby("env")["value"].transform("size") >= _FEWEST_VALUES]
    if enough.empty:
        return
    inset = panel.inset_axes((0, 0, _WIDTH, _HEIGHT), xlabel=" ", ylabel=" ", yticks=[])
    inset.set_axes_locator(corner := _FreeCorner(panel, lines))
    corner.make_room()
    palette = {env: styles[env].colour for env in runs["env"].unique()}
    sns.kdeplot(
        enough[["value", "env"]],
        x="value",
        hue="env",
        palette=palette,
        common_norm=False,
        gridsize=80,
        warn_singular=False,
        legend=False,
        lw=1,
        ax=inset,
    )
    for curve in inset.lines:
        # Scale every curve to one height, so that a narrow peak does not flatten the others.
        heights = np.asarray(curve.get_ydata())
        curve.set_ydata(heights / heights.max())
    # Seaborn's rugplot would add a tenth to the time of the whole figure.
    inset.vlines(
        runs["value"].to_numpy(), -0.22, -0.05, list(map(palette.__getitem__, runs["env"])), lw=0.7
    )
    inset.set(xlabel="", ylabel="", ylim=(-0.26, 1.08))
    inset.set_title(literal(title), size=8, pad=3, color=MUTED, y=1, bbox=_BACKING)
    inset.xaxis.set_major_locator(MaxNLocator(3, min_n_ticks=2))
    inset.xaxis.set_major_formatter(FuncFormatter(tick_number))
    inset.tick_params(labelsize=8, length=2, pad=1.5, colors=MUTED)
    inset.spines[:].set(visible=True, color="#bbbbbb", linewidth=0.6)
    inset.grid(False)
    inset.set_in_layout(False)


def make_room_for_insets(figure: Figure) -> None:
    """Keep a corner free for each inset, also after its panel's scale has changed."""
    for inset in (inset for panel in figure.axes for inset in panel.child_axes):
        if isinstance(corner := inset.get_axes_locator(), _FreeCorner):
            corner.make_room()


def trace(panel: Axes, lines: Sequence[Floats]) -> Floats:
    """Return points all along some lines, as the panel's scales draw them."""
    found = []
    for line in lines:
        corners = panel.transScale.transform(line)
        found += [corners, np.linspace(corners[:-1], corners[1:], 20).reshape(-1, 2)]
    return np.asarray(panel.transScale.inverted().transform(np.vstack(found)))


class _FreeCorner:
    """An axes locator, which matplotlib asks for the inset's place whenever it draws."""

    def __init__(self, panel: Axes, lines: Sequence[Floats]) -> None:
        self.panel, self.lines = panel, lines

    def __call__(self, _inset: object, _renderer: object) -> Bbox:
        left, bottom, _ = self._choice()
        to_figure = self.panel.transAxes - self.panel.figure.transSubfigure
        return Bbox.from_bounds(left, bottom, _WIDTH, _HEIGHT).transformed(to_figure)

    def make_room(self) -> None:
        """If no corner is free, raise the panel's top until one is."""
        panel = self.panel
        if (growth := self._choice()[2]) > 1 and panel.get_autoscaley_on():
            top = (panel.transScale + panel.transLimits).inverted().transform((0, growth))[1]
            include(panel, "y", [top])

    def _choice(self) -> tuple[float, float, float]:
        """Return the inset's origin, and by what factor the panel is too low for it."""
        panel = self.panel
        panel.get_ylim()  # This applies any autoscaling that is due.
        x, y = (panel.transScale + panel.transLimits).transform(trace(panel, self.lines)).T
        sides = {0.95 - _WIDTH: y[x > 1 - _CORNER_WIDTH], 0.05: y[x < _CORNER_WIDTH]}
        for left, heights in sides.items():
            if heights.min(initial=1) > _CORNER_HEIGHT:
                return left, 0.11, 0
        left = min(sides, key=lambda side: sides[side].max(initial=0))
        return left, 0.9 - _HEIGHT, sides[left].max(initial=0) / (1 - _CORNER_HEIGHT)
