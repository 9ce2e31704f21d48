"""Speed-up and parallel efficiency with their intervals, against perfect scaling."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, PercentFormatter

from chpce_lab.analysis.descriptive.scaling import efficiency_interval, speedup_interval
from chpce_lab.analysis.descriptive.uncertainty import FEWEST_RUNS
from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.analysis.traits import matches, traits
from chpce_lab.errors import SelectionError
from chpce_lab.plots import labels
from chpce_lab.plots.drawing import points
from chpce_lab.plots.drawing.canvas import Plot, Size, Target
from chpce_lab.plots.figures.lines import draw_lines
from chpce_lab.plots.style import MUTED, Styles, styles_for

_SPEEDUP, _EFFICIENCY = "Speed-up", "Parallel efficiency"
_ANALYSES: dict[str, Callable[[xr.DataArray, str], xr.Dataset]] = {
    _SPEEDUP: speedup_interval,
    _EFFICIENCY: efficiency_interval,
}


def speedup(
    metric: xr.DataArray,
    over: str = "threads",
    *,
    styles: Styles | None = None,
    title: str | None = None,
    ax: Axes | None = None,
    figsize: Size | None = None,
) -> Plot:
    """Draw how many times better each environment is than with its fewest threads or nodes.

    Parameters
    ----------
    metric : xarray.DataArray
        A variable of a store's dataset. An environment that ran at one count only is left out.
    over : str
        The numeric dimension on the horizontal axis, such as `threads` or `nodes`.
    styles : mapping of str to Style, optional
        Each environment's colour and marker, from `env_styles`.
    title : str, optional
        The heading. Empty text leaves it out.
    ax : matplotlib.axes.Axes, optional
        Draw into these axes, if one panel is enough.
    figsize : (float, float), optional
        The figure's width and height in inches.

    Returns
    -------
    Plot
        The figure. Its `data` has the results of `analysis.speedup_interval`.

    Examples
    --------
    >>> runs = np.multiply.outer([[12, 4]], [0.97, 0.98, 0.99, 1, 1.01, 1.02, 1.03])
    >>> where = {"env": ["baremetal"], "threads": [1, 4]}
    >>> seconds = xr.DataArray(runs, where, (*where, "rep"), "time", {"better": "lower"})
    >>> speedup(seconds).data["value"].tolist()
    [1.0, 3.0]
    """
    return _draw(_SPEEDUP, metric, over, styles, Target(title, ax, figsize))


def efficiency(
    metric: xr.DataArray,
    over: str = "threads",
    *,
    styles: Styles | None = None,
    title: str | None = None,
    ax: Axes | None = None,
    figsize: Size | None = None,
) -> Plot:
    """Draw the speed-up as a share of perfect scaling.

    Parameters
    ----------
    metric, over, styles, title, ax, figsize
        As for `speedup`.

    Returns
    -------
    Plot
        The figure. Its `data` has the results of `analysis.efficiency_interval`.
    """
    return _draw(_EFFICIENCY, metric, over, styles, Target(title, ax, figsize))


def _draw(
    name: str, metric: xr.DataArray, over: str, styles: Styles | None, target: Target
) -> Plot:
    metric = points.checked_metric(metric)
    points.require_dimension(metric, over)
    metric = points.without_tied_counts(metric, over)
    found = _ANALYSES[name](metric, over)
    scales = found["value"].count(over) > 1
    if not scales.any():
        raise SelectionError(
            f"No environment ran {metric.name!r} with two numbers of {over}. "
            f"List several in the study, as in `{over}: [1, 2, 4]`."
        )
    columns = {str(column): part.variable for column, part in found.items()}
    columns["value"] = found["value"].where(scales).variable
    data = points.long_table(columns, metric).assign(units="1")
    tool = str(metric.attrs.get("tool", ""))
    notes = [
        f"Ratio of the medians of {points.count_text(data['rounds'])} runs, "
        "against each line's first point.",
        "Bars: 95% intervals, which do not cover a drift of the machine between the points.",
        f"A bar needs {FEWEST_RUNS} runs at both points." if data["low"].isna().any() else "",
        "This is one rank's rate, so a level line is perfect scaling."
        if (per_rank := matches(str(metric.name), traits(tool).per_rank_metrics))
        else "Dotted: perfect scaling.",
    ]
    if per_rank and name == _EFFICIENCY:
        raise SelectionError(
            f"{metric.name!r} is one rank's rate, so its speed-up is already the efficiency. "
            "Use plots.speedup."
        )

    def with_ideal(panel: Axes, where: points.Panel, _lines: list[Floats]) -> None:
        rows = where[1]
        for first in rows.groupby("env")[over].min().unique():
            # Many points, so that the line is right on any scale.
            x = np.geomspace(first, rows[over].max())
            y = x / first if name == _SPEEDUP and not per_rank else np.ones_like(x)
            panel.plot(x, y, ":", color=MUTED, lw=1.2, zorder=1, gid="ideal")
        if name == _EFFICIENCY:
            panel.yaxis.set_major_formatter(PercentFormatter(1))
        elif panel.get_xscale() == "log" and (rows["value"] > 0).all():
            panel.set_yscale("log", base=2)  # Perfect scaling is then a straight line.
            panel.yaxis.set_major_formatter(FuncFormatter(labels.tick_number))

    words = labels.Words(f"{name}: {labels.metric_title(metric)}", name, notes, tool)
    panels = [dimension for dimension in points.positions_of(metric) if dimension != over]
    looks = styles_for(metric["env"].to_numpy(), styles)
    return draw_lines(data, over, panels, words, looks, target, with_ideal)
