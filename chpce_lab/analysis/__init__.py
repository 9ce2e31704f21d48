"""Verdicts and summaries. docs/statistics.md gives the method.

- `stats`: the statistics, on plain arrays.
- `descriptive`: selections and summaries of datasets, with no verdict.
- `table`: the verdict table's columns, wording, formats and gate.
- `diagnostics`: the table's warnings.
- `comparison`: `compare`, which builds the table from all of these.
- `history`: the table's rows over time, with their steps.
- `names`: tools and metrics in words, and the unit in which a metric is shown.
- `claims`: published claims, tested on a store.
- `counters`, `profiles` and `explain`: tables from instrumented trials.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chpce_lab.analysis.comparison import compare
    from chpce_lab.analysis.descriptive.scaling import (
        efficiency,
        efficiency_interval,
        peak,
        share_of_peak,
        speedup,
        speedup_interval,
    )
    from chpce_lab.analysis.descriptive.summaries import density, geometric_mean, summarize
    from chpce_lab.analysis.table.formats import to_json, to_markdown
    from chpce_lab.analysis.table.gating import gate

__all__ = [
    "compare",
    "density",
    "efficiency",
    "efficiency_interval",
    "gate",
    "geometric_mean",
    "peak",
    "share_of_peak",
    "speedup",
    "speedup_interval",
    "summarize",
    "to_json",
    "to_markdown",
]

# Imported on first use, because the run loop needs only `stats` and must not load xarray.
_EXPORTS = {
    "comparison": ("compare",),
    "table.formats": ("to_json", "to_markdown"),
    "table.gating": ("gate",),
    "descriptive.scaling": (
        "efficiency",
        "efficiency_interval",
        "peak",
        "share_of_peak",
        "speedup",
        "speedup_interval",
    ),
    "descriptive.summaries": ("density", "geometric_mean", "summarize"),
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
