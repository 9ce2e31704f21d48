"""Figures and tables. Each plot returns a matplotlib figure, which `save` writes with its data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chpce_lab.plots.drawing.canvas import Plot
    from chpce_lab.plots.export import save
    from chpce_lab.plots.figures.forest import forest
    from chpce_lab.plots.figures.history import history
    from chpce_lab.plots.figures.lines import curves, scaling, table_lines
    from chpce_lab.plots.figures.repetitions import repetitions
    from chpce_lab.plots.figures.results import results
    from chpce_lab.plots.figures.settings import against_setting
    from chpce_lab.plots.figures.speedups import efficiency, speedup
    from chpce_lab.plots.figures.stacked import stacked
    from chpce_lab.plots.figures.verdict_map import verdict_map
    from chpce_lab.plots.labels import Words
    from chpce_lab.plots.style import Style, env_styles
    from chpce_lab.plots.tables import Table

__all__ = [
    "Plot",
    "Style",
    "Table",
    "Words",
    "against_setting",
    "curves",
    "efficiency",
    "env_styles",
    "forest",
    "history",
    "repetitions",
    "results",
    "save",
    "scaling",
    "speedup",
    "stacked",
    "table_lines",
    "verdict_map",
]

# Loaded on first use: a notebook with nothing to draw should not wait for matplotlib.
_EXPORTS = {
    "drawing.canvas": ("Plot",),
    "export": ("save",),
    "figures.verdict_map": ("verdict_map",),
    "figures.lines": ("curves", "scaling", "table_lines"),
    "figures.forest": ("forest",),
    "figures.history": ("history",),
    "figures.settings": ("against_setting",),
    "figures.speedups": ("efficiency", "speedup"),
    "figures.stacked": ("stacked",),
    "labels": ("Words",),
    "figures.repetitions": ("repetitions",),
    "figures.results": ("results",),
    "style": ("Style", "env_styles"),
    "tables": ("Table",),
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
