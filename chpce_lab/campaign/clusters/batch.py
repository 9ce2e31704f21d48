"""Workers in batch jobs, which dask-jobqueue words and submits for each scheduler."""

import math
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from distributed.utils import get_ip_interface

from chpce_lab.campaign.clusters import slurm
from chpce_lab.campaign.clusters.scheduler import Scheduler
from chpce_lab.campaign.clusters.source import Source
from chpce_lab.campaign.clusters.startup import complaint, worker_script
from chpce_lab.errors import ClusterError
from chpce_lab.study import Study
from chpce_runners.cache import cache_root

_SPELLINGS = {"moab": "Moab", "htcondor": "HTCondor"}
_MOST_SECONDS_BETWEEN_QUERIES = 60
_GOING_ON = ("PENDING", "CONFIGURING", "RUNNING", "COMPLETING", "SUSPENDED", "REQUEUE")
# These put a job's commands on a command line, so its credentials go through a file.
_WITHOUT_SCRIPT = ("oar", "htcondor")
# What went wrong comes back in the job's comment, which needs no shared filesystem.
_IN_SLURM = """\
export CHPCE_JOB_VARIABLES="$(env | grep '^SLURM_[A-Z_]*=')"
trap : TERM
report() {{ scontrol update JobId="$SLURM_JOB_ID" Comment="$(tail -n 3 | tr '\\n' ' ')"; }}
{srun} --nodes={nodes} --ntasks={nodes} --ntasks-per-node=1 bash -s <<'END' 2>&1 | report
{script}END"""


def job_sizes(study: Study) -> dict[str, int]:
    """Return how many nodes to ask for of each type."""
    cluster = study.outline.cluster
    assert cluster.batch
    usual = cluster.batch.nodes or max(study.outline.nodes)
    return {name: each.nodes or usual for name, each in cluster.real_types().items()}


def reachable_address(study: Study) -> str:
    """Return the driver's address for the nodes: that of `interface:`, or of its host name."""
    try:
        if interface := study.outline.cluster.interface:
            return str(get_ip_interface(interface))
        return socket.gethostbyname(socket.gethostname())
    except (OSError, ValueError) as error:
        remedy = "Set `interface:` to the network that the nodes reach, such as ib0."
        message = f"This machine's address is unknown: {str(error).rstrip('.')}. {remedy}"
        raise study.error(("cluster", "interface"), message) from None


def make_job(study: Study, type_name: str, nodes: int, script: str, folder: Path) -> Any:
    """Return dask-jobqueue's job that runs a script on each node. `folder` takes its files."""
    import dask_jobqueue

    cluster = study.outline.cluster
    kind, batch, node_type = cluster.kind, cluster.batch, cluster.node_type(type_name)
    assert batch
    options: dict[str, Any] = {"cores": batch.cores or 1, "memory": batch.memory or 1}
    extra: Any = [*batch.options, *node_type.options]
    command = f"bash -s <<'END'\n{script}END"
    if kind == "slurm":
        extra = ["--output=/dev/null", *slurm.directives(batch, node_type, nodes)]
        options["job_directives_skip"] = ["-n 1", "--cpus-per-task", "--mem", "#SBATCH -t "]
        command = _IN_SLURM.format(srun=shlex.join(slurm.SRUN), nodes=nodes, script=script)
    elif kind == "htcondor":
        options |= {"disk": "1GB", "log_directory": str(folder)}
        extra = {key.strip(): value.strip() for key, _, value in (o.partition("=") for o in extra)}
    else:
        minutes = math.ceil(batch.walltime / 60)
        options |= {
            "queue": node_type.partition or batch.partition,
            "account" if kind in ("pbs", "moab") else "project": batch.account,
            "walltime": minutes if kind == "lsf" else slurm.clock(batch.walltime),
            "log_directory": str(folder),
        }
    if kind in _WITHOUT_SCRIPT:
        command = f"bash -s < {shlex.quote(str(folder / 'worker.sh'))}"
    job_type = getattr(dask_jobqueue, kind).__dict__[f"{_SPELLINGS.get(kind, kind.upper())}Job"]
    with warnings.catch_warnings(action="ignore"):
        job = job_type(name="chpce", job_name="chpce-worker", job_extra_directives=extra, **options)
    # Its own command would start a busy worker, with the paths of its keys as arguments.
    job._command_template = command
    return job


