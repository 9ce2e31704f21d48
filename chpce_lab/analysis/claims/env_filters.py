"""Selecting environments by their runtime and settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from chpce_lab.store.records import Cell
from chpce_runners.environments import RUNTIMES

# The settings that affect speed. Two environments must agree in those that a claim does not name.
_DEFAULTS: Mapping[str, Any] = {
    "network": "host",
    "rate": None,
    "fabric": "",
    "containers": 1,
    "structure": None,
    "affinity": None,
    "smt": False,
    "mpi": None,
    "io": "bind",
    "cpu": "host",
    "nic": "virtio",
    "env": {},
    "args": [],
    "kernel_args": [],
}
_NETWORKS = ("calico", "overlay", "macvlan", "bridge")


def setting(cell: Cell, name: str) -> Any:
    """Return a cell's setting without the site's details: a fabric's device, a network's name."""
    value = cell.settings.get(name, _DEFAULTS[name])
    if name == "network":
        return next((kind for kind in _NETWORKS if kind in str(value).lower()), value)
    return str(value).partition(":")[0] if name == "fabric" else value


@dataclass(frozen=True)
class EnvFilter:
    """Selects the cells of some runtimes. `settings` holds a required value, or a predicate."""

    name: str
    runtimes: tuple[str, ...] = ()
    """Runtimes by name, for a claim about one product."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    runtime_kind: str = ""
    """Also every runtime whose class declares this `kind`."""

    def having(self, words: str, **settings: Any) -> "EnvFilter":
        """Return a filter that also requires these settings, with `words` added to its name."""
        return replace(self, name=f"{self.name} {words}", settings={**self.settings, **settings})

    def includes(self, cell: Cell) -> bool:
        """Tell whether a cell passes the filter."""
        of_kind = bool(self.runtime_kind) and runtime_kind(cell.runtime) == self.runtime_kind
        return (of_kind or cell.runtime in self.runtimes) and all(
            wanted(setting(cell, name)) if callable(wanted) else setting(cell, name) == wanted
            for name, wanted in self.settings.items()
        )


def otherwise_alike(subject: Cell, reference: Cell, *kinds: EnvFilter) -> bool:
    """Tell whether two cells agree in every setting that the filters do not name."""
    named = {name for kind in kinds for name in kind.settings}
    return all(setting(subject, n) == setting(reference, n) for n in _DEFAULTS.keys() - named)


def on_fabric(kind: EnvFilter, fabric: str) -> EnvFilter:
    """Return a filter that also requires this fabric."""
    return kind.having(f"with fabric: {fabric}", fabric=fabric)


def other_than(*values: Any) -> Callable[[Any], bool]:
    """Return a predicate for a setting that has none of these values."""
    return lambda value: value not in values


@cache
def runtime_kind(runtime: str) -> str:
    """Return the `kind` that a runtime's class declares, or nothing if it is not installed."""
    try:
        return RUNTIMES[runtime].kind
    except (KeyError, ImportError):
        return ""


BARE_METAL = EnvFilter("bare metal", runtime_kind="bare metal")
CONTAINER = EnvFilter("a container", runtime_kind="container")
KVM = EnvFilter("a KVM guest", runtime_kind="vm")
