"""Following, from outside, the control groups that a trial's processes enter.

A container's group exists only while it runs, and a namespace may hide those above it.
"""

import os
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from chpce_runners.system import cgroups
from chpce_runners.system.facts import read_text

# Watching takes CPU time from a timed trial, so it ends where a few have shown no quota.
_TRIALS_TO_WATCH = 3
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 60.0
_MOST_PROCESSES = 256

_without_quota: Counter[str] = Counter()
_with_quota: set[str] = set()


class CgroupWatch:
    """The control files of the groups that a trial entered, as first and last seen."""

    def __init__(self, folder_name: str) -> None:
        self._folder_name = folder_name
        self._memberships: set[str] = set()
        self._first: dict[str, str] = {}
        self._last: dict[str, str] = {}
        self._own = ""
        self.succeeded = False
        """For the caller to set. A command that failed may not have reached its groups."""

    @property
    def entered_a_group(self) -> bool:
        """Whether a process was seen outside this process's own groups."""
        return bool(self._memberships)

    @property
    def has_quota(self) -> bool:
        """Whether a group that this process is not in has a CPU quota."""
        return bool(self._quota_stats())

    @property
    def throttled(self) -> int:
        """In how many periods such groups were throttled."""
        stats = self._quota_stats()
        return sum(cgroups.growth(self._first, self._last, p, "nr_throttled") for p in stats)

    def summary(self) -> dict[str, Any]:
        """Return the limits and events of the entered groups, or else of this process's own."""
        last = {path: self._last[path] for path in self._paths() if path in self._last}
        return cgroups.summarize(self._first, last)

    @contextmanager
    def running(self, closely: bool) -> Iterator[None]:
        """Watch in a thread. Unless `closely`, it slows down quickly while it finds no quota."""
        self._own = read_text(Path("/proc/self/cgroup"))
        earlier, stop, started = _pids(), threading.Event(), time.monotonic()

        def watch() -> None:
            pause = _SHORTEST_PAUSE
            while not stop.wait(min(pause, _LONGEST_PAUSE)):
                self._find_groups(sorted(_pids() - earlier)[-_MOST_PROCESSES:])
                if self._memberships:
                    self._read()
                share = 0.05 if closely or self.has_quota else 0.3
                pause = _SHORTEST_PAUSE + share * (time.monotonic() - started)

        if closely:
            self._read()
        thread = threading.Thread(target=watch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
        if closely or self._memberships:
            self._read()

    def _paths(self) -> set[str]:
        memberships = self._memberships or {self._own}
        return {path for each in memberships for path in cgroups.control_files(each)}

    def _read(self) -> None:
        texts = cgroups.read_control_files(self._paths())
        self._first, self._last = texts | self._first, self._last | texts

    def _quota_stats(self) -> set[str]:
        stats = {f"{folder}/cpu.stat" for folder in cgroups.quotas(self._last)}
        return stats - set(cgroups.control_files(self._own)) if stats else stats

    def _find_groups(self, pids: list[int]) -> None:
        for pid in pids:
            membership = cgroups.membership_of(pid)
            if membership in ("", self._own, *self._memberships):
                continue
            mounts = read_text(Path(f"/proc/{pid}/mountinfo"))
            if self._folder_name in mounts or _is_descendant(pid):
                self._memberships.add(membership)


@contextmanager
def watch_cgroups(kind: str, folder_name: str, closely: bool) -> Iterator[CgroupWatch]:
    """Watch one command's control groups, unless others of its `kind` have had no quota.

    A daemon's container is known by a mount that has `folder_name` in its path.
    """
    watch = CgroupWatch(folder_name)
    if not (closely or kind in _with_quota or _without_quota[kind] < _TRIALS_TO_WATCH):
        yield watch
        return
    with watch.running(closely):
        yield watch
    if watch.has_quota:
        _with_quota.add(kind)
    elif watch.succeeded:
        _without_quota[kind] += _TRIALS_TO_WATCH if closely else 1


def _pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}  # noqa: PTH208 (faster)


def _is_descendant(pid: int) -> bool:
    while pid > 1 and pid != os.getpid():
        parent = re.search(r"\nPPid:\t(\d+)", read_text(Path(f"/proc/{pid}/status")))
        pid = int(parent[1]) if parent else 0
    return pid == os.getpid()
