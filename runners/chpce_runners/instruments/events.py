"""The counted events: one name for each, and what PAPI and perf call it."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Event:
    """The tools' names for one event, the usual one first."""

    papi: tuple[str, ...] = ()
    perf: tuple[str, ...] = ()
    software: bool = False
    seconds: bool = False


EVENTS = {
    "cycles": Event(("PAPI_TOT_CYC",), ("cycles", "cpu-cycles")),
    "instructions": Event(("PAPI_TOT_INS",), ("instructions",)),
    "stall_cycles": Event(("PAPI_RES_STL",), ("stalled-cycles-backend",)),
    "l1d_accesses": Event(("PAPI_L1_DCA",), ("L1-dcache-loads",)),
    "l1d_misses": Event(("PAPI_L1_DCM",), ("L1-dcache-load-misses",)),
    "l1i_misses": Event(("PAPI_L1_ICM",), ("L1-icache-load-misses",)),
    "l2d_misses": Event(("PAPI_L2_DCM",)),
    "l2i_misses": Event(("PAPI_L2_ICM",)),
    "l2_misses": Event(("PAPI_L2_TCM",)),
    "l3d_misses": Event(("PAPI_L3_DCM",), ("LLC-load-misses",)),
    "l3i_misses": Event(("PAPI_L3_ICM",)),
    "l3_misses": Event(("PAPI_L3_TCM",)),
    "l3d_accesses": Event(("PAPI_L3_DCA",), ("LLC-loads",)),
    "cache_references": Event(perf=("cache-references",)),
    "cache_misses": Event(perf=("cache-misses",)),
    "dtlb_misses": Event(("PAPI_TLB_DM",), ("dTLB-load-misses",)),
    "itlb_misses": Event(("PAPI_TLB_IM",), ("iTLB-load-misses",)),
    "local_memory_loads": Event(perf=("node-loads",)),
    "remote_memory_loads": Event(perf=("node-load-misses",)),
    "local_memory_stores": Event(perf=("node-stores",)),
    "remote_memory_stores": Event(perf=("node-store-misses",)),
    "page_faults": Event(("perf::PAGE-FAULTS",), ("page-faults", "faults"), software=True),
    "cpu_time": Event(("perf::TASK-CLOCK",), ("task-clock",), software=True, seconds=True),
    "system_time": Event(("rusage::system",), software=True, seconds=True),
    "context_switches": Event(
        ("perf::CONTEXT-SWITCHES:u=1:k=1", "rusage::switches"),
        ("context-switches", "cs"),
        software=True,
    ),
    "migrations": Event(
        ("perf::CPU-MIGRATIONS:u=1:k=1",), ("cpu-migrations", "migrations"), software=True
    ),
}
KERNEL_ONLY = ("context_switches", "migrations")
"""Counted in user space alone, these are always zero."""

PRESETS = {
    "cache": tuple(name for name in EVENTS if re.match(r"l\d|cache", name)),
    "tlb": ("dtlb_misses", "itlb_misses"),
    "cpu": ("cycles", "instructions", "stall_cycles"),
    "numa": tuple(name for name in EVENTS if "memory" in name),
    "system": ("cpu_time", "page_faults", *KERNEL_ONLY),
}
DEFAULT_EVENTS = ("cpu", "system", "cache", "tlb", "numa")

_MODIFIERS = re.compile(r"(:([ukhHGIpP]+|[ukh]=\d))+$")
_BY_TOOL_NAME = {
    _MODIFIERS.sub("", known).lower(): name
    for name, event in EVENTS.items()
    for known in (*event.papi, *event.perf)
}
_SOFTWARE = re.compile(
    r"(papi_native_)?(perf(?:::|__))?(perf_count_sw_\w+|\w+-(faults|clock|switches)|\w+_time(_nsec)?)|sched:\w+",
    re.I,
)
_OF_CACHES = re.compile(r"cache|(?<![a-z])(l[1-4][di]?|llc)(?![a-z\d])|PAPI_CA_", re.I)


def common_name(name: str) -> str:
    """Return this project's name for a tool's event, or the tool's where there is none.

    >>> common_name("PAPI_L1_DCM"), common_name("page-faults:u"), common_name("PAPI_DP_OPS")
    ('l1d_misses', 'page_faults', 'PAPI_DP_OPS')
    """
    return _BY_TOOL_NAME.get(_MODIFIERS.sub("", name).lower(), name)


def is_software(name: str) -> bool:
    """Tell whether the kernel counts an event, rather than the processor."""
    if event := EVENTS.get(common_name(name)):
        return event.software
    return bool(_SOFTWARE.fullmatch(_MODIFIERS.sub("", name)))


def has_cache_events(wanted: Sequence[str]) -> bool:
    """Tell whether any of these presets and events is about the caches.

    >>> [has_cache_events([name]) for name in ("system", "tlb", "cache", "PAPI_L1_TCM")]
    [False, False, True, True]
    """
    return any(map(_OF_CACHES.search, wanted))


def tool_events(wanted: Sequence[str], tool: str) -> list[str]:
    """Return what `papi` or `perf` calls these presets and events. Other names pass unchanged."""
    names: list[str] = []
    for name in (member for entry in wanted for member in PRESETS.get(entry, (entry,))):
        if common_name(name) in KERNEL_ONLY:
            name = common_name(name)
        names += getattr(EVENTS[name], tool)[:1] if name in EVENTS else [name]
    return [name for name in dict.fromkeys(names) if not name.startswith("rusage::")]


def check_events(wanted: Sequence[str]) -> None:
    """Raise ValueError for a name that no tool could take."""
    for name in wanted:
        if not re.fullmatch(r"\w[\w.:=/,-]*", name):
            raise ValueError(
                f"{name!r} is no event; give a preset ({', '.join(PRESETS)}) or an event's name"
            )


def split_passes(
    events: Sequence[str], attempt: Callable[[Sequence[str]], Collection[str]]
) -> list[list[str]]:
    """Group the events that fit together. `attempt` counts some, and returns those that counted."""
    passes, left = list[list[str]](), list(events)
    while left:
        counted = attempt(left)
        if not counted and len(left) > 1:
            # One event can keep a whole set from starting.
            return passes + [[event] for event in left if attempt([event])]
        if not (group := [event for event in left if event in counted]):
            break
        passes.append(group)
        left = [event for event in left if event not in counted]
    return passes
