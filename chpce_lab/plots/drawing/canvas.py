"""The figure class, and where a plot draws: in a new figure or in the user's axes."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from chpce_lab.errors import LabError, SelectionError
from chpce_lab.plots.drawing.layout import Layout, legend_sample
from chpce_lab.plots.labels import literal, wrapped
from chpce_lab.plots.style import Style, house_style

Size = tuple[float, float]
_TITLE_LETTERS_PER_INCH = 12.5
# It goes before the name of a dimension that is also the name of a column of `points`.
SWEPT = "swept "


class Plot(Figure):
    """A matplotlib figure that carries its data. It is not registered with pyplot.

    Attributes
    ----------
    data : pandas.DataFrame
        The table that it draws. `low` and `high` are always the ends of a 95% interval.
    points : pandas.DataFrame
        A row for each marker: its `axes`, its data coordinates `x` and `y`, the inches by which it
        is drawn to the right of them (`shift`), its value as `text`, and where it was measured.
        A dimension that has one of these names is the column `swept x`, say. After drawing with
        `ax`, the column `axes number` takes the place of `axes`.
    """

    data: pd.DataFrame
    _layout: Layout | None = None
    # Plain rows, since the garbage collector would never free Axes that a DataFrame holds.
    _marks: Sequence[Mapping[Any, Any]] = ()

    @property
    def points(self) -> pd.DataFrame:
        """A row for each marker."""
        return pd.DataFrame(self._marks)

    @points.setter
    def points(self, points: pd.DataFrame) -> None:
        self._marks = points.to_dict("records")

    @property
    def title(self) -> str:
        """Its heading, which is matplotlib's `suptitle`."""
        only = self.axes[0].get_title() if len(self.axes) == 1 else ""
        return (self.get_suptitle() or only).replace(r"\$", "$")

    @title.setter
    def title(self, text: str) -> None:
        # Not bold: a second font doubles the time that a PDF takes to embed its fonts.
        self.suptitle(literal(text), size=12, wrap=True)

    @property
    def note(self) -> str:
        """Its footnote. Assign empty text to remove it."""
        return self._layout.note if self._layout else ""

    @note.setter
    def note(self, text: str) -> None:
        if self._layout is None:
            self._layout = Layout(self, {}, text)
            self.set_layout_engine(self._layout)
        self._layout.note = text

    def tight_layout(self, **options: Any) -> None:
        """Do nothing, since the figure is laid out tightly whenever it is drawn.

        Parameters
        ----------
        **options
            Accepted as in matplotlib, and ignored.
        """

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        with house_style():
            self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


class _OnlyPanel(Axes):
    """To a reader, a figure of one panel has one title. So a new one replaces the heading too."""

    heading: Text | None = None
    original = ""

    def set_title(self, label: str, *args: Any, **kwargs: Any) -> Text:
        if self.heading and self.heading.get_text() == self.original:
            self.heading.set_text("")
        return super().set_title(label, *args, **kwargs)


class Target(NamedTuple):
    """The arguments that every plot takes."""

    title: str | None = None
    ax: Axes | None = None
    figsize: Size | None = None