def job_header(study: Study, type_name: str, nodes: int) -> list[str]:
    """Return the directives that a job would have."""
    with tempfile.TemporaryDirectory() as folder:
        job = make_job(study, type_name, nodes, "", Path(folder))
    lines = (job.job_header or job.job_script()).replace(folder, str(cache_root() / "job-XXXXXXXX"))
    return [line for line in lines.splitlines() if line and not line.startswith("#!")]


class BatchJob(Source):
    """One job at a time, and another when it has ended."""

    queues = True

    def __init__(
        self,
        scheduler: Scheduler,
        study: Study,
        type_name: str,
        nodes: int,
        note: Callable[[str], None],
    ) -> None:
        cluster = study.outline.cluster
        title = f"The {cluster.kind} job{f' for {type_name}' * bool(type_name)}"
        super().__init__(title, nodes, cluster.patience)
        self._scheduler, self._study, self._type_name, self._note = (
            scheduler,
            study,
            type_name,
            note,
        )
        self._cluster = cluster
        self._id, self._folder = "", Path()
        self._canceller: subprocess.Popen[bytes] | None = None
        self._submitted = self._next_query = 0.0

    def start(self) -> None:
        cluster, name = self._cluster, self._type_name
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
        # It acts when its input ends, which it does even if the driver is killed.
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

    def ending(self) -> str:
        if (now := time.monotonic()) < self._next_query:
            return ""
        self._next_query = now + min(1 + (now - self._submitted) / 5, _MOST_SECONDS_BETWEEN_QUERIES)
        if self._cluster.slurm:
            return self._slurm_ending()
        logs = (path for path in self._folder.iterdir() if path.suffix != ".sh")
        said = "".join(path.read_text(errors="replace") for path in logs)
        return complaint(said) if "chpce: " in said else ""

    def hang_up(self) -> None:
        if self._canceller and self._canceller.stdin:
            self._canceller.stdin.close()

    def stop(self) -> None:
        self.hang_up()
        if self._canceller:
            with suppress(subprocess.TimeoutExpired):
                self._canceller.wait(_MOST_SECONDS_BETWEEN_QUERIES)
        self._canceller = None

    def _submit(self, job: Any, script: str) -> str:
        if self._cluster.slurm:
            variables = slurm.outside_variables()
            said = slurm.ask("sbatch", "--parsable", script=job.job_script(), variables=variables)
            return said.partition(";")[0]
        (self._folder / "worker.sh").write_text(script)
        (self._folder / "job.sh").write_text(job.job_script())
        # Its own file would lie in /tmp, readable by all.
        job.job_file = lambda: nullcontext(str(self._folder / "job.sh"))
        try:
            self._scheduler.client.sync(job.start)
        except (OSError, RuntimeError, ValueError) as error:
            raise ClusterError(
                f"`{job.submit_command.strip()}` failed: {complaint(str(error))} "
                "Run this on a login node, and check the study's `cluster:`."
            ) from None
        return str(job.job_id)

    def _slurm_ending(self) -> str:
        query = ["squeue", "--noheader", "--states=all", f"--jobs={self._id}", "--format=%T|%r|%k"]
        try:
            state, reason, comment = (slurm.ask(*query) or "FORGOTTEN||").split("|", 2)
        except ClusterError as error:
            return f"job {self._id} is gone." if "Invalid job id" in str(error) else ""
        if "chpce: " in comment:
            return complaint(comment)
        if reason in ("PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig"):
            return f"job {self._id} would never start ({reason}). Lower `walltime` or `nodes`."
        if state.startswith(_GOING_ON):
            return ""
        return f"job {self._id} ended as {state}. {comment.replace('(null)', '')}".strip()
