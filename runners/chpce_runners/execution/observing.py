"""Observing an untimed trial. Whatever goes wrong here, the trial's result is that without it."""

import json
import logging
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from chpce_runners.build.static import build_static
from chpce_runners.build.toolchain import Native
from chpce_runners.environments import Environment
from chpce_runners.environments.container.base import Container
from chpce_runners.errors import Unavailable
from chpce_runners.execution.scratch import ANY_SITE, ANY_TRIAL
from chpce_runners.jobs import Job, Outcome, Step
from chpce_runners.observation import OUTPUT
from chpce_runners.observation.process import namespaces_in
from chpce_runners.observation.record import parse_record
from chpce_runners.observation.report import Outside, build_report
from chpce_runners.system.capture import Capture
from chpce_runners.system.cgroup_watch import CgroupWatch, watch_cgroups
from chpce_runners.system.facts import read_text
from chpce_runners.system.logs import log_decision

# It runs from the scratch folder, which every runtime has without a further mount.
_PROGRAM = ".chpce-observe"
_RECORDS = ".chpce-observed"
# Unoptimised it compiles in half the time, and its own time goes to system calls.
_OBSERVER = Native("observer", ("observer/*.c",), ("-O0",))

log = logging.getLogger(__name__)


@cache
def observer_path() -> str:
    """Return the observer, or empty text if it cannot be built on this node."""
    try:
        return build_static(_OBSERVER)
    except (Unavailable, OSError) as refusal:
        log_decision(log, f"Trials are not observed: {refusal}")
        return ""


def run_observed(run: Callable[[Job], Outcome], job: Job, key: str) -> Outcome:
    """Run a job under the observer, and again without it if it fails."""
    if job.procedure:
        return run(job)
    steps = tuple(replace(step, observer_key=key) if step.measured else step for step in job.steps)
    outcome = run(replace(job, steps=steps))
    outcome = replace(outcome, argv=tuple(w for w in outcome.argv if Path(w).name != _PROGRAM))
    # A traced program gains no privileges, and it may mind its tracer or the observer's file.
    if outcome.status == "failed" and outcome.exit_code is not None:
        log.info("Not observed, as the trial failed under the observer: %s", outcome.reason)
        return run(job)
    if not any(name.startswith(OUTPUT) for name in outcome.outputs):
        log.info("Not observed: the observer left no record.")
    return outcome


def observer_words(step: Step, work: Path) -> tuple[str, ...]:
    """Return what goes in front of each rank's command."""
    return (str(work / _PROGRAM),) if step.observer_key else ()


def install_observer(work: Path, steps: Sequence[Step]) -> None:
    """Copy the observer into a trial's working folder, if one of its steps is observed."""
    if any(step.observer_key for step in steps):
        with suppress(OSError):  # The step then fails to start, and runs again without it.
            shutil.copy(observer_path(), work / _PROGRAM)


@contextmanager
def watching(environment: Environment[Any], step: Step, work: Path) -> Iterator[CgroupWatch]:
    """Watch a step's control groups. If it is observed, add what the node saw to its records."""
    kind = repr((type(environment), environment.settings, step.argv))
    with watch_cgroups(kind, environment.site.work.name, bool(step.observer_key)) as watch:
        launched = time.time()
        yield watch
        seconds = time.time() - launched
    if step.observer_key:
        is_known = watch.entered_a_group or environment.runs_as_child
        with suppress(OSError):
            cgroup = watch.summary() if is_known else {}
            outside = Outside(launched, seconds, *_identity(), cgroup, _mounts(environment))
            path = work / f"{_RECORDS}-outside-{os.getpid()}-{time.time_ns()}"
            path.write_text(json.dumps(vars(outside)))


def take_observation(work: Path, steps: Sequence[Step], node: int = 0) -> dict[str, Capture]:
    """Return a trial's observation as an output file, and remove the records, secrets and all."""
    key = next((step.observer_key for step in steps if step.observer_key), "")
    if not key:
        return {}
    try:
        records = [parse_record(path.read_bytes()) for path in work.glob(f"{_RECORDS}-rank-*")]
        texts = (path.read_text() for path in work.glob(f"{_RECORDS}-outside-*"))
        outsides = [Outside(**json.loads(text)) for text in texts]
        if not records:
            return {}
        # srun starts ranks on nodes where no command of ours runs.
        outsides = outsides or [Outside(records[0].began, 0, *_identity(), {}, [])]
        report = build_report(records, outsides, key, observer_path(), _generalise)
        content = _generalise(json.dumps(report, separators=(",", ":"))).encode()
    except Exception as error:
        # Only its type: the message might quote a record.
        log.info("Not observed: the records cannot be read (%s).", type(error).__name__)
        return {}
    finally:
        for path in work.glob(f"{_PROGRAM}*"):
            with suppress(OSError):
                path.unlink()
    capture = Capture(2 * len(content))
    capture.add(content)
    return {f"{OUTPUT}.{node}.json": capture}


def _identity() -> tuple[str, dict[str, int]]:
    """Return the node's boot id and this process's namespaces."""
    links = (str(link.readlink()) for link in Path("/proc/self/ns").iterdir())
    return read_text(Path("/proc/sys/kernel/random/boot_id")).strip(), namespaces_in("".join(links))


def _generalise(text: str) -> str:
    text = re.sub(r"\bchpce-[0-9a-f]{8}\b", ANY_SITE, text)
    return re.sub(r"(?<=/)trial-\d{6,}", ANY_TRIAL, text)


def _mounts(environment: Environment[Any]) -> list[tuple[str, str]]:
    if not isinstance(environment, Container):
        return []
    mounts = [(str(mount.source), str(mount.target)) for mount in environment.mounts()]
    with suppress(Unavailable):  # A SIF file has no folder on the node.
        mounts += [(str(environment.image.root), "/")] if environment.image else []
    return mounts
