"""Starting or joining the Dask cluster that a study names."""

import logging
import resource
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

from distributed import Client

from chpce_lab.campaign.remote.dask_scheduler import (
    PLAIN,
    DaskOptions,
    describe_dashboard,
    local_cluster,
    own_scheduler,
)
from chpce_lab.campaign.remote.existing_cluster import check_client, connect
from chpce_lab.campaign.remote.piped_worker import PipedWorker, RemoteCommand
from chpce_lab.campaign.remote.pool import Pool
from chpce_lab.campaign.remote.ssh import ssh_commands
from chpce_lab.campaign.schedulers.batch_job import BatchJob, reachable_address
from chpce_lab.campaign.schedulers.job_requests import job_sizes, worker_jobs
from chpce_lab.campaign.schedulers.registry import allocation_of
from chpce_lab.study import Study

Notify = Callable[[str], None]

_FILES_PER_NODE, _OTHER_FILES = 32, 512

log = logging.getLogger(__name__)


@contextmanager
def open_pool(
    study: Study,
    client: Client | None = None,
    note: Notify = lambda _: None,
    stop: threading.Event | None = None,
    hosts: Sequence[str] = (),
    options: DaskOptions = PLAIN,
) -> Iterator[Pool]:
    """Yield a pool once all its nodes are connected: `hosts`, else `client`, else `cluster:`."""
    options = replace(options, study=str(study.file or options.study))
    with ExitStack() as stack:
        pool = stack.enter_context(closing(_make_pool(study, client, hosts, note, stack, options)))
        if options.dashboard and not pool.is_external:
            note(describe_dashboard(pool.client))
        elif options.dashboard:
            note("This Dask cluster is already running, with its own dashboard if it has one.")
        pool.fill(stop or threading.Event())
        log.info("The nodes are %s.", ", ".join(node.name for node in pool.nodes))
        yield pool


def _make_pool(
    study: Study,
    client: Client | None,
    hosts: Sequence[str],
    note: Notify,
    stack: ExitStack,
    options: DaskOptions,
) -> Pool:
    cluster = study.config.cluster
    start_scheduler = partial(own_scheduler, patience=cluster.patience, options=options)

    def piped_pool(commands: Sequence[RemoteCommand]) -> Pool:
        _raise_file_limit(len(commands))
        scheduler = stack.enter_context(start_scheduler())
        workers = [PipedWorker(scheduler, cluster, command) for command in commands]
        return Pool(scheduler.client, workers, cluster.patience, note)

    if client is not None or (cluster.address and not hosts):
        if options.prepare:
            message = "`--prepare` cannot change running workers. Install their Python by hand."
            raise study.error(("cluster", "address"), message)
        client = stack.enter_context(connect(study)) if client is None else client
        check_client(client)
        return Pool(client, (), cluster.patience, note)
    if hosts or cluster.ssh:
        return piped_pool(ssh_commands(study, hosts or cluster.ssh))
    if allocation := allocation_of(cluster):
        pool = piped_pool(commands := allocation.node_commands())
        pool.ends = time.monotonic() + allocation.seconds_left()
        job = f"{allocation.title} job {allocation.current_job()}"
        note(f"Using the nodes of {job}: {len(commands)} in all.")
        if remedy := allocation.sharing_remedy():
            note(
                f"This job is not exclusive, so other jobs may disturb the trials. Use {remedy}, "
                f"or `cluster: {{{allocation.name}: {{use_allocation: false}}}}`."
            )
        return pool
    if cluster.allocation:
        message = (
            "This is not inside a batch job. Start one, as with `salloc`, or name a scheduler."
        )
        raise study.error(("cluster",), message)
    if cluster.batch:
        _raise_file_limit(sum(job_sizes(study).values()))
        scheduler = stack.enter_context(start_scheduler(reachable_address(study)))
        jobs = [
            BatchJob(scheduler, study, name, size, note)
            for name, sizes in worker_jobs(study).items()
            for size in sizes
        ]
        return Pool(scheduler.client, jobs, cluster.patience, note)
    return Pool(
        stack.enter_context(local_cluster(options)), (), cluster.patience, note, in_process=True
    )


def _raise_file_limit(nodes: int) -> None:
    """Allow enough open files for each node's pipes and sockets.

    The usual limit is reached with fewer than a hundred nodes.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < (wanted := min(_OTHER_FILES + _FILES_PER_NODE * nodes, hard)):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
