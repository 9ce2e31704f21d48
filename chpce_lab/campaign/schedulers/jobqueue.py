"""The job script that starts workers, which dask-jobqueue generates for each scheduler."""

import math
import shlex
import tempfile
import warnings
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from chpce_lab.campaign.schedulers import slurm
from chpce_lab.study import Study
from chpce_runners.system.cache import cache_root

_SPELLINGS = {"moab": "Moab", "htcondor": "HTCondor"}
# These put a job's commands on a command line, so its credentials go through a file.
_WITHOUT_SCRIPT = ("oar", "htcondor")
# Errors are reported in the job's comment, which needs no shared filesystem.
_IN_SLURM = """\
export CHPCE_JOB_VARIABLES="$(env | grep '^SLURM_[A-Z_]*=')"
trap : TERM
report() {{ scontrol update JobId="$SLURM_JOB_ID" Comment="$(tail -n 3 | tr '\\n' ' ')"; }}
{srun} --nodes={nodes} --ntasks={nodes} --ntasks-per-node=1 bash -s <<'END' 2>&1 | report
{script}END"""


def job_sizes(study: Study) -> dict[str, int]:
    """Return how many nodes to ask for of each type."""
    cluster = study.config.cluster
    assert cluster.batch
    usual = cluster.batch.nodes or max(study.config.nodes)
    return {name: each.nodes or usual for name, each in cluster.real_types().items()}


def make_job(study: Study, type_name: str, nodes: int, script: str, folder: Path) -> Any:
    """Return dask-jobqueue's job that runs a script on each node. `folder` takes its files."""
    cluster = study.config.cluster
    kind, batch, node_type = cluster.kind, cluster.batch, cluster.node_type(type_name)
    assert batch
    options: dict[str, Any] = {"cores": batch.cores or 1, "memory": batch.memory or 2**30}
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
    job_type = _job_type(kind)
    with warnings.catch_warnings(action="ignore"):
        job = job_type(name="chpce", job_name="chpce-worker", job_extra_directives=extra, **options)
    # The default command would start a worker with its monitors on, and key paths as arguments.
    job._command_template = command
    return job


@cache
def _job_type(kind: str) -> Any:
    # On import dask-jobqueue takes over Ctrl-C, which fails outside the main thread.
    with patch("signal.signal"):
        module = import_module(f"dask_jobqueue.{kind}")
    return getattr(module, f"{_SPELLINGS.get(kind, kind.upper())}Job")


def job_header(study: Study, type_name: str, nodes: int) -> list[str]:
    """Return the directives that a job would have."""
    with tempfile.TemporaryDirectory() as folder:
        job = make_job(study, type_name, nodes, "", Path(folder))
    lines = (job.job_header or job.job_script()).replace(folder, str(cache_root() / "job-XXXXXXXX"))
    return [line for line in lines.splitlines() if line and not line.startswith("#!")]
