"""Figures and tables. Each function returns a `Plot`, which `save` writes with its data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chpce_lab.plots.canvas import Plot
    from chpce_lab.plots.export import save
    from chpce_lab.plots.heat import verdict_map
    from chpce_lab.plots.labels import Words
    from chpce_lab.plots.lines import curves, scaling, table_lines
    from chpce_lab.plots.overheads import forest
    from chpce_lab.plots.settings import against_setting
    from chpce_lab.plots.stacks import stacked
    from chpce_lab.plots.strips import repetitions
    from chpce_lab.plots.style import Style, env_styles
    from chpce_lab.plots.tables import Table

__all__ = [
    "Plot",
    "Style",
    "Table",
    "Words",
    "against_setting",
    "curves",
    "env_styles",
    "forest",
    "repetitions",
    "save",
    "scaling",
    "stacked",
    "table_lines",
    "verdict_map",
]

# Loaded on first use: a notebook with nothing to draw should not wait for matplotlib.
_EXPORTS = {
    "canvas": ("Plot",),
    "export": ("save",),
    "heat": ("verdict_map",),
    "lines": ("curves", "scaling", "table_lines"),
    "overheads": ("forest",),
    "settings": ("against_setting",),
    "stacks": ("stacked",),
    "labels": ("Words",),
    "strips": ("repetitions",),
    "style": ("Style", "env_styles"),
    "tables": ("Table",),
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
