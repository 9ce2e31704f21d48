"""Running a study as a chain of Slurm jobs. Each runs the driver and queues its successor."""

import logging
import os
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
from chpce_lab.campaign.schedulers import slurm
from chpce_lab.campaign.schedulers.jobqueue import job_sizes
from chpce_lab.errors import ClusterError, StoreError
from chpce_lab.paths import expanded
from chpce_lab.store.folder import create_folder, make_folders
from chpce_lab.study import Study
from chpce_runners.system.cache import digest

_MOST_STALLED_JOBS = 3
_LAST_SECONDS = 30
# Job states that mean Slurm ended the job, not its owner. A requeued job needs no successor.
_ENDED_BY_SLURM = (
    r"^$|JobState=(TIMEOUT|PREEMPTED|NODE_FAIL)|Reason=(TimeLimit|NodeDown)|PreemptTime=\d"
)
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
    """The Slurm jobs that run one study into one store. They share one job name."""

    def __init__(self, study: Study, source: Path, store: Path, repeats: int | None = None) -> None:
        if not (batch := study.config.cluster.slurm):
            message = "`chpce submit` needs `cluster: {slurm: {...}}`. Otherwise use `chpce run`."
            raise study.error(("cluster",), message)
        self._study, self._batch, self._repeats = study.with_repeats(repeats), batch, repeats
        self._source, self._root = (expanded(path).absolute() for path in (source, store))
        self.logs = self._root / "logs"
        prefix = re.sub(r"[^\w-]", "_", study.name, flags=re.ASCII)[:24]
        self.name = f"chpce-{prefix}-{digest(study.name, str(self._root.resolve()))[:6]}"

    def script(self, history: JobHistory, after: str = "") -> str:
        """Return a job's script. Several node types make a heterogeneous job."""
        cluster, sizes = self._study.config.cluster, job_sizes(self._study)
        # The driver runs in the first part, with this machine's Python.
        types = sorted(sizes, key=lambda name: name != platform.machine())
        output = f"{str(self.logs).replace('%', '%%')}/slurm-%j.out"
        lines = ["#!/bin/bash", f'#SBATCH --output="{output}"', "#SBATCH --open-mode=append"]
        exports = []
        for part, name in enumerate(types):
            options = slurm.directives(self._batch, cluster.node_type(name), sizes[name])
            # The chain finds its jobs by name, so this comes last and overrides the user's.
            options += [f"--job-name={self.name}"]
            if part:
                options.insert(0, "hetjob")
            elif after:
                options.append(f"--dependency=afterany:{after}")
            lines += [f"#SBATCH {option}" for option in options]
            suffix = f"_HET_GROUP_{part}" if len(types) > 1 else ""
            if name:
                exports.append(f"export CHPCE_NODE_TYPE{suffix}={shlex.quote(name)}")
        command = [sys.executable, "-c", _MAIN, "submit", self._source, "--store", self._root]
        command += ["--repeats", self._repeats] if self._repeats else []
        command += ["--link", *astuple(history)]
        return "\n".join([*lines, *exports, f"exec {shlex.join(map(str, command))}", ""])

    def check(self) -> None:
        """Refuse a study that no job could finish."""
        batch = self._batch.model_copy(update={"use_allocation": False})
        refuse_impossible(self._with(cluster={"slurm": batch}), earlier_results(self._root))
        if re.search(r'["\\\n]', str(self._root)):
            raise StoreError(f"Slurm cannot write logs to {self._root}. Name a plainer folder.")

    def begin(self) -> str:
        """Submit the first job, and return its id."""
        self.check()
        if queued := self._jobs():
            raise ClusterError(
                f"This study is already submitted to this store, as job {queued[0]}. "
                f"Wait for it, or end it with `scancel --name {self.name}`."
            )
        create_folder(self._root)
        make_folders(self.logs)
        log.info("Submitting %s, with these nodes by type: %s.", self.name, job_sizes(self._study))
        return slurm.submit(self.script(JobHistory()))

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
            JobHistory(history.number + 1, trials, stalled_jobs), after=self._own_id()
        )
        queued = self._queue(successor, "This job runs without one, and tries again at its end.")
        try:
            yield self._study_for(history)
        except BaseException as error:
            # Retry after a node failure if this job made progress, or was nearly out of time.
            should_retry = isinstance(error, ClusterError) and (
                finished_trials(self._study, self._root) > trials
                or slurm.seconds_left() < _LAST_SECONDS
            )
            state = self._state()
            if not (re.search(_ENDED_BY_SLURM, state) or (should_retry and "=RUNNING" in state)):
                self.end()
            raise
        if not queued:
            self._queue(successor, "If the study is not done, run `chpce submit` again.")

    def end(self) -> None:
        """Cancel the job that would follow this one."""
        if waiting := [job for job in self._jobs("PENDING") if job != self._own_id()]:
            slurm.ask("scancel", *waiting)

    def _queue(self, successor: str, advice: str) -> bool:
        """Queue a job. Some sites forbid this, so a refusal is only a warning."""
        try:
            slurm.submit(successor)
        except ClusterError as error:
            print(f"The next job cannot be queued. {error} {advice}", file=sys.stderr)
            return False
        return True

    def _jobs(self, states: str = "PENDING,CONFIGURING,RUNNING,SUSPENDED") -> list[str]:
        mine = f"--user={os.getuid()}", f"--name={self.name}", f"--states={states}"
        listed = slurm.ask("squeue", "--noheader", "--all", "--format=%i", *mine).split()
        return list(dict.fromkeys(job.partition("+")[0] for job in listed))

    def _own_id(self) -> str:
        return os.environ.get("SLURM_JOB_ID_HET_GROUP_0") or slurm.current_job()

    def _state(self) -> str:
        with suppress(ClusterError):
            return slurm.ask("scontrol", "--oneliner", "show", "job", self._own_id())
        return ""

    def _study_for(self, history: JobHistory) -> Study:
        """Use this job's nodes, and count each job before it against the budget."""
        batch, budget = self._batch, self._study.config.budget
        left = budget and max(budget - history.number * batch.walltime, 1e-3)
        return self._with({"slurm": batch.model_copy(update={"use_allocation": True})}, budget=left)

    def _with(self, cluster: dict[str, object], **changes: object) -> Study:
        config = self._study.config
        changes["cluster"] = config.cluster.model_copy(update=cluster)
        return replace(self._study, outline=config.model_copy(update=changes))
