"""An ordinary trial behind the gate, which shows whether slices would hide a cost."""

import os
import re
import statistics
import time
from contextlib import suppress
from pathlib import Path

from chpce_runners.execution.slices import files
from chpce_runners.execution.slices.stopped import SLICE_SECONDS, StoppedSide
from chpce_runners.system import cgroups, orphans
from chpce_runners.system.facts import node_facts, read_text
from chpce_runners.system.processes import Finished

_FIRST_LOOK_SECONDS = 0.02
_MOST_FOR_FUSE = 16
# Values for /proc/PID/clear_refs. Without the second, pages in the TLB would not be marked again.
_CLEAR_ACCESSED_BITS, _FLUSH_TLB = "1", "4"


class ProbedSide(StoppedSide):
    """Runs to its end in one turn, and is looked at in ever longer intervals."""

    def take_turn(self) -> None:
        self._quotas, self._working_sets = list[float](), list[float]()
        self._fuse = files.uses_fuse(self._gate.pid)
        self._free_memory = _free_memory()
        self._has_a_queue = self._writes_outside = self._io_limit = False
        self._own = self.environment.site.work, self.environment.site.temporary
        self._before = self._shared_folder()
        self._note_quotas([self._gate.pid])
        began, pause = time.monotonic(), _FIRST_LOOK_SECONDS
        self._gate.give_turn(0, -1)
        while True:
            left = self._time_left - (time.monotonic() - began)
            answered = self._gate.has_answered(self._running, min(pause, left))
            if answered or pause >= left or self._running.has_ended:
                return self._end_turn(answered)
            self._look()
            pause *= 2

    def finish(self) -> Finished:
        finished = super().finish()
        if turn := self._last:
            # The first looks see the program load, and the later ones see it work.
            later = self._working_sets[len(self._working_sets) // 2 :]
            # Of a folder that is too large to go through, any I/O may have changed the rest.
            unseen = len(self._before) == files.MOST_ENTRIES and turn.disk_bytes > 0
            shares_files = self._writes_outside or unseen or self._shared_folder() != self._before
            self.evidence = {
                "seconds": turn.seconds,
                "waiting": turn.waiting,
                "io_bytes": turn.disk_bytes + len(finished.stdout) + len(finished.stderr),
                "cpu_quota": min(self._quotas, default=0),
                "io_limit": int(self._io_limit),
                "fuse": int(self._fuse),
                "device": int(self._has_a_queue),
                "shared_files": int(shares_files),
                "memory": turn.memory,
                "free_memory": self._free_memory,
                "working_set": statistics.median(later or [turn.memory]),
                "cache": _last_cache(self.job.layout.threads),
            }
        return finished

    def _shared_folder(self) -> dict[str, int]:
        is_shared = self.launch.cwd == self.environment.site.run_in
        return files.change_times(self.launch.cwd, self._own) if is_shared else {}

    def _look(self) -> None:
        parents = orphans.parents_below(os.getpid()) | orphans.parents_below(self._gate.pid)
        processes = orphans.descendants(self._gate.pid, parents)
        self._note_quotas(processes)
        # A runtime's helper may lie below another filesystem, where no mount shows it.
        helpers = set(orphans.descendants(os.getpid(), parents)) - set(processes)
        self._fuse |= any("fuse" in read_text(Path(f"/proc/{pid}/comm")) for pid in helpers)
        self._fuse |= any(map(files.uses_fuse, processes[:_MOST_FOR_FUSE]))
        opened = files.open_files(processes)
        self._has_a_queue |= files.has_a_queue(opened)
        self._writes_outside |= files.writes_outside(opened, self._own)
        if touched := _touched_bytes(processes):
            self._working_sets.append(touched)

    def _note_quotas(self, processes: list[int]) -> None:
        memberships = set(map(cgroups.membership_of, processes))
        texts = cgroups.read_control_files(cgroups.control_files("\n".join(memberships)))
        # A quota of as many CPUs as the trial may use is never reached.
        cpus = len(self.launch.cpus) or sum(map(len, node_facts().cores))
        self._quotas += [cores for cores, _ in cgroups.quotas(texts).values() if cores < cpus]
        self._io_limit |= bool(cgroups.summarize(texts, texts).get("io_limits"))


def _touched_bytes(processes: list[int]) -> int:
    """Return the size of the pages that these processes use within one slice."""
    for pid in processes:
        for order in (_CLEAR_ACCESSED_BITS, _FLUSH_TLB):
            with suppress(OSError):  # Then every page that was ever used counts.
                Path(f"/proc/{pid}/clear_refs").write_text(order)
    time.sleep(SLICE_SECONDS)
    maps = "".join(read_text(Path(f"/proc/{pid}/smaps")) for pid in processes)
    return 1024 * sum(map(int, re.findall(r"\nReferenced: +(\d+)", maps)))


def _free_memory() -> int:
    found = re.search(r"MemAvailable: +(\d+)", read_text(Path("/proc/meminfo")))
    return min(1024 * int(found[1]), node_facts().memory) if found else node_facts().memory


def _last_cache(threads: int) -> int:
    """Return the bytes of last-level cache that this many threads can use; 0 if it is unknown."""
    facts = node_facts()
    one = max(facts.caches.values(), default=0)
    share = facts.last_cache_total * min(threads, len(facts.cores)) // len(facts.cores)
    return max(one, share)
