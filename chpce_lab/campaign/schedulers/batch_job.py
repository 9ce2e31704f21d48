"""Submitting, watching and cancelling the batch jobs that workers run in."""

import logging
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from distributed.utils import get_ip_interface

from chpce_lab.campaign.remote.dask_scheduler import DaskScheduler
from chpce_lab.campaign.remote.provider import WorkerProvider
from chpce_lab.campaign.remote.worker_script import failure_message, worker_script
from chpce_lab.campaign.schedulers import slurm
from chpce_lab.campaign.schedulers.jobqueue import make_job
from chpce_lab.errors import ClusterError
from chpce_lab.study import Study
from chpce_runners.launchers.fabric import find_link
from chpce_runners.system.cache import cache_root

_MOST_SECONDS_BETWEEN_QUERIES = 60
_ACTIVE_STATES = ("PENDING", "CONFIGURING", "RUNNING", "COMPLETING", "SUSPENDED", "REQUEUE")

log = logging.getLogger(__name__)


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
        self._id, self._folder = "", Path()
        self._canceller: subprocess.Popen[bytes] | None = None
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
            job = make_job(self._study, name, self.size, script, self._folder)
            self._id = self._submit(job, script)
        except BaseException:
            shutil.rmtree(self._folder)
            raise
        # This cancels the job when its input is closed, which happens even if the driver is killed.
        cancel = [*shlex.split(job.cancel_command), self._id]
        self._canceller = subprocess.Popen(
            ["sh", "-c", 'read -r _; "$@"; rm -rf "$0"', self._folder, *cancel],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._submitted = time.monotonic()
        self._note(f"Waiting for {cluster.kind} job {self._id}.")

    def exit_reason(self) -> str:
        if (now := time.monotonic()) < self._next_query:
            return ""
        self._next_query = now + min(1 + (now - self._submitted) / 5, _MOST_SECONDS_BETWEEN_QUERIES)
        if self._cluster.slurm:
            return self._slurm_exit_reason()
        logs = (path for path in self._folder.iterdir() if path.suffix != ".sh")
        output = "".join(path.read_text(errors="replace") for path in logs)
        return failure_message(output) if "chpce: " in output else ""

    def close(self) -> None:
        if self._canceller and self._canceller.stdin:
            self._canceller.stdin.close()

    def stop(self) -> None:
        self.close()
        if self._canceller:
            with suppress(subprocess.TimeoutExpired):
                self._canceller.wait(_MOST_SECONDS_BETWEEN_QUERIES)
        self._canceller = None

    def _submit(self, job: Any, script: str) -> str:
        if self._cluster.slurm:
            return slurm.submit(job.job_script())
        (self._folder / "worker.sh").write_text(script)
        (self._folder / "job.sh").write_text(job.job_script())
        log.debug("$ %s %s", job.submit_command.strip(), self._folder / "job.sh")
        # By default dask-jobqueue writes the script to /tmp, where everyone can read it.
        job.job_file = lambda: nullcontext(str(self._folder / "job.sh"))
        try:
            self._scheduler.client.sync(job.start)
        except (OSError, RuntimeError, ValueError) as error:
            raise ClusterError(
                f"`{job.submit_command.strip()}` failed: {failure_message(str(error))} "
                "Run this on a login node, and check the study's `cluster:`."
            ) from None
        return str(job.job_id)

    def _slurm_exit_reason(self) -> str:
        query = ["squeue", "--noheader", "--states=all", f"--jobs={self._id}", "--format=%T|%r|%k"]
        try:
            state, reason, comment = (slurm.ask(*query) or "FORGOTTEN||").split("|", 2)
        except ClusterError as error:
            return f"job {self._id} is gone." if "Invalid job id" in str(error) else ""
        if "chpce: " in comment:
            return failure_message(comment)
        if reason in ("PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig"):
            return f"job {self._id} would never start ({reason}). Lower `walltime` or `nodes`."
        if state.startswith(_ACTIVE_STATES):
            return ""
        return f"job {self._id} ended as {state}. {comment.replace('(null)', '')}".strip()
