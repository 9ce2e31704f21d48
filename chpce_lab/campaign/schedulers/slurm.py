"""Slurm's commands, and the Slurm allocation that the driver runs in."""

import logging
import math
import os
import re
import shlex
import subprocess
import time
from collections.abc import Mapping

from chpce_lab.campaign.remote.piped_worker import RemoteCommand
from chpce_lab.errors import ClusterError
from chpce_lab.study import Study
from chpce_lab.study.cluster import Batch, Cluster, NodeType

# A step that has the whole node, and leaves it free for the steps that trials start.
SRUN = ("srun", "--overlap", "--whole", "--cpu-bind=none", "--mpi=none", "--export=ALL", "--quiet")
_ANSWER_SECONDS = 120
_BUSY = "Socket timed out"
_PAUSES = (2, 10, 30)
# A user's defaults for these commands would hide our jobs, or make them ask a question.
_FILTERS = ("SQUEUE_", "SCANCEL_")
# These environment variables would override a script's directives.
_DEFAULT_OF = {
    "SBATCH_ACCOUNT": "--account|-A",
    "SBATCH_CONSTRAINT": "--constraint|-C",
    "SBATCH_JOB_NAME": "--job-name|-J",
    "SBATCH_MEM_PER_CPU": "--mem(=|-per-)",
    "SBATCH_MEM_PER_NODE": "--mem(=|-per-)",
    "SBATCH_OUTPUT": "--output|-o",
    "SBATCH_PARTITION": "--partition|-p",
    "SBATCH_QOS": "--qos|-q",
    "SBATCH_RESERVATION": "--reservation",
    "SBATCH_TIMELIMIT": "--time=|-t",
}

log = logging.getLogger(__name__)


def ask(*argv: str, script: str = "", variables: Mapping[str, str] | None = None) -> str:
    """Run a Slurm command and return its output. It is retried if the controller is busy."""
    # A submission is never retried: the job may be queued although the answer was lost.
    for pause in () if script else _PAUSES:
        try:
            return _ask_once(argv, script, variables)
        except ClusterError as error:
            if _BUSY not in str(error):
                raise
            time.sleep(pause)
    return _ask_once(argv, script, variables)


def submit(script: str) -> str:
    """Queue a job and return its id. It does not inherit the current job's Slurm variables."""
    kept = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_CLUSTERS")
    variables = {k: v for k, v in os.environ.items() if not k.startswith("SLURM_") or k in kept}
    for name, option in _DEFAULT_OF.items():
        if re.search(rf"^#SBATCH (.* )?({option})", script, re.MULTILINE):
            variables.pop(name, None)
    output = ask("sbatch", "--parsable", script=script, variables=variables)
    # A site's wrapper may print its own lines around the id.
    if not (ids := re.findall(r"^(\d+)(?:;.*)?$", output, re.MULTILINE)):
        raise ClusterError(f"`sbatch --parsable` printed no job id: {output!r}. Look at `squeue`.")
    return str(ids[-1])


def _ask_once(argv: tuple[str, ...], script: str, variables: Mapping[str, str] | None) -> str:
    given = os.environ if variables is None else variables
    log.debug("$ %s", shlex.join(argv))  # Not the script, which holds the workers' keys.
    try:
        done = subprocess.run(
            argv,
            input=script,
            capture_output=True,
            text=True,
            errors="replace",
            env={name: value for name, value in given.items() if not name.startswith(_FILTERS)},
            timeout=_ANSWER_SECONDS,
        )
    except OSError as error:
        remedy = "Run this on a login node of the cluster."
        raise ClusterError(f"Cannot run `{argv[0]}`: {error.strerror}. {remedy}") from None
    except subprocess.TimeoutExpired:
        raise ClusterError(f"`{argv[0]}` does not answer. Check Slurm with `sinfo`.") from None
    if done.returncode:
        message = " ".join(done.stderr.split()).rstrip(".")
        raise ClusterError(f"Slurm refuses: {message}. Check the study's `cluster:`.")
    return done.stdout.strip()


