"""Submitting, watching and cancelling the batch jobs that workers run in."""

import shutil
import socket
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from distributed.utils import get_ip_interface

from chpce_lab.campaign.remote.dask_scheduler import DaskScheduler
from chpce_lab.campaign.remote.provider import WorkerProvider
from chpce_lab.campaign.remote.worker_script import failure_message, worker_script
from chpce_lab.campaign.schedulers.base import WORKER_FAILED, WORKER_FILE, Status
from chpce_lab.campaign.schedulers.job_requests import job_script
from chpce_lab.campaign.schedulers.registry import scheduler_of
from chpce_lab.campaign.schedulers.submission import Submission
from chpce_lab.errors import ClusterError
from chpce_lab.study import Study
from chpce_runners.launchers.fabric import find_link
from chpce_runners.system.cache import cache_root

_MOST_SECONDS_BETWEEN_QUERIES = 60


def reachable_address(study: Study) -> str:
    """Return the driver's address for the nodes: that of `interface:`, or of its host name."""
    try:
        if interface := study.config.cluster.interface:
            return str(get_ip_interface(interface))
        named = socket.gethostbyname(socket.gethostname())
        # Debian and Ubuntu give a machine's own name a loopback address, which no node reaches.
        return find_link(None).address if named.startswith("127.") else named
    except (OSError, ValueError) as error:
        remedy = "Set `interface:` to the network that the nodes reach, such as ib0."
        message = f"This machine's address is unknown: {str(error).rstrip('.')}. {remedy}"
        raise study.error(("cluster", "interface"), message) from None


class BatchJob(WorkerProvider):
    """Provides the workers of one batch job, and submits another job when it has ended."""

    queues = True

    def __init__(
        self,
        scheduler: DaskScheduler,
        study: Study,
        type_name: str,
        nodes: int,
        note: Callable[[str], None],
    ) -> None:
        cluster = study.config.cluster
        title = f"The {cluster.kind} job" + (f" for {type_name}" if type_name else "")
        super().__init__(title, nodes, cluster.patience)
        self._scheduler, self._study, self._note = scheduler, study, note
        self.node_type = type_name
        self._cluster = cluster
        self._batch_system, self._folder = scheduler_of(cluster), Path()
        self._submission: Submission | None = None
        self._submitted = self._next_query = 0.0

    def start(self) -> None:
        cluster, name = self._cluster, self.node_type
        settings = self._scheduler.worker_settings(
            cluster.patience, token=self.token, node_type=name
        )
        script = worker_script(settings, cluster.node_type(name), {})
        cache_root().mkdir(parents=True, exist_ok=True)
        self._folder = Path(tempfile.mkdtemp(prefix="job-", dir=cache_root()))
        try:
            text = job_script(self._study, name, self.size, script, self._folder)
            self._submission = Submission(self._batch_system, text, self._folder)
        except BaseException:
            if not (self._folder / "answer").exists():  # Otherwise its job is being cancelled.
                shutil.rmtree(self._folder, ignore_errors=True)
            raise
        self._submitted = time.monotonic()
        self._note(f"Waiting for {cluster.kind} job {self._submission.job}.")

    def exit_reason(self) -> str:
        if not self._submission or (now := time.monotonic()) < self._next_query:
            return ""
        self._next_query = now + min(1 + (now - self._submitted) / 5, _MOST_SECONDS_BETWEEN_QUERIES)
        job = self._submission.job
        try:
            status = self._batch_system.status(job)
        except ClusterError:
            status = Status("unknown")
        logs = (path.read_text(errors="replace") for path in self._folder.glob("*.out"))
        output = "".join([*logs, status.output])
        if "chpce: " in output or WORKER_FAILED in output:
            return failure_message(output)
        if status.phase == "stuck":
            remedy = "Check `walltime`, `nodes` and `options`."
            return f"job {job} would never start ({status.detail}). {remedy}"
        if status.phase == "ended":
            if not output and (self._folder / WORKER_FILE).exists():
                output = f"If it ran, its nodes may not see {cache_root()}. Set CHPCE_CACHE to a "
                output += "folder that they share with this machine."
            return f"job {job} ended as {status.detail}. {failure_message(output)}".strip()
        return ""

    def close(self) -> None:
        if self._submission:
            self._submission.close()

    def stop(self) -> None:
        submission, self._submission = self._submission, None
        if submission:
            submission.close()
            submission.wait()
