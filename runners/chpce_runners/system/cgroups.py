"""The limits and events of control groups, v1 and v2."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from chpce_runners.system.facts import read_text

_TOP = "/sys/fs/cgroup"
_FILES = {
    "cpu": ("cpu.cfs_quota_us", "cpu.cfs_period_us", "cpu.shares", "cpu.stat"),
    "memory": ("memory.limit_in_bytes", "memory.failcnt", "memory.memsw.failcnt"),
    "pids": ("pids.max",),
    "blkio": tuple(
        f"blkio.throttle.{way}_{unit}_device"
        for way in ("read", "write")
        for unit in ("bps", "iops")
    ),
    "": (
        *("cpu.max", "cpu.weight", "cpu.stat", "io.max"),
        *("memory.max", "memory.high", "memory.events", "pids.max"),
    ),
}
_UNLIMITED = 2**62  # Version 1 writes no limit as a huge number.
_DEFAULT_SHARES, _DEFAULT_WEIGHT = 1024, 100
_PF_EXITING = 4

Texts = Mapping[str, str]
"""The contents of control files, by their paths."""


def membership_of(pid: int) -> str:
    """Return the text of /proc/PID/cgroup, or empty text if the process is exiting or gone.

    From the start of its exit, a process shows the top groups of version 1 instead of its own.
    """
    membership = read_text(Path(f"/proc/{pid}/cgroup"))
    stat = read_text(Path(f"/proc/{pid}/stat")).rpartition(")")[2].split()
    return membership if stat and not int(stat[6]) & _PF_EXITING else ""


def control_files(membership: str) -> list[str]:
    """Return the paths that a process's limits may be in, from its own groups to the top.

    `membership` is the text of /proc/PID/cgroup.
    """
    paths = []
    for controllers, group in re.findall(r"(?m)^\d+:([^:]*):(/.*)$", membership):
        names = [name for each in controllers.split(",") for name in _FILES.get(each, ())]
        for folder in (Path(group), *Path(group).parents):
            paths += [f"{Path(_TOP, controllers, *folder.parts[1:])}/{name}" for name in names]
    return paths


def read_control_files(paths: Iterable[str]) -> dict[str, str]:
    """Return the contents of those of the files that exist."""
    return {path: text for path in paths if (text := read_text(Path(path)))}


def quotas(texts: Texts) -> dict[str, tuple[float, float]]:
    """Return the cores and the period in seconds of each group that has a CPU quota."""
    found = {}
    for path, text in texts.items():
        folder, _, name = path.rpartition("/")
        if name in ("cpu.max", "cpu.cfs_quota_us"):
            words = [*text.split(), *texts.get(f"{folder}/cpu.cfs_period_us", "").split()]
            if len(words) == 2 and all(map(str.isdigit, words)):
                found[folder] = int(words[0]) / int(words[1]), int(words[1]) / 1e6
    return found


def growth(first: Texts, last: Texts, path: str, counter: str = "") -> int:
    """Return by how much a counter in a file grew. Without a name it is the file's only number."""
    before, after = (
        re.search(rf"(?m)^{counter} ?(\d+)$", texts.get(path, "")) for texts in (first, last)
    )
    return max(int(after[1]) - int(before[1]), 0) if before and after else 0


def summarize(first: Texts, last: Texts) -> dict[str, Any]:
    """Return the tightest limits in control files, and the events between two readings.

    The keys are the fields of `chpce_lab.diagnosis.observation.ControlGroup`.
    """
    if not last:
        return {}

    def paths(*names: str) -> list[str]:
        deepest_first = sorted(last, key=len, reverse=True)
        return [path for path in deepest_first if path.rpartition("/")[2] in names]

    def numbers(*names: str) -> list[int]:
        texts = (last[path].strip() for path in paths(*names))
        return [int(text) for text in texts if text.isdigit() and int(text) < _UNLIMITED]

    shares = [round(n * _DEFAULT_WEIGHT / _DEFAULT_SHARES) for n in numbers("cpu.shares")]
    memory_events = [
        *(growth(first, last, path) for path in paths("memory.failcnt", "memory.memsw.failcnt")),
        *(sum(growth(first, last, p, e) for e in ("high", "max")) for p in paths("memory.events")),
    ]
    io_lines = (line for p in paths("io.max", *_FILES["blkio"]) for line in last[p].splitlines())
    summary: dict[str, Any] = {
        "version": 1 if paths(*_FILES["memory"], "cpu.shares") else 2,
        "cpu_weight": next(iter(numbers("cpu.weight") + shares), None),
        "memory_limit": min(numbers("memory.max", "memory.limit_in_bytes"), default=None),
        "memory_high": min(numbers("memory.high"), default=None),
        "pids_limit": min(numbers("pids.max"), default=None),
        "io_limits": "; ".join(io_lines),
        "memory_events": max(memory_events, default=None),
    }
    if limited := quotas(last):
        stats = [f"{folder}/cpu.stat" for folder in limited]

        def most(counter: str) -> int:
            return max(growth(first, last, path, counter) for path in stats)

        summary["cpu_quota"], summary["cpu_period"] = min(limited.values())
        summary["periods"], summary["throttled_periods"] = most("nr_periods"), most("nr_throttled")
        summary["throttled_seconds"] = most("throttled_usec") / 1e6 + most("throttled_time") / 1e9
    return summary
