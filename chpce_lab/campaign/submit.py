"""Running a study as a chain of batch jobs. Each runs the driver and queues its successor."""

import logging
import platform
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from chpce_lab.campaign.execution.preparation import earlier_results, finished_trials
from chpce_lab.campaign.planning.estimates import refuse_impossible
from chpce_lab.campaign.schedulers.job_requests import job_sizes, make_request
from chpce_lab.campaign.schedulers.registry import scheduler_of
from chpce_lab.errors import ClusterError
from chpce_lab.paths import expanded
from chpce_lab.store.folder import create_folder, make_folders
from chpce_lab.study import Study
from chpce_runners.system.cache import digest

_MOST_STALLED_JOBS = 3
_LAST_SECONDS = 30
_MAIN = "from chpce_lab.cli.main import main; main()"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class JobHistory:
    """What a job passes on to its successor."""

    number: int = 0
    trials_before: int = -1
    """How many finished trials the store had when the previous job began."""
    stalled_jobs: int = 0
    """How many consecutive jobs had added no trial by then."""


class JobChain:
    """The batch jobs that run one study into one store. They share one job name."""

    def __init__(self, study: Study, source: Path, store: Path, repeats: int | None = None) -> None:
        cluster = study.config.cluster
        if not cluster.batch:
            message = (
                "`chpce submit` needs a scheduler, such as `slurm`. Otherwise use `chpce run`."
            )
            raise study.error(("cluster",), message)
        self._study, self._batch = study.with_repeats(repeats), cluster.batch
        self._repeats = repeats
        self._from_outside = scheduler_of(cluster.with_batch(use_allocation=False))
        self._scheduler = scheduler_of(cluster.with_batch(use_allocation=True))
        self._source, self._root = (expanded(path).absolute() for path in (source, store))
        self.logs = self._root / "logs"
        prefix = re.sub(r"[^\w-]", "_", study.name, flags=re.ASCII)[:24]
        self.name = f"chpce-{prefix}-{digest(study.name, str(self._root.resolve()))[:6]}"

    @property
    def stop_command(self) -> str:
        """What a user types to end the chain."""
        return self._from_outside.stop_command(self.name)

    def script(self, history: JobHistory, after: str = "") -> str:
        """Return a job's script."""
        sizes = job_sizes(self._study)
        # The driver runs on the first type, with this machine's Python.
        types = sorted(sizes, key=lambda name: name != platform.machine())
        requests = [make_request(self._study, name, sizes[name], self.name) for name in types]
        requests[0] = replace(requests[0], after=after)
        header = self._scheduler.driver_header(requests, self.logs)
        command = [sys.executable, "-c", _MAIN, "submit", self._source, "--store", self._root]
        command += ["--repeats", self._repeats] if self._repeats else []
        command += ["--link", *astuple(history)]
        return "\n".join(["#!/bin/bash", *header, f"exec {shlex.join(map(str, command))}", ""])

    def check(self) -> None:
        """Refuse a study that no job could finish."""
        cluster = self._from_outside.cluster
        refuse_impossible(self._with(cluster=cluster), earlier_results(self._root))
        self.script(JobHistory())

    def begin(self) -> str:
        """Submit the first job, and return its id."""
        self.check()
        if queued := self._from_outside.find(self.name):
            raise ClusterError(
                f"This study is already submitted to this store, as job {queued[0]}. "
                f"Wait for it, or end it with `{self.stop_command}`."
            )
        create_folder(self._root)
        make_folders(self.logs)
        log.info("Submitting %s, with these nodes by type: %s.", self.name, job_sizes(self._study))
        return self._from_outside.submit(self.script(JobHistory()))

    @contextmanager
    def inside(self, history: JobHistory) -> Iterator[Study]:
        """Yield the study to run in the current job.

        The successor is queued first, because a job that is killed cannot queue one.
        """
        trials = finished_trials(self._study, self._root)
        stalled_jobs = history.stalled_jobs + 1 if trials == history.trials_before else 0
        log.info("Job %d of the chain begins with %d finished trials.", history.number + 1, trials)
        if stalled_jobs >= _MOST_STALLED_JOBS:
            raise ClusterError(
                f"{stalled_jobs} jobs in a row have ended before a round was over. "
                f"Look at their logs in {self.logs}, or raise `walltime`, and submit again."
            )
        self.end()  # A requeued job has already queued a successor.
        successor = self.script(
            JobHistory(history.number + 1, trials, stalled_jobs),
            after=self._scheduler.current_job(),
        )
        queued = self._queue(successor, "This job runs without one, and tries again at its end.")
        try:
            yield self._study_for(history)
        except BaseException as error:
            progressed = finished_trials(self._study, self._root) > trials
            if not self._goes_on(isinstance(error, ClusterError) and progressed):
                self.end()
            raise
        if not queued:
            self._queue(successor, "If the study is not done, run `chpce submit` again.")

    def end(self) -> None:
        """Cancel the job that would follow this one."""
        scheduler = self._scheduler
        for job in scheduler.find(self.name):
            if job != scheduler.current_job():
                scheduler.ask(*scheduler.cancel_command(job))

    def _goes_on(self, is_worth_retrying: bool) -> bool:
        """Tell whether a job that ends early leaves its successor. One that was cancelled does not.

        Nor does a requeued job, which runs again itself.
        """
        scheduler = self._scheduler
        with suppress(ClusterError):
            status = scheduler.status(scheduler.current_job())
            if not status.evicted and status.phase != "unknown":
                # Some schedulers do not say that they end a job for its wall time.
                return status.phase == "running" and (
                    is_worth_retrying or scheduler.seconds_left() < _LAST_SECONDS
                )
        return True

    def _queue(self, successor: str, advice: str) -> bool:
        """Queue a job. Some sites forbid this, so a refusal is only a warning."""
        try:
            self._scheduler.submit(successor)
        except ClusterError as error:
            print(f"The next job cannot be queued. {error} {advice}", file=sys.stderr)
            return False
        return True

    def _study_for(self, history: JobHistory) -> Study:
        """Use this job's nodes, and count each job before it against the budget."""
        budget = self._study.config.budget
        left = budget and max(budget - history.number * self._batch.walltime, 1e-3)
        return self._with(cluster=self._scheduler.cluster, budget=left)

    def _with(self, **changes: object) -> Study:
        return replace(self._study, outline=self._study.config.model_copy(update=changes))
