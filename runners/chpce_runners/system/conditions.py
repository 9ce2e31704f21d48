"""What else happened on the node while a trial ran."""

import os
import re
import resource
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from chpce_runners.system.facts import control_groups, node_facts, read_text

# The kernel counts CPU time in ticks of 10 ms, which says little about a shorter trial.
_SHORTEST_TO_JUDGE = 0.25


@dataclass(frozen=True)
class Conditions:
    """Disturbances during one trial. None means that it could not be told."""

    load: float | None = None
    """The one-minute load average before the trial."""
    foreign_cpu: float | None = None
    """Cores used by other processes, on average."""
    stolen_cpu: float | None = None
    """Cores taken away by a hypervisor, on average."""
    swapped_pages: int | None = None
    throttled: int | None = None
    """Thermal and control-group throttling events."""


class ConditionMonitor:
    """Measures the disturbances on the node since it was created."""

    def __init__(self) -> None:
        self._load = os.getloadavg()[0]
        self._swapped, self._throttled = _swapped_pages(), _throttle_events()
        self._own = _own_cpu_seconds()
        self._busy, self._stolen = _node_cpu_seconds()
        self._started = time.monotonic()

    def conditions(self, own_cpu_known: bool, throttled: int = 0) -> Conditions:
        """Return what happened. A workload's CPU time is known only if it ran as our child.

        `throttled` counts the events in the workload's own control groups.
        """
        elapsed = time.monotonic() - self._started
        foreign = stolen = None
        if elapsed >= _SHORTEST_TO_JUDGE:
            busy_now, stolen_now = _node_cpu_seconds()
            stolen = round((stolen_now - self._stolen) / elapsed, 3)
            if own_cpu_known:
                others = busy_now - self._busy - (_own_cpu_seconds() - self._own)
                foreign = round(max(others, 0.0) / elapsed, 3)
        return Conditions(
            load=round(self._load, 2),
            foreign_cpu=foreign,
            stolen_cpu=stolen,
            swapped_pages=_swapped_pages() - self._swapped,
            throttled=_throttle_events() - self._throttled + throttled,
        )


def _node_cpu_seconds() -> tuple[float, float]:
    """Return the time that processes ran, and the time stolen, on the CPUs that we may use."""
    ours = {f"cpu{cpu}" for core in node_facts().cores for cpu in core}
    busy = stolen = 0
    for line in read_text(Path("/proc/stat")).splitlines():
        name, *ticks = line.split(maxsplit=9)
        if name in ours:
            busy += sum(map(int, ticks[:3]))
            stolen += int(ticks[7])
    per_second = os.sysconf("SC_CLK_TCK")
    return busy / per_second, stolen / per_second


def _own_cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def _swapped_pages() -> int:
    counts = re.findall(r"\npswp(?:in|out) (\d+)", read_text(Path("/proc/vmstat")))
    return sum(map(int, counts))


@cache
def _throttle_files() -> list[Path]:
    thermal = [
        Path(f"/sys/devices/system/cpu/cpu{core[0]}/thermal_throttle/core_throttle_count")
        for core in node_facts().cores
    ]
    quotas = [group / "cpu.stat" for group in control_groups("cpu")]
    return [path for path in thermal + quotas if path.exists()]


def _throttle_events() -> int:
    text = "\n".join(map(read_text, _throttle_files()))
    return sum(map(int, re.findall(r"^(?:nr_throttled )?(\d+)$", text, re.MULTILINE)))
