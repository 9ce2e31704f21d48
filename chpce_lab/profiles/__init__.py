"""Counters and profiles: their readers, a store's datasets of them, and tools for Python code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chpce_lab.profiles.datasets.build import counters, profile
    from chpce_lab.profiles.datasets.trials import available
    from chpce_lab.profiles.live import Counters, count, region, save_regions
    from chpce_lab.profiles.readers.tau.profile import read_profile

__all__ = [
    "Counters",
    "available",
    "count",
    "counters",
    "profile",
    "read_profile",
    "region",
    "save_regions",
]

# Imported on first use, so that a script that only counts events does not import xarray.
_EXPORTS = {
    "datasets.build": ("counters", "profile"),
    "datasets.trials": ("available",),
    "live": ("Counters", "count", "region", "save_regions"),
    "readers.tau.profile": ("read_profile",),
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