@dataclass
class Canvas:
    """A figure's texts and size, and while it is open its panels and markers.

    `positions` and `titles` have an entry for each panel. `size` is the room for the panels in
    inches, without the text around them.
    """

    target: Target
    data: pd.DataFrame
    heading: str
    notes: Sequence[str]
    size: Size
    legend: Mapping[str, Style] = field(default_factory=dict)
    positions: Sequence[Mapping[Any, Any]] = ({},)
    titles: Sequence[str] = ("",)
    columns: int = 1
    heights: Sequence[float] | None = None
    figure: Plot = field(init=False)
    _marks: list[dict[Any, Any]] = field(init=False, default_factory=list)

    @contextmanager
    def panels(self) -> Iterator[list[Axes]]:
        """Yield the panels to draw in, and then finish `figure`."""
        _check(self.target, self.positions)
        ax = self.target.ax
        # The user's own axes keep the user's matplotlib settings.
        with house_style() if ax is None else nullcontext():
            if ax is None:
                panels = self._new_panels()
                yield panels
                self._finish_figure(panels)
            else:
                was_empty = not ax.has_data()
                yield [ax]
                self._finish_axes(ax, was_empty)

    def mark(
        self, panel: Axes, x: Any, y: Any, text: str, about: Mapping[Any, Any], shift: float = 0
    ) -> None:
        """Add a marker to the figure's `points`."""
        own = {"axes": panel, "x": x, "y": y, "shift": shift, "text": text}
        self._marks.append(own | {SWEPT + n if n in own else n: v for n, v in about.items()})

    @property
    def panel_inches(self) -> float:
        """About how wide a panel's plotting area is."""
        if (ax := self.target.ax) is not None:
            return float(ax.bbox.width / ax.figure.dpi)
        return max((self.target.figsize or self.size)[0] / self.columns - 0.9, 0.5)

    def _new_panels(self) -> list[Axes]:
        self.figure = Plot(figsize=self.target.figsize or self.size)
        self.figure.set_layout_engine("none")  # Until all is drawn; seaborn may render meanwhile.
        FigureCanvasAgg(self.figure)
        count = len(self.titles)
        rows = math.ceil(count / self.columns)
        grid = self.figure.add_gridspec(rows, self.columns, height_ratios=self.heights)
        kind = _OnlyPanel if count == 1 else Axes
        return [self.figure.add_subplot(grid[number], axes_class=kind) for number in range(count)]

    def _finish_figure(self, panels: list[Axes]) -> None:
        plot = self.figure
        for panel, title in zip(panels, self.titles, strict=True):
            # A fixed height spares matplotlib the search for one at every draw.
            height = None if panel.xaxis.get_tick_params().get("labeltop") else 1
            panel.set_title(self._wrapped(title), y=height)
        if title := self.heading if self.target.title is None else self.target.title:
            plot.title = title
            if isinstance(only := panels[0], _OnlyPanel):
                only.heading, only.original = plot.texts[-1], plot.get_suptitle()
        plot.data, plot._marks = self.data, self._marks
        plot._layout = layout = Layout(plot, self.legend, " ".join(filter(None, self.notes)))
        plot.set_layout_engine(layout)
        text = layout.text_height(plot)
        if self.target.figsize is None:
            plot.set_figheight(self.size[1] + text)

    def _finish_axes(self, ax: Axes, was_empty: bool) -> None:
        default = self._wrapped("\n".join(filter(None, [self.heading, *self.titles])))
        ax.set_title(default if self.target.title is None else literal(self.target.title))
        if self.legend:
            samples = [legend_sample(style) for style in self.legend.values()]
            ax.legend(samples, [literal(name) for name in self.legend], fontsize="small")
        # The user's figure carries the data of all that is drawn in it, for `save`.
        self.figure = figure = cast(Plot, ax.figure.figure)
        drawn = vars(figure).setdefault("_chpce_drawn", [])
        drawn[:] = [e for e in drawn if e[0] in figure.axes and not (was_empty and e[0] is ax)]
        # The garbage collector would never free Axes in a DataFrame, so they go by their numbers.
        marks = pd.DataFrame(self._marks).drop(columns="axes", errors="ignore")
        drawn.append((ax, self.data, marks))
        numbers = {panel: number for number, panel in enumerate(figure.axes)}

        def joined(part: int) -> pd.DataFrame:
            tables = (
                pd.DataFrame(each[part]).assign(**{"axes number": numbers.get(each[0])})
                for each in drawn
            )
            return pd.concat(tables, ignore_index=True)

        figure.data, figure.points = self.data if len(drawn) == 1 else joined(1), joined(2)

    def _wrapped(self, title: str) -> str:
        return wrapped(title, int(_TITLE_LETTERS_PER_INCH * self.panel_inches))


def _check(target: Target, positions: Sequence[Mapping[Any, Any]]) -> None:
    if target.figsize is not None and not _is_size(target.figsize):
        raise LabError(f"figsize is {target.figsize!r}. Give width and height in inches: (6, 4).")
    if target.ax is None:
        return
    if not isinstance(target.ax, Axes):
        raise LabError(
            f"ax is a {type(target.ax).__name__}. Pass one Axes, such as axes[0] of plt.subplots."
        )
    if target.figsize is not None:
        raise LabError("An ax has its figure's size. Pass figsize to plt.subplots instead.")
    if len(positions) > 1:
        first = positions[0]
        differing = {n: v for n, v in first.items() if any(p[n] != v for p in positions)}
        example = ", ".join(f"{n}=[{np.asarray(v).item()!r}]" for n, v in differing.items())
        raise SelectionError(
            f"ax holds one panel, and this needs one for each {' and '.join(differing)}. Leave ax "
            f"out, or select one. For a metric, that is .sel({example})."
        )


def _is_size(size: Any) -> bool:
    try:
        return len(size) == 2 and all(0 < inches < math.inf for inches in size)
    except TypeError:
        return False
