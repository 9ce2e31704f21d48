"""Joining the records from inside with what the node saw from outside."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from chpce_runners.observation.files import find_on_host
from chpce_runners.observation.ranks import read_ranks
from chpce_runners.observation.record import Record
from chpce_runners.observation.variables import VariableFilter
from chpce_runners.system.variables import user_variables

_LIMITS = ("memory_limit", "memory_high", "pids_limit")
_OF_THE_QUOTA = ("cpu_quota", "cpu_period", "periods", "throttled_periods", "throttled_seconds")


@dataclass(frozen=True)
class Outside:
    """What the node knows about the command that started some of the ranks."""

    launched: float
    """In seconds since 1970."""
    seconds: float
    boot: str
    """The kernel's boot id. A rank with another one runs in a VM, or on another node."""
    namespaces: Mapping[str, int]
    cgroup: Mapping[str, Any]
    mounts: Sequence[Sequence[str]]
    """Pairs of a path of the node and where the environment has it."""


def build_report(
    records: Sequence[Record],
    outsides: Sequence[Outside],
    key: str,
    observer: str,
    generalise: Callable[[str], str],
) -> dict[str, Any]:
    """Return one node's part of an observation. `generalise` removes a trial's own names."""
    variables = VariableFilter(key, user_variables())
    first = min(outsides, key=lambda outside: outside.launched)
    program_seconds = max(record.seconds for record in records)
    began = min(record.began for record in records)
    # A guest's clock is not exactly the node's.
    startup = max(min(began - first.launched, first.seconds - program_seconds), 0)
    ranks, files = [], []
    for record in records:
        outside = next((o for o in outsides if o.boot == record.common["boot"].strip()), None)
        for rank in read_ranks(record):
            ranks.append(rank)
            for process in rank["processes"]:
                process["started"] = round(process["started"] + startup + record.began - began, 6)
                own = process["variables"].items()
                process["variables"] = variables.apply({n: generalise(v) for n, v in own})
                files += [
                    f for f in (process["executable"], *process["libraries"]) if "digest" in f
                ]
                _add_outside_view(process, outside)
    find_on_host(files, first.mounts, observer)
    return {
        "ranks": ranks,
        "startup_seconds": round(startup, 6),
        "program_seconds": program_seconds,
        "revealed": variables.revealed,
    }


def _add_outside_view(process: dict[str, Any], outside: Outside | None) -> None:
    nodes = outside.namespaces if outside else {}
    own = [kind for kind, number in process["namespaces"].items() if nodes.get(kind) != number]
    process["own_namespaces"] = own
    inside = process["cgroup"]
    if not outside or (inside and not {"cgroup", "mnt"} & set(own)):
        return
    seen, merged = outside.cgroup, {**outside.cgroup, **{k: v for k, v in inside.items() if v}}
    for name in _LIMITS:
        merged[name] = min(filter(None, [inside.get(name), seen.get(name)]), default=None)
    if seen.get("cpu_quota") and seen["cpu_quota"] < inside.get("cpu_quota", float("inf")):
        merged |= {name: seen[name] for name in _OF_THE_QUOTA}
    process["cgroup"] = inside | merged
