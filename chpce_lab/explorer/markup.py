"""The explorer's HTML. Whatever comes from a store is escaped here, so it stays text."""

import base64
import io
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path

from chpce_lab.plots import Plot
from chpce_lab.plots.style import house_style

STYLE = f"<style>{Path(__file__).with_name('style.css').read_text(encoding='utf-8')}</style>"

_DOTS_PER_INCH, _PIXELS_PER_INCH = 125, 100
# Selecting the text still helps where the browser withholds its clipboard.
_COPY = (
    "const code = this.nextElementSibling; getSelection().selectAllChildren(code);"
    "navigator.clipboard?.writeText(code.textContent).then(() => this.textContent = 'Copied')"
)


def paragraph(text: str, kind: str = "") -> str:
    """Return a sentence. `kind` is `note`, `warning` or nothing."""
    return f'<p class="{kind}">{escape(text)}</p>' if text else ""


def sentences(texts: Iterable[str], kind: str = "") -> str:
    items = "".join(f"<li>{escape(text)}</li>" for text in texts if text)
    return f'<ul class="{kind}">{items}</ul>' if items else ""


def verbatim(text: str) -> str:
    return f"<pre>{escape(text)}</pre>" if text else ""


def folded(title: str, html: str) -> str:
    return f"<details><summary>{escape(title)}</summary>{html}</details>" if html else ""


def python(code: str) -> str:
    """Return code behind a fold, with a button that copies it."""
    button = f'<button class="jupyter-button" onclick="{_COPY}">Copy</button>'
    return folded("Python for this view", button + verbatim(code))


def facts(named: Mapping[str, str]) -> str:
    rows = (f"<div><dt>{escape(k)}</dt><dd>{escape(v)}</dd></div>" for k, v in named.items())
    return f'<dl class="facts">{"".join(rows)}</dl>'


def picture(plot: Plot) -> str:
    """Return a figure as an image."""
    buffer = io.BytesIO()
    with house_style():
        # Not savefig, which would draw everything twice.
        plot.set_dpi(_DOTS_PER_INCH)
        plot.canvas.print_png(buffer, pil_kwargs={"compress_level": 2})  # type: ignore[attr-defined]
    address = f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    width = round(_PIXELS_PER_INCH * plot.get_figwidth())
    return f'<img alt="{escape(plot.title)}" width="{width}" src="{address}">'
