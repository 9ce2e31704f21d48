"""Measuring an environment itself: its start, a command in it, its end, and its memory."""

import json
import os
import re
import statistics
import time
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from chpce_runners import orphans
from chpce_runners.conditions import Watch
from chpce_runners.environments import Environment, EnvSpec, Site
from chpce_runners.errors import Unavailable
from chpce_runners.facts import read_text
from chpce_runners.interruption import uninterrupted
from chpce_runners.jobs import Job, Outcome, Step
from chpce_runners.scratch import open_scratch
from chpce_runners.trial import plan_launch, run_trial

NOTHING = ("sh", "-c", ":")

_EXECS = 3
# Only builtins, so that no other process starts. Two named pipes follow as arguments.
_WAITING = ("sh", "-c", 'echo >"$1" && read line <"$2"', "waiting")

Measured = dict[str, float | None]


def measure_startup(spec: EnvSpec, site: Site, job: Job, number: int) -> Outcome:
    """Run one trial. Its `stdout` is a JSON object of seconds, and of bytes for `memory`."""
    job, started = replace(job, bind=False), time.time()
    environment = spec.at(site, resident=True)
    try:
        try:
            environment.inspect()  # Builds and imports happen once, and are no part of a start.
            watch, before = Watch(), time.perf_counter()
            environment.open()
            opening = time.perf_counter() - before
            pids = environment.outside_processes()
            # A daemon's instance may be out of this node's sight.
            if pids or getattr(environment, "stays", False):
                outcome, measured = _in_instance(environment, job, number, pids)
                measured["start"] = opening
            else:
                outcome, measured = _as_one_command(environment, job, number)
        finally:
            with uninterrupted():
                before = time.perf_counter()
                environment.close()
                closing = time.perf_counter() - before
    except (Unavailable, OSError) as error:
        return Outcome("failed", started, reason=str(error))
    if outcome.status != "ok":
        return replace(outcome, started=started)
    report = json.dumps({"teardown": closing} | measured, sort_keys=True)
    return replace(
        outcome,
        started=started,
        seconds=time.time() - started,
        outputs={**outcome.outputs, "stdout": f"{report}\n".encode()},
        conditions=watch.conditions(environment.runs_as_child),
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
    parents, family = orphans.parents(), [pid]
    for member in family:
        family += [p for p, parent in parents.items() if parent == member and p not in spare]
    return family[1:]


def _in_instance(
    environment: Environment[Any], job: Job, number: int, pids: list[int]
) -> tuple[Outcome, Measured]:
    seconds = []
    for _ in range(_EXECS):
        outcome = run_trial(environment, job, number)
        if outcome.status != "ok":
            return outcome, {}
        seconds.append(outcome.seconds)
    memory = proportional_bytes(pids) if pids else None
    return outcome, {"exec": statistics.median(seconds), "memory": memory}


def _as_one_command(
    environment: Environment[Any], job: Job, number: int
) -> tuple[Outcome, Measured]:
    """Without an instance, a command's life is the container's, so the command waits midway."""
    outcome = run_trial(environment, job, number)
    if outcome.status != "ok":
        return outcome, {}
    with open_scratch(environment.site, job, number) as scratch, ExitStack() as closing:
        pipes = scratch.temporary / "running", scratch.temporary / "release"
        running, release = (closing.enter_context(_open_pipe(pipe)) for pipe in pipes)
        launch = plan_launch(environment, job, Step((*_WAITING, *map(str, pipes))), scratch)
        earlier = set(descendants(os.getpid()))
        with ThreadPoolExecutor(1) as pool:
            observing = pool.submit(_observe, running, release, earlier)
            try:
                launched = time.perf_counter()
                finished = environment.execute(launch)
                ended = time.perf_counter()
            finally:
                running.write(b"!")
        arrived, memory, released = observing.result()
    if not finished.ok or released > ended:
        raise Unavailable(
            f"the command cannot tell that it has started: {finished.complaint or 'no answer'}",
            "It must run on this node and see its TMPDIR, which is `{tmpdir}` in a `prefix`.",
        )
    return outcome, {"start": arrived - launched, "teardown": ended - released, "memory": memory}


def _open_pipe(path: Path) -> BinaryIO:
    """Open a new named pipe at both ends, so that no one who opens it has to wait."""
    os.mkfifo(path)
    return path.open("r+b", buffering=0)


def _observe(
    running: BinaryIO, release: BinaryIO, earlier: Collection[int]
) -> tuple[float, int | None, float]:
    """Return when the command began, what the processes around it hold, and when it was let go."""
    running.read(1)
    arrived = time.perf_counter()
    try:
        command = "\0".join(_WAITING)
        family = descendants(os.getpid(), earlier)
        around = [
            p for p in family if not read_text(Path(f"/proc/{p}/cmdline")).startswith(command)
        ]
        return arrived, proportional_bytes(around), time.perf_counter()
    finally:
        release.write(b"\n")