def directives(batch: Batch, node_type: NodeType, nodes: int) -> list[str]:
    """Return the options that request whole nodes of a type. The user's come last, to override."""
    # An option pasted with its `#SBATCH` would have that twice, and so become a comment.
    own = [re.sub(r"^\s*#SBATCH\s+", "", each) for each in (*batch.options, *node_type.options)]
    # Slurm takes only one of --mem, --mem-per-cpu and --mem-per-gpu.
    all_memory = None if any("--mem-per-" in option for option in own) else "0"
    values = {
        "account": batch.account,
        "partition": node_type.partition or batch.partition,
        "time": clock(batch.walltime),
        "nodes": nodes,
        "mem": f"{math.ceil(batch.memory / 2**20)}M" if batch.memory else all_memory,
        "mincpus": batch.cores,
    }
    options = [f"--{name}={value}" for name, value in values.items() if value]
    return [*options, "--exclusive", *own]


def clock(seconds: float) -> str:
    """Return a wall time as batch systems write it.

    >>> clock(5400), clock(100 * 3600)
    ('01:30:00', '100:00:00')
    """
    minutes, rest = divmod(math.ceil(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest:02}"


def current_job() -> str:
    """Return the id of the Slurm job that the driver runs in, or ""."""
    return os.environ.get("SLURM_JOB_ID", "")


def uses_slurm_allocation(cluster: Cluster) -> bool:
    """Tell whether the study runs on the nodes of the job that the driver is in."""
    return cluster.allocation or bool(
        cluster.slurm and cluster.slurm.use_allocation and current_job()
    )


def seconds_left() -> float:
    """Return how long the driver's job may still run."""
    return _job_time("%L")


def time_limit() -> float:
    """Return the wall time of the driver's job."""
    return _job_time("%l") or math.inf


def shares_its_nodes() -> bool:
    """Tell whether other jobs may run on the nodes of the driver's job."""
    return bool({"OK", "YES", "USER", "MCS"} & set(_job_field("%h")))


def _job_field(field: str) -> list[str]:
    return ask("squeue", "--noheader", f"--jobs={current_job()}", f"--format={field}").split()


def _job_time(field: str) -> float:
    left = _job_field(field)
    if left == ["INVALID"]:  # Its end has passed.
        return 0
    if not left or not re.fullmatch(r"[\d:-]+", left[0]):
        return math.inf
    parts = reversed(re.split("[-:]", left[0]))
    return sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))


def srun_commands(study: Study) -> list[RemoteCommand]:
    """Return the `srun` command for each node of the current job, which may be heterogeneous."""
    if not current_job():
        message = "This is not inside a Slurm job. Use `salloc` first, or `cluster: slurm`."
        raise study.error(("cluster",), message)
    types, commands = study.config.cluster.real_types(), []
    parts = int(os.environ.get("SLURM_HET_SIZE", 0))
    for part in range(parts or 1):
        job = _variables_of(part if parts else None)
        partition = job.get("SLURM_JOB_PARTITION", "")
        here = [name for name, t in types.items() if partition in (t.partition or "").split(",")]
        name = job.get("CHPCE_NODE_TYPE") or (here[0] if len(here) == 1 else "")
        lines = "\n".join(f"{key}={value}" for key, value in job.items() if "\n" not in value)
        for host in ask("scontrol", "show", "hostnames", job["SLURM_JOB_NODELIST"]).split():
            where = [*([f"--het-group={part}"] if parts else []), f"--nodelist={host}"]
            argv = [*SRUN, "--nodes=1", "--ntasks=1", "--ntasks-per-node=1", *where, "bash", "-s"]
            commands.append(RemoteCommand(host, argv, name, {"CHPCE_JOB_VARIABLES": lines}))
    return commands


def _variables_of(part: int | None) -> dict[str, str]:
    """Return the job's Slurm variables, as if one heterogeneous part were the whole job."""
    every = {k: v for k, v in os.environ.items() if k.startswith(("SLURM_", "CHPCE_NODE_TYPE"))}
    suffix = f"_HET_GROUP_{part}"
    own = {key.removesuffix(suffix): value for key, value in every.items() if key.endswith(suffix)}
    return {key: value for key, value in every.items() if "_HET_" not in key} | own
