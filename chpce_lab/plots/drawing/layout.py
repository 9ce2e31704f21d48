"""Fitting a figure's legend and footnote around its panels, at whatever size it has."""

import math
from collections.abc import Mapping
from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.textpath import text_to_path

from chpce_lab.plots.drawing.inset import make_room_for_insets
from chpce_lab.plots.labels import literal, wrapped
from chpce_lab.plots.style import MUTED, SMALL_SIZE, TEXT_SIZE, Style

# All lengths in this file are in inches.
_EDGE = 0.07
_TITLE_LINE, _LEGEND_LINE, _NOTE_LINE = 0.22, 0.22, 0.155
_TITLE_LETTER, _NOTE_LETTER, _LEGEND_SAMPLE = 0.11, 0.069, 0.5
_MOST_NOTE_SHARE = 0.3


class Layout(ConstrainedLayoutEngine):
    """Constrained layout, which by itself would print a title and a legend over each other.

    The legend is above several panels, and below a single one, so that it never parts a panel
    from the title. The footnote is left out of a figure that is too small for it.
    """

    def __init__(self, figure: Figure, legend: Mapping[str, Style], note: str) -> None:
        super().__init__(w_pad=_EDGE, h_pad=_EDGE)
        self.note = note
        self._entries = dict(legend)
        font = FontProperties(family="DejaVu Sans", size=TEXT_SIZE)
        self._widths = [
            text_to_path.get_text_width_height_descent(name, font, False)[0] / 72 for name in legend
        ]
        self._legend: Legend | None = None
        self._columns = 0
        self._footnote = figure.text(0, 0, "", va="bottom", size=SMALL_SIZE, color=MUTED)

    def arrange(self, figure: Figure) -> tuple[float, float]:
        """Break the legend and the footnote into lines, and return the height of each."""
        width = figure.get_figwidth()
        self._footnote.set_text(wrapped(self.note, int((width - 2 * _EDGE) / _NOTE_LETTER)))
        lines = len(self._footnote.get_text().splitlines())
        note = _EDGE + _NOTE_LINE * lines if lines else 0
        if not self._entries or (self._legend and self._legend not in figure.legends):
            return 0, note  # The user has removed or replaced the legend.
        if (columns := self._legend_columns(width)) != self._columns:
            self._columns = columns
            self._renew_legend(figure)
        return _LEGEND_LINE * math.ceil(len(self._entries) / columns), note

    def text_height(self, figure: Figure) -> float:
        """Return the height that the title, legend and footnote take together."""
        lines = math.ceil(len(figure.get_suptitle()) * _TITLE_LETTER / figure.get_figwidth())
        return sum(self.arrange(figure)) + _TITLE_LINE * lines + 2 * _EDGE

    def execute(self, fig: Figure) -> Any:
        """Lay the figure out. Matplotlib calls this before each draw."""
        width, height = fig.get_size_inches()
        legend, note = self.arrange(fig)
        note = note if note <= _MOST_NOTE_SHARE * height else 0
        self._footnote.set(position=(_EDGE / width, _EDGE / height), visible=bool(note))
        on_top = len(fig.axes) > 1
        if self._legend and legend:
            titles = [text for text in fig.texts if text.get_text() == fig.get_suptitle() != ""]
            title = titles[0].get_window_extent().height / fig.dpi + _EDGE if titles else 0
            top = height - _EDGE - title if on_top else note + legend + _EDGE / 2
            self._legend.set_bbox_to_anchor((0.5, top / height))
        below = note + (0 if on_top else legend)
        self.set(rect=(0, below / height, 1, max(1 - (note + legend) / height, 0.1)))
        make_room_for_insets(fig)
        return super().execute(fig)

    def _legend_columns(self, inches: float) -> int:
        count = len(self._widths)
        for columns in (math.ceil(count / rows) for rows in range(1, count)):
            text = sum(max(self._widths[column::columns]) for column in range(columns))
            if _LEGEND_SAMPLE * columns + text <= inches - 2 * _EDGE:
                return columns
        return 1

    def _renew_legend(self, figure: Figure) -> None:
        if self._legend:
            self._legend.remove()
        # Matplotlib fills column by column, and people read row by row.
        columns = self._columns
        names = [name for at in range(columns) for name in list(self._entries)[at::columns]]
        self._legend = figure.legend(
            [legend_sample(self._entries[name]) for name in names],
            [literal(name) for name in names],
            loc="upper center",
            ncols=columns,
            fontsize=TEXT_SIZE,
            frameon=False,
            borderaxespad=0,
            borderpad=0.1,
            columnspacing=1.2,
            handlelength=1.6,
            handletextpad=0.5,
        )


def legend_sample(style: Style) -> Artist:
    """Return what stands for a style in a legend."""
    if not style.marker:
        return Patch(facecolor=style.colour)
    return Line2D([], [], color=style.colour, marker=style.marker, ms=5.5)
