"""Choosing an axis' scale, limits and ticks from its values."""

import math
import re
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.plots.labels import literal, tick_number

# On a linear axis, values further apart than this factor make the smallest look like 0.
_WIDE = 30
_LETTERS_PER_INCH = 11


def is_wide(values: Floats) -> bool:
    """Tell whether values need a logarithmic axis."""
    return bool(values.min() > 0 and values.max() > _WIDE * values.min())


def value_limits(low: float, high: float, logarithmic: bool) -> tuple[float, float]:
    """Return an axis' ends. A linear one includes zero, so that small differences look small."""
    if logarithmic:
        return low / 1.5, high * 1.5
    low, high = min(low, 0), max(high, 0)
    return (1.08 * low, 1.08 * high) if high > low else (0, 1)


def number_ticks(axis: Axis) -> None:
    """Put plain numbers on an axis of values."""
    if axis.get_scale() == "log":
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 3) if high < 1000 * low else (1,), numticks=8))
        axis.set_minor_locator(NullLocator())
    elif axis.get_scale() == "linear":
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(tick_number))


def position_axis(panel: Axes, positions: Floats, names: Sequence[str], inches: float) -> None:
    """Tick the measured positions, on the scale that spreads them more evenly."""
    spread = positions
    if len(positions) > 2 and positions[0] > 0 and _evenness(np.log(positions)) > _evenness(spread):
        panel.set_xscale("log")
        spread = np.log(positions)
    span = spread[-1] - spread[0]
    margin = span * (0.2 if len(positions) == 2 else 0.07) or 1
    ends = np.array([spread[0] - margin, spread[-1] + margin])
    panel.set_xlim(*(ends if spread is positions else np.exp(ends)))

    letter = (span + 2 * margin) / (inches * _LETTERS_PER_INCH)
    kept, free_from = [], -math.inf
    for number, (middle, name) in enumerate(zip(spread, names, strict=True)):
        half = letter * (len(name) + 1) / 2
        if middle - half >= free_from:
            kept.append(number)
            free_from = middle + half
    panel.set_xticks(positions[kept], [literal(names[number]) for number in kept])
    panel.xaxis.set_minor_locator(NullLocator())


def category_axis(panel: Axes, names: Sequence[str], inches: float) -> None:
    """Tick positions 0, 1, ... with every name, broken in two or slanted if need be."""
    panel.set_xlim(-0.5, len(names) - 0.5)
    room = inches * _LETTERS_PER_INCH / len(names) - 1
    broken = [re.sub(r"[_ ]|(?<=-)", "\n", name, count=1) for name in names]
    if max(map(len, names)) > room >= _longest_line(broken):
        names = broken
    crowded = _longest_line(names) > room
    slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    panel.set_xticks(range(len(names)), [literal(name) for name in names], minor=False, **slant)


def _longest_line(texts: Sequence[str]) -> int:
    return max(len(line) for text in texts for line in text.split("\n"))


def _evenness(positions: Floats) -> float:
    return float(np.diff(positions).min() / (positions[-1] - positions[0]))
