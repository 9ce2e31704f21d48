"""The explorer's HTML: the macros of templates/markup.html, which escape all plain text."""

import base64
import io
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from chpce_lab.plots import Plot
from chpce_lab.plots.style import house_style

TEMPLATES = Environment(
    loader=PackageLoader("chpce_lab.explorer"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_MACROS: Any = TEMPLATES.get_template("markup.html").module
_DOTS_PER_INCH, _PIXELS_PER_INCH = 125, 100

STYLE: Markup = _MACROS.style()
caption: Callable[..., Markup] = _MACROS.caption
paragraph: Callable[..., Markup] = _MACROS.paragraph
sentences: Callable[..., Markup] = _MACROS.sentences
verbatim: Callable[..., Markup] = _MACROS.verbatim
folded: Callable[..., Markup] = _MACROS.folded
python: Callable[..., Markup] = _MACROS.python
facts: Callable[..., Markup] = _MACROS.facts


def picture(plot: Plot) -> Markup:
    """Return a figure as an image."""
    buffer = io.BytesIO()
    with house_style():
        # Not savefig, which would draw everything twice.
        plot.set_dpi(_DOTS_PER_INCH)
        plot.canvas.print_png(buffer, pil_kwargs={"compress_level": 2})  # type: ignore[attr-defined]
    png, width = (
        base64.b64encode(buffer.getvalue()).decode(),
        _PIXELS_PER_INCH * plot.get_figwidth(),
    )
    return Markup(_MACROS.image(png, plot.title, round(width)))
