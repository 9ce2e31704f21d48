"""The functions that a release had in place of the schedulers' classes. See moved.txt."""

from pathlib import Path
from types import SimpleNamespace

from chpce_lab.campaign.remote.piped_worker import RemoteCommand
from chpce_lab.campaign.schedulers.base import Request, clock  # noqa: F401
from chpce_lab.campaign.schedulers.job_requests import (  # noqa: F401
    job_header,
    job_script,
    job_sizes,
)
from chpce_lab.campaign.schedulers.registry import allocation_of
from chpce_lab.campaign.schedulers.slurm import SRUN, Slurm  # noqa: F401
from chpce_lab.study import Study
from chpce_lab.study.cluster import Batch, Cluster, NodeType

_SLURM = Slurm(Cluster())
ask, submit, current_job = _SLURM.ask, _SLURM.submit, _SLURM.current_job
seconds_left, time_limit = _SLURM.seconds_left, _SLURM.time_limit


def shares_its_nodes() -> bool:
    """Tell whether other jobs may run on the nodes of the driver's Slurm job."""
    return bool(_SLURM.sharing_remedy())


def uses_allocation(cluster: Cluster) -> bool:
    """Tell whether the study runs on the nodes of the job that the driver is in."""
    return cluster.allocation or bool(allocation_of(cluster))


def allocation_doors(study: Study) -> list[RemoteCommand]:
    """Return the command for each node of the current Slurm job."""
    return Slurm(study.config.cluster).node_commands()


def directives(batch: Batch, node_type: NodeType, nodes: int) -> list[str]:
    """Return Slurm's options for whole nodes of a type."""
    place = batch.account, node_type.partition or batch.partition
    options = (*batch.options, *node_type.options)
    request = Request("", nodes, batch.walltime, "", *place, batch.cores, batch.memory, options)
    return _SLURM.directives(request)[1:]


def make_job(study: Study, type_name: str, nodes: int, script: str, folder: Path) -> object:
    """Return an object with a job's `job_header` and `job_script()`."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    text = job_script(study, type_name, nodes, script, folder)
    header = "\n".join(job_header(study, type_name, nodes))
    return SimpleNamespace(job_header=header, job_script=lambda: text)
