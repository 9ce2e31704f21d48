"""Counters and profiles: their readers, a store's datasets of them, and tools for Python code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chpce_lab.profiles.datasets import counters, profile
    from chpce_lab.profiles.papi import Counters, count
    from chpce_lab.profiles.regions import region, save_regions
    from chpce_lab.profiles.tau import read_profile
    from chpce_lab.profiles.trials import available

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

# Loaded on first use: a script that only counts should not wait for xarray.
_EXPORTS = {
    "datasets": ("counters", "profile"),
    "papi": ("Counters", "count"),
    "regions": ("region", "save_regions"),
    "tau": ("read_profile",),
    "trials": ("available",),
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
