"""Telling a trial that failed from one that the scheduler killed."""

import time
from collections.abc import Sequence
from contextlib import suppress

from chpce_lab.campaign.remote.node import Node, NodeLost
from chpce_lab.campaign.schedulers.registry import enclosing_scheduler, scheduler_of
from chpce_lab.errors import ClusterError
from chpce_lab.study.cluster import Cluster

# Some schedulers signal a job before they change its state.
_SIGNAL_SECONDS = 1.0
_MOST_WAITS = 10


def check_jobs_go_on(cluster: Cluster, nodes: Sequence[Node]) -> None:
    """Raise NodeLost if the job of one of these nodes is ending.

    A scheduler signals a job's processes one by one, so a trial may die before its agent does.
    """
    if not (jobs := {node.job for node in nodes if node.job}):
        return
    if cluster.batch:
        scheduler = scheduler_of(cluster)
    elif (enclosing := enclosing_scheduler(cluster)) and not (cluster.ssh or cluster.address):
        scheduler, jobs = enclosing, {enclosing.current_job()}
    else:
        return
    time.sleep(_SIGNAL_SECONDS)
    for job in sorted(jobs):
        is_ending = any(node.lost for node in nodes)
        with suppress(ClusterError):
            is_ending = is_ending or scheduler.status(job).phase not in ("running", "unknown")
        if is_ending:
            # Otherwise the round would begin again in that job, and count as another failure.
            for _ in range(_MOST_WAITS):
                time.sleep(0 if any(node.lost for node in nodes) else _SIGNAL_SECONDS)
            raise NodeLost(f"{scheduler.title} has ended job {job}.")
