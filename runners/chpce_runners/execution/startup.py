"""Measuring an environment itself: its start, a command in it, its end, and its memory.

A start lasts until a first command runs inside, and a teardown begins when a command is told to
end. That means the same for a runtime with instances as for one that has only commands.
"""

import json
import os
import re
import statistics
import time
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

from chpce_runners.environments import Environment, EnvSpec, Site
from chpce_runners.errors import Unavailable
from chpce_runners.execution.scratch import open_scratch
from chpce_runners.execution.trial import plan_launch, run_trial
from chpce_runners.jobs import Job, Outcome, Step
from chpce_runners.system import orphans
from chpce_runners.system.conditions import ConditionMonitor
from chpce_runners.system.facts import read_text
from chpce_runners.system.interruption import uninterrupted

NOTHING = ("sh", "-c", ":")

_EXECS = 3
# Only builtins, so that no other process starts. Two named pipes follow as arguments.
_WAITING = ("sh", "-c", 'echo >"$1" && read line <"$2"', "waiting")


@dataclass(frozen=True)
class _CommandTiming:
    """Seconds for a command's start and teardown, and bytes of the runtime's processes."""

    start: float
    teardown: float = 0
    memory: int | None = None
    reported: bool = False
    """False in a VM, which cannot use the node's pipes. `start` is then the whole command."""


def measure_startup(spec: EnvSpec, site: Site, job: Job, number: int) -> Outcome:
    """Run one trial. Its `stdout` is a JSON object of seconds, and of bytes for `memory`."""
    job, environment = replace(job, bind=False), spec.at(site, resident=True)
    environment.inspect()  # Builds and imports happen once, and are no part of a start.
    started, monitor = time.time(), ConditionMonitor()
    try:
        before = time.perf_counter()
        environment.open()
        opening = time.perf_counter() - before
        timing = _time_command(environment, job, number)
        outcomes = [run_trial(environment, job, number)]
        while outcomes[-1].status == "ok" and len(outcomes) < _EXECS:
            outcomes.append(run_trial(environment, job, number))
        pids = environment.outside_processes()
        memory = proportional_bytes(pids) if pids else None
    finally:
        with uninterrupted():
            before = time.perf_counter()
            environment.close()
            closing = time.perf_counter() - before
    if outcomes[-1].status != "ok":
        return outcomes[-1]

    # A daemon's instance may have no processes that are visible here.
    if pids or getattr(environment, "stays", False):
        report = {
            "start": opening + timing.start,
            "exec": statistics.median(outcome.seconds for outcome in outcomes),
            "teardown": timing.teardown + closing,
            "memory": memory,
        }
    elif timing.reported:
        report = {"start": timing.start, "teardown": timing.teardown, "memory": timing.memory}
    else:
        raise Unavailable(
            "the command cannot tell that it has started",
            "It must run on this node and see its TMPDIR, which is `{tmpdir}` in a `prefix`.",
        )
    return replace(
        outcomes[-1],
        started=started,
        seconds=time.time() - started,
        outputs={**outcomes[-1].outputs, "stdout": f"{json.dumps(report)}\n".encode()},
        conditions=monitor.conditions(environment.runs_as_child),
    )


def proportional_bytes(pids: Iterable[int]) -> int | None:
    """Return the processes' summed PSS, or None if that of one is not ours to read."""
    total = 0
    for folder in (Path("/proc", str(pid)) for pid in pids):
        maps = read_text(folder / "smaps_rollup") or read_text(folder / "smaps")
        if not maps and read_text(folder / "cmdline"):  # An ended process has neither.
            return None
        total += 1024 * sum(map(int, re.findall(r"^Pss: +(\d+) kB", maps, re.MULTILINE)))
    return total


def descendants(pid: int, spare: Collection[int] = ()) -> list[int]:
    """Return a process's descendants, without the spared ones and theirs."""
    parents, tree = orphans.parents(), [pid]
    for ancestor in tree:
        tree += [p for p, parent in parents.items() if parent == ancestor and p not in spare]
    return tree[1:]


def _time_command(environment: Environment[Any], job: Job, number: int) -> _CommandTiming:
    """Time a command that reports its start through one pipe, and then waits on another."""
    with open_scratch(environment.site, job, number) as scratch, ExitStack() as closing:
        pipes = scratch.temporary / "running", scratch.temporary / "release"
        running, release = (closing.enter_context(_open_pipe(pipe)) for pipe in pipes)
        launch = plan_launch(environment, job, Step((*_WAITING, *map(str, pipes))), scratch)
        with ThreadPoolExecutor(1) as pool:
            observing = pool.submit(_observe, running, release, set(descendants(os.getpid())))
            try:
                launched = time.perf_counter()
                finished = environment.execute(launch)
                ended = time.perf_counter()
            finally:
                running.write(b"!")
        began, memory, released = observing.result()
    if finished.timed_out:
        raise Unavailable(f"`sh` did not end within {job.timeout:g} s", "Raise `timeout:`.")
    if not finished.ok or released > ended:
        return _CommandTiming(finished.seconds)
    return _CommandTiming(began - launched, ended - released, memory, reported=True)


def _open_pipe(path: Path) -> BinaryIO:
    """Create a named pipe and open both ends, so that opening it elsewhere never blocks."""
    os.mkfifo(path)
    return path.open("r+b", buffering=0)


def _observe(
    running: BinaryIO, release: BinaryIO, earlier: Collection[int]
) -> tuple[float, int | None, float]:
    """Return when the command began, the runtime's memory, and when the command was released."""
    running.read(1)
    began = time.perf_counter()
    try:
        helpers = [pid for pid in descendants(os.getpid(), earlier) if not _is_waiting(pid)]
        return began, proportional_bytes(helpers), time.perf_counter()
    finally:
        release.write(b"\n")


def _is_waiting(pid: int) -> bool:
    return read_text(Path(f"/proc/{pid}/cmdline")).startswith("\0".join(_WAITING))
