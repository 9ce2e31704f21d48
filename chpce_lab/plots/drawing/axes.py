"""Choosing an axis' scale and ticks from its values.

Limits are left to matplotlib's autoscaling, so that they follow a new scale.
"""

import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, Locator, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import ScaledTranslation, Transform
from numpy.typing import ArrayLike

from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.plots.labels import literal, tick_number
from chpce_lab.plots.style import FAINT

Direction = Literal["x", "y"]
# On a linear axis, values further apart than this factor make the smallest look like 0.
_WIDE = 30
_LETTERS_PER_INCH = 11


def is_wide(values: Floats) -> bool:
    """Tell whether values need a logarithmic axis."""
    return bool(values.min() > 0 and values.max() > _WIDE * values.min())


def include(panel: Axes, direction: Direction, values: ArrayLike) -> None:
    """Make an axis reach these values."""
    ends = np.asarray(values, dtype=float).ravel()
    ends = ends[np.isfinite(ends)]
    panel.update_datalim(np.column_stack([ends, ends]), direction == "x", direction == "y")
    panel.autoscale(None, direction)  # type: ignore[arg-type]


def add_grid(panel: Axes, direction: Direction) -> None:
    """Draw faint lines behind the data, at the ticks of one axis."""
    panel.grid(True, axis=direction, color=FAINT)
    panel.set_axisbelow(True)


def value_axis(panel: Axes, direction: Direction, values: Floats, reach: ArrayLike = ()) -> None:
    """Scale an axis for these values. A linear one includes zero, so small changes look small."""
    axis: Axis = getattr(panel, f"{direction}axis")
    set_scale = getattr(panel, f"set_{direction}scale")
    positive = values[values > 0]
    add_grid(panel, direction)
    getattr(panel, f"set_{direction}margin")(0.08)
    if values.all():
        # The axis ends at zero unless a marker lies there. Any drawn artist can carry that edge.
        getattr(panel.get_children()[0].sticky_edges, direction).append(0)
    include(panel, direction, np.concatenate([[0], values, np.ravel(reach)]))
    if axis.get_scale() != "linear":
        return  # The user's own axes have their scale already.
    if is_wide(values):
        set_scale("log")
        few_decades = values.max() < 300 * values.min()
        axis.set_major_locator(LogLocator(subs=(1, 3) if few_decades else (1,), numticks=8))
        axis.set_minor_locator(NullLocator())
    elif values.min() == 0 and positive.size and is_wide(positive):
        # A count of zero is a result, which a logarithmic axis could not show.
        set_scale("symlog", linthresh=10.0 ** math.floor(math.log10(positive.min())))
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(tick_number))


def position_axis(panel: Axes, positions: Floats, names: Sequence[str]) -> None:
    """Tick the measured positions, on the scale that spreads them more evenly."""
    positive = positions[positions > 0]
    has_choice = len(positive) > 2 and positions[0] >= 0 and panel.get_xscale() == "linear"
    if has_choice and _evenness(np.log(positive)) > _evenness(positive):
        if positions[0] > 0:
            panel.set_xscale("log")
        else:  # Such as a message of 0 bytes.
            panel.set_xscale("symlog", linthresh=positive[0], linscale=0.3)
    panel.set_xmargin(0.2 if len(positions) == 2 else 0.07)
    include(panel, "x", positions)
    named = dict(zip(positions.tolist(), map(literal, names), strict=True))
    panel.xaxis.set_major_locator(_AsManyAsFit(named))
    panel.xaxis.set_major_formatter(FuncFormatter(partial(_name_of, named)))
    panel.xaxis.set_minor_locator(NullLocator())


def category_axis(panel: Axes, names: Sequence[str], inches: float) -> None:
    """Tick positions 0, 1, ... with every name, broken in two or slanted if need be."""
    panel.set_xmargin(0)
    include(panel, "x", [-0.5, len(names) - 0.5])
    room = inches * _LETTERS_PER_INCH / len(names) - 1
    broken = [re.sub(r"[_ ]|(?<=-)", "\n", name, count=1) for name in names]
    if max(map(len, names)) > room >= _longest_line(broken):
        names = broken
    crowded = _longest_line(names) > room
    slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    panel.set_xticks(range(len(names)), [literal(name) for name in names], minor=False, **slant)


def row_axis(panel: Axes, count: int) -> None:
    """Make the vertical axis hold rows 0, 1, ... from the top, with no line or tick marks."""
    panel.set_ymargin(0)
    include(panel, "y", [-0.5, count - 0.5])
    panel.yaxis.set_inverted(True)
    panel.tick_params(axis="y", length=0)
    panel.spines[["left", "top", "right"]].set_visible(False)


def beside(panel: Axes, side: Literal["left", "right"], y: float, text: str, **font: Any) -> None:
    """Write text outside a panel, at the height of one of its rows."""
    x, points, align = (0, -6, "right") if side == "left" else (1, 6, "left")
    gap = ScaledTranslation(points / 72, 0, panel.figure.dpi_scale_trans)
    at = panel.get_yaxis_transform() + gap
    row_text(panel, (x, y), text, at, **{"ha": align, "va": "center", **font})


def row_text(
    panel: Axes, place: tuple[float, float], text: str, transform: Transform, **font: Any
) -> None:
    """Write text that is shown only while its row is within the panel's limits."""
    panel.add_artist(_RowText(*place, literal(text), transform=transform, clip_on=False, **font))


class _RowText(Text):
    """Much quicker to lay out than an Annotation, which would also vanish with its row."""

    def get_visible(self) -> bool:
        low, high = sorted(self.axes.get_ylim()) if self.axes else (-math.inf, math.inf)
        return super().get_visible() and low <= self.get_position()[1] <= high


class _AsManyAsFit(Locator):
    """Ticks at the positions whose names have room, at the size that the panel has when drawn."""

    def __init__(self, names: Mapping[float, str]) -> None:
        self.names = names

    def __call__(self) -> list[float]:
        assert isinstance(self.axis, Axis)
        panel, scale = self.axis.axes, self.axis.get_transform()
        low, high = scale.transform(np.array(self.axis.get_view_interval()))
        letter = abs(high - low) / (panel.bbox.width / panel.figure.dpi * _LETTERS_PER_INCH)
        kept, free_from = [], -math.inf
        for position, middle in zip(
            self.names, scale.transform(np.array([*self.names])), strict=True
        ):
            half = letter * (len(self.names[position]) + 1) / 2
            if middle - half >= free_from:
                kept.append(position)
                free_from = middle + half
        return kept


def _name_of(names: Mapping[float, str], position: float, _index: object) -> str:
    return names.get(position) or tick_number(position)


def _longest_line(texts: Sequence[str]) -> int:
    return max(len(line) for text in texts for line in text.split("\n"))


def _evenness(positions: Floats) -> float:
    return float(np.diff(positions).min() / (positions[-1] - positions[0]))
