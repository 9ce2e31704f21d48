"""The figure class, and the layout of its title, legend, panels and footnote."""

import io
import math
from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.textpath import text_to_path

from chpce_lab.plots.labels import literal, wrapped
from chpce_lab.plots.style import MUTED, Style, house_style

# All lengths in this file are in inches.
_EDGE = 0.1
_TITLE_LINE, _LEGEND_LINE, _NOTE_LINE = 0.22, 0.21, 0.14
_TITLE_LETTER, _NOTE_LETTER, _LEGEND_SAMPLE = 0.105, 0.058, 0.55


class Plot(Figure):
    """A matplotlib figure that carries its data. It is not registered with pyplot.

    Attributes
    ----------
    data : pandas.DataFrame
        The table that it draws.
    title, note : str
        Its heading and its footnote.
    """

    data: pd.DataFrame
    title: str
    note: str

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        with house_style():
            self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


def new_plot(
    data: pd.DataFrame,
    title: str,
    legend: Mapping[str, Style],
    notes: Sequence[str],
    size: tuple[float, float],
) -> Plot:
    """Return an empty figure. `size` is the room for its panels, without the text around."""
    width, height = size
    note = " ".join(filter(None, notes))
    title_text = wrapped(title, int(width / _TITLE_LETTER))
    note_text = wrapped(note, int(width / _NOTE_LETTER))
    columns = _legend_columns(list(legend), width)
    heading = _EDGE + _TITLE_LINE * len(title_text.splitlines())
    above = heading + _LEGEND_LINE * math.ceil(len(legend) / columns)
    below = _EDGE + _NOTE_LINE * len(note_text.splitlines())
    total = above + height + below

    room = (0, below / total, 1, height / total)
    layout = ConstrainedLayoutEngine(rect=room, w_pad=_EDGE, h_pad=_EDGE / 1.5)
    plot = Plot(figsize=(width, total), layout=layout)
    FigureCanvasAgg(plot)
    plot.data, plot.title, plot.note = data, title, note
    left = _EDGE / width
    plot.text(left, 1 - _EDGE / total, title_text, va="top", size=11, weight="bold")
    plot.text(left, _EDGE / total, note_text, va="bottom", size=7.5, color=MUTED)
    if legend:
        # Matplotlib fills column by column, and people read row by row.
        names = [name for column in range(columns) for name in list(legend)[column::columns]]
        plot.legend(
            [_sample(legend[name]) for name in names],
            [literal(name) for name in names],
            loc="upper left",
            bbox_to_anchor=(left, 1 - heading / total),
            ncols=columns,
            borderaxespad=0,
            borderpad=0.2,
            columnspacing=1.4,
        )
    return plot


def add_panels(plot: Plot, count: int, columns: int) -> list[Axes]:
    """Add panels, row by row."""
    grid = plot.add_gridspec(math.ceil(count / columns), columns)
    return [plot.add_subplot(grid[divmod(number, columns)]) for number in range(count)]


def _legend_columns(names: list[str], inches: float) -> int:
    font = FontProperties(size=rcParams["legend.fontsize"])
    widths = [text_to_path.get_text_width_height_descent(n, font, False)[0] / 72 for n in names]
    for columns in range(len(names), 1, -1):
        text = sum(max(widths[column::columns]) for column in range(columns))
        if _LEGEND_SAMPLE * columns + text <= inches - 2 * _EDGE:
            return columns
    return 1


def _sample(style: Style) -> Artist:
    if not style.marker:
        return Patch(facecolor=style.colour)
    return Line2D([], [], color=style.colour, marker=style.marker, ms=5.5)
