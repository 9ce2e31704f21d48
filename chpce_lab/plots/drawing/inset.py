"""The density of the repetitions, in a corner of a panel that its lines leave free."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from chpce_lab.analysis.descriptive.summaries import density
from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.plots.labels import literal, tick_number
from chpce_lab.plots.style import MUTED, Styles

# In fractions of the panel: the inset, and the corner that it needs with its title and ticks.
_WIDTH, _HEIGHT = 0.33, 0.2
_CORNER_WIDTH, _CORNER_HEIGHT = 0.45, 0.43
_FEWEST_VALUES = 3
_BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 1}


def add_density(panel: Axes, runs: xr.DataArray, title: str, styles: Styles, taken: Floats) -> bool:
    """Draw the density of each env's runs. Return False if there are too few runs for one.

    `taken` holds the points, in the panel's data coordinates, that the inset must not cover.
    """
    by_env = {str(env): runs.sel(env=env).to_numpy() for env in runs["env"].to_numpy()}
    by_env = {env: values[np.isfinite(values)] for env, values in by_env.items()}
    if max(map(len, by_env.values())) < _FEWEST_VALUES:
        return False
    inset = panel.inset_axes((*_free_corner(panel, taken), _WIDTH, _HEIGHT))
    for env, values in by_env.items():
        colour = styles[env].colour
        inset.plot(values, np.full(len(values), -0.12), "|", color=colour, ms=4, mew=0.7)
        positions, heights = density(values, points=80)
        if len(values) >= _FEWEST_VALUES and len(positions):
            # Scale every curve to one height, so that a narrow peak does not flatten the others.
            heights = heights / heights.max()
            inset.plot(positions, heights, color=colour, lw=1, gid=f"density {env}")
            inset.fill_between(positions, heights, color=colour, alpha=0.12, lw=0)
    inset.set(yticks=[], ylim=(-0.26, 1.08))
    inset.set_title(literal(title), size=7.5, pad=3, color=MUTED, y=1, bbox=_BACKING)
    inset.xaxis.set_major_locator(MaxNLocator(3, min_n_ticks=2))
    inset.xaxis.set_major_formatter(FuncFormatter(tick_number))
    inset.tick_params(labelsize=7, length=2, pad=1.5, colors=MUTED)
    inset.spines[:].set(visible=True, color="#bbbbbb", linewidth=0.6)
    inset.set_in_layout(False)
    return True


def _free_corner(panel: Axes, taken: Floats) -> tuple[float, float]:
    """Return the inset's origin. If no corner is free, the panel's top is raised until one is."""
    x, y = (panel.transScale + panel.transLimits).transform(taken).T
    sides = {0.95 - _WIDTH: y[x > 1 - _CORNER_WIDTH], 0.05: y[x < _CORNER_WIDTH]}
    for left, heights in sides.items():
        if heights.min(initial=1) > _CORNER_HEIGHT:
            return left, 0.11
    left = min(sides, key=lambda side: sides[side].max(initial=0))
    growth = sides[left].max(initial=0) / (1 - _CORNER_HEIGHT)
    if growth > 1:
        top = (panel.transScale + panel.transLimits).inverted().transform((0, growth))[1]
        panel.set_ylim(top=top)
    return left, 0.91 - _HEIGHT
