"""The templates of the answer, the verdict map and the claims."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from chpce_lab.analysis.table import phrases

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> str:
    """Return HTML that brings its own style, so that it also reads well in JupyterLab."""
    return _TEMPLATES.get_template(template).render(values, phrases=phrases)
