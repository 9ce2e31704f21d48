"""The processes around a benchmark that takes turns on command, such as a wrapper's daemon.

They are not stopped with it. One that works would slow all sides alike, which hides its cost.
"""

import os
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from chpce_runners.system import orphans
from chpce_runners.system.facts import read_text

TURNS_VARIABLE = "CHPCE_TURNS"
# An idle launcher stays below this much processor time, plus this share of the round's time.
_IDLE_SECONDS, _IDLE_SHARE = 0.03, 0.01


class Helpers:
    """This process's descendants, apart from `earlier` ones, the ranks and the other sides."""

    def __init__(self, earlier: Collection[int], ranks: Collection[int], folder: Path) -> None:
        everyone = orphans.descendants(os.getpid(), orphans.parents_below(os.getpid()))
        others = (pid for pid in everyone if _turns_folder(pid) not in ("", str(folder)))
        self._apart, self._since = {*ranks, *others}, time.monotonic()
        found = self._below([os.getpid()]) - set(earlier)
        self._before = {pid: _usage(pid)[0] for pid in found}

    def busiest(self) -> str:
        """Return the name of the one that has worked most, or nothing if all were idle."""
        now = {pid: _usage(pid) for pid in {*self._before, *self._below(self._before)}}
        used = [(seconds - self._before.get(pid, 0), name) for pid, (seconds, name) in now.items()]
        seconds, name = max(used, default=(0, ""))
        idle = _IDLE_SECONDS + _IDLE_SHARE * (time.monotonic() - self._since)
        return name if seconds > idle else ""

    def _below(self, ancestors: Iterable[int]) -> set[int]:
        family = orphans.parents_below(os.getpid())
        parents = {pid: of for pid, of in family.items() if pid not in self._apart}
        return {pid for ancestor in ancestors for pid in orphans.descendants(ancestor, parents)}


def _turns_folder(pid: int) -> str:
    variables = read_text(Path(f"/proc/{pid}/environ"))
    return f"\0{variables}".partition(f"\0{TURNS_VARIABLE}=")[2].partition("\0")[0]


def _usage(pid: int) -> tuple[float, str]:
    """Return the processor time of a process and its ended children, and its name."""
    head, _, rest = read_text(Path(f"/proc/{pid}/stat")).rpartition(")")
    ticks = sum(map(int, rest.split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK"), head.partition("(")[2]
