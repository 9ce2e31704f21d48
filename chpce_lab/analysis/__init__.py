"""Verdicts and summaries. docs/statistics.md gives the method."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chpce_lab.analysis.comparison import compare
    from chpce_lab.analysis.formats import to_json, to_markdown
    from chpce_lab.analysis.gating import gate
    from chpce_lab.analysis.scaling import efficiency, peak, share_of_peak, speedup
    from chpce_lab.analysis.summaries import density, geometric_mean, summarize

__all__ = [
    "compare",
    "density",
    "efficiency",
    "gate",
    "geometric_mean",
    "peak",
    "share_of_peak",
    "speedup",
    "summarize",
    "to_json",
    "to_markdown",
]

# Loaded on first use: the run loop needs only `stopping`, and should not wait for xarray.
_EXPORTS = {
    "comparison": ("compare",),
    "formats": ("to_json", "to_markdown"),
    "gating": ("gate",),
    "scaling": ("efficiency", "peak", "share_of_peak", "speedup"),
    "summaries": ("density", "geometric_mean", "summarize"),
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
