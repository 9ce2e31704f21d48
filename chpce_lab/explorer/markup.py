"""The explorer's HTML: the macros of templates/markup.html, which escape all plain text."""

from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from chpce_lab.analysis.table.wording import counted

TEMPLATES = Environment(
    loader=PackageLoader("chpce_lab.explorer"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_MACROS: Any = TEMPLATES.get_template("markup.html").module

STYLE: Markup = _MACROS.style()
caption: Callable[..., Markup] = _MACROS.caption
paragraph: Callable[..., Markup] = _MACROS.paragraph
sentences: Callable[..., Markup] = _MACROS.sentences
verbatim: Callable[..., Markup] = _MACROS.verbatim
folded: Callable[..., Markup] = _MACROS.folded
python: Callable[..., Markup] = _MACROS.python
facts: Callable[..., Markup] = _MACROS.facts
image: Callable[..., Markup] = _MACROS.image


def warnings(texts: list[str]) -> Markup:
    """Return a store's warnings, folded away."""
    return folded(f"{counted(len(texts), 'warning')} about this store", sentences(texts, "warning"))
