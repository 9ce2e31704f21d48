"""The schedulers by name, and the one that a study uses."""

from chpce_lab.campaign.schedulers.base import Scheduler
from chpce_lab.study.cluster import SCHEDULER_GROUP, Cluster
from chpce_runners.registry import Registry

_HERE = "chpce_lab.campaign.schedulers"

# Flux is first, because its jobs may run inside another scheduler's.
SCHEDULERS: Registry[type[Scheduler]] = Registry(
    SCHEDULER_GROUP,
    {
        "flux": f"{_HERE}.flux:Flux",
        "slurm": f"{_HERE}.slurm:Slurm",
        "pbs": f"{_HERE}.pbs:Pbs",
        "lsf": f"{_HERE}.lsf:Lsf",
        "sge": f"{_HERE}.grid_engine:GridEngine",
        "oar": f"{_HERE}.oar:Oar",
        "moab": f"{_HERE}.moab:Moab",
        "htcondor": f"{_HERE}.htcondor:HtCondor",
    },
)


def scheduler_of(cluster: Cluster) -> Scheduler:
    """Return the scheduler of a cluster that has `batch` settings."""
    return SCHEDULERS[cluster.kind](cluster)


def enclosing_scheduler(cluster: Cluster) -> Scheduler | None:
    """Return the scheduler in whose job the driver runs, if it can list that job's nodes."""
    each = (kind(cluster) for kind in SCHEDULERS.values() if kind.list_nodes)
    return next((scheduler for scheduler in each if scheduler.current_job()), None)


def allocation_of(cluster: Cluster) -> Scheduler | None:
    """Return the scheduler whose current job has the study's nodes, if it runs on those."""
    if not (batch := cluster.batch):
        return enclosing_scheduler(cluster) if cluster.allocation else None
    scheduler = scheduler_of(cluster)
    is_wanted = scheduler.prefers_allocation or "use_allocation" in batch.model_fields_set
    usable = is_wanted and batch.use_allocation and scheduler.list_nodes
    return scheduler if usable and scheduler.current_job() else None
