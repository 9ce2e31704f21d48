"""A matplotlib figure as an image, with a target for the mouse over each marker."""

import base64
import io
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd
from markupsafe import Markup

from chpce_lab.analysis.table.columns import TRAILING
from chpce_lab.explorer import markup
from chpce_lab.plots import Plot
from chpce_lab.plots.drawing.canvas import SWEPT
from chpce_lab.plots.drawing.layout import Layout
from chpce_lab.plots.drawing.points import FLAGS
from chpce_lab.plots.labels import position_text
from chpce_lab.plots.style import house_style

_DOTS_PER_INCH, _PIXELS_PER_INCH = 125, 100
# Markers that lie closer together than this share one target, whose text names them all.
_DOTS_APART, _MOST_TEXTS = 4, 5
_NO_COORDINATES = {"axes", "x", "y", "shift", "text", "variant", *TRAILING, *FLAGS}


class Marker(NamedTuple):
    """Where markers lie, as shares of the image from its top left, and what they stand for."""

    left: float
    top: float
    text: str
    points: list[dict[Any, Any]]
    """The coordinates of each. A click opens the first."""


class Picture:
    """A figure, drawn once. This moves its footnote out of it.

    With `about`, a click on a marker sends that and the marker's coordinates. `tool` declares which
    of them are sizes.
    """

    def __init__(self, plot: Plot, about: Mapping[str, Any] | None = None, tool: str = "") -> None:
        buffer, self._note = io.BytesIO(), _take_note(plot)
        with house_style():
            # Not savefig, which would draw everything twice.
            plot.set_dpi(_DOTS_PER_INCH)
            plot.canvas.print_png(buffer, pil_kwargs={"compress_level": 2})  # type: ignore[attr-defined]
        self._png, self._title = base64.b64encode(buffer.getvalue()).decode(), plot.title
        self._width = round(_PIXELS_PER_INCH * plot.get_figwidth())
        self._about, self._markers = about, _markers(plot, tool)

    def html(self, ringed: Mapping[str, Any] | None = None) -> Markup:
        """Return the image, with a ring around the marker that has these coordinates."""
        targets = [
            {
                **marker._asdict(),
                "click": self._about and {**self._about, **marker.points[0], "go to": "trial"},
                "ringed": bool(ringed and any(ringed.items() <= p.items() for p in marker.points)),
            }
            for marker in self._markers
        ]
        image = markup.image(self._png, self._title, self._width, targets)
        return image + markup.paragraph(self._note, "note")


def _take_note(plot: Plot) -> str:
    """Remove the footnote and its room. A browser sets text far quicker than matplotlib."""
    note, layout = plot.note, plot.get_layout_engine()
    if isinstance(layout, Layout):
        panels, plot.note = plot.get_figheight() - layout.text_height(plot), ""
        plot.set_figheight(panels + layout.text_height(plot))
    return note


def _markers(plot: Plot, tool: str) -> list[Marker]:
    points = plot.points
    # No dimension has a space in its name.
    columns = {str(c).removeprefix(SWEPT): c for c in points if c not in _NO_COORDINATES}
    names = [name for name in columns if " " not in name]
    # A figure of a benchmark has no other columns. One of counters has, and so only names the env.
    telling = [n for n in names if n == "env" or (tool and points[columns[n]].nunique() > 1)]
    together = defaultdict(list)
    for point in points.to_dict("records"):
        x, y = point["axes"].transData.transform((point["x"], point["y"]))
        x += point["shift"] * plot.dpi
        if point["axes"].bbox.padded(_DOTS_APART).contains(x, y):
            known = {n: point[columns[n]] for n in names if not pd.isna(point[columns[n]])}
            where = position_text({name: known[name] for name in telling if name in known}, tool)
            text = ": ".join(filter(None, [where, point["text"]]))
            together[x // _DOTS_APART, y // _DOTS_APART].append((x, y, text, known))
    markers = []
    for group in together.values():
        # A single run goes before a median that lies on it.
        xs, ys, texts, places = zip(*sorted(group, key=lambda p: "rep" not in p[3]), strict=True)
        more = [f"and {len(texts) - _MOST_TEXTS} more"] if len(texts) > _MOST_TEXTS else []
        text = "\n".join([*texts[:_MOST_TEXTS], *more])
        markers.append(
            Marker(xs[0] / plot.bbox.width, 1 - ys[0] / plot.bbox.height, text, [*places])
        )
    return markers
