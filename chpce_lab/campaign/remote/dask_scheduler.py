"""A Dask scheduler inside the driver's own process."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dask.config
import distributed
from distributed import Client, LocalCluster, SpecCluster

from chpce_lab.campaign.remote.dask_internals import label_in_process_addresses, silence
from chpce_lab.campaign.remote.worker import WARNINGS_TOPIC

LOOPBACK = "127.0.0.1"

# By default an idle cluster takes a twelfth of a core from whatever is being measured.
_QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.client.heartbeat": "60s",
    "distributed.client.scheduler-info-interval": "60s",
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.work-stealing": False,
    # Dask's HTTP servers have no TLS. They are closed once started, and until then serve nothing.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
# Not Dask's proxy or its API, which would let any user of the machine reach the workers.
_DASHBOARD_ROUTES = ["distributed.http.scheduler.info", "distributed.http.statics"]
_DASHBOARD_SECONDS = 2.0
_HEARTBEATS_PER_PATIENCE = 4
# Each agent that runs a trial holds one.
_MOST_CONNECTIONS = 20_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DaskOptions:
    """What the command line asks of a cluster that chpce-lab starts."""

    dashboard: bool = False
    """Serve Dask's dashboard on loopback."""
    prepare: bool = False
    """Install the driver's Python and Dask on the nodes that lack them."""
    study: str = "STUDY"
    """The study's file, for the command that a version mismatch names."""

    def timers(self, patience: float) -> dict[str, float]:
        """Return the timers of Dask that keep running, with their intervals in seconds."""
        interval = patience / _HEARTBEATS_PER_PATIENCE
        timers = {"heartbeat": interval, "worker-ttl": interval}
        shown = dict.fromkeys(("heartbeat", "monitor"), min(interval, _DASHBOARD_SECONDS))
        return timers | shown if self.dashboard else timers


PLAIN = DaskOptions()


@dataclass(frozen=True)
class DaskScheduler:
    """A running scheduler, and what a worker needs to join it."""

    client: Client
    address: str
    credentials: dict[str, str]
    options: DaskOptions = PLAIN

    @property
    def port(self) -> int:
        """The port on which it listens."""
        return int(self.address.rpartition(":")[2])

    def worker_settings(self, patience: float, **labels: str) -> dict[str, Any]:
        """Return the settings for `worker.main`. The worker reports `labels` in the handshake."""
        return {
            "scheduler": self.address,
            "credentials": self.credentials,
            "config": _QUIET,
            "patience": patience,
            "timers": self.options.timers(patience),
            "labels": labels,
            "contact": "",
            "prepare": self.options.prepare,
            "study": self.options.study,
        }


@contextmanager
def own_scheduler(
    host: str = LOOPBACK,
    *,
    with_worker: bool = False,
    patience: float = 60,
    options: DaskOptions = PLAIN,
) -> Iterator[DaskScheduler]:
    """Start a scheduler that listens on one address, with TLS and temporary credentials.

    It drops a worker that sends no heartbeat for `patience` seconds.
    """
    with (
        dask.config.set(_config(options)),
        LocalCluster(
            n_workers=int(with_worker),
            threads_per_worker=1,
            processes=False,
            protocol="tls://",
            host=host,
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"worker_ttl": f"{patience}s", **_http(options.dashboard)},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        _quiet_client(cluster, options.timers(patience), options) as client,
    ):
        client.subscribe_topic(
            WARNINGS_TOPIC, lambda event: log.info("%s: Dask's worker says: %s", *event[1])
        )
        names = ("tls_ca_file", "tls_worker_cert", "tls_worker_key")
        credentials = {name: getattr(cluster.security, name) for name in names}
        yield DaskScheduler(client, cluster.scheduler_address, credentials, options)


@contextmanager
def local_cluster(options: DaskOptions = PLAIN) -> Iterator[Client]:
    """Start a scheduler and a worker in this process. They need no port, key or heartbeat."""
    label_in_process_addresses(LOOPBACK)
    # Dask's configuration may demand TLS, which queues do not have.
    security = distributed.Security(require_encryption=False)
    shared = {"protocol": "inproc://", "security": security}
    worker = {"nthreads": 1, "memory_limit": 0, **shared, **_http(False)}
    scheduler = {**shared, **_http(options.dashboard)}
    timers = dict.fromkeys(("heartbeat", "monitor") * options.dashboard, _DASHBOARD_SECONDS)
    with (
        dask.config.set(_config(options)),
        SpecCluster(
            workers={0: {"cls": distributed.Worker, "options": worker}},
            scheduler={"cls": distributed.Scheduler, "options": scheduler},
            security=security,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        _quiet_client(cluster, timers, options) as client,
    ):
        yield client


def describe_dashboard(client: Client) -> str:
    """Return a note that says where the dashboard of a scheduler in this process is."""
    port = client.scheduler_info()["services"]["dashboard"]
    return (
        f"Dask's dashboard is at http://{LOOPBACK}:{port}/workers until the run ends. "
        "It takes processor time, above all from trials on this machine."
    )


def _config(options: DaskOptions) -> dict[str, Any]:
    routes = _DASHBOARD_ROUTES if options.dashboard else []
    return _QUIET | {"distributed.scheduler.http.routes": routes}


def _http(dashboard: bool) -> dict[str, Any]:
    return {"dashboard": dashboard, "dashboard_address": f"{LOOPBACK}:0"}


@contextmanager
def _quiet_client(
    cluster: SpecCluster, timers: dict[str, float], options: DaskOptions
) -> Iterator[Client]:
    async def silence_all() -> None:
        silence(cluster.scheduler, timers, options.dashboard)
        for worker in cluster.workers.values():
            silence(worker, timers)

    with Client(
        cluster, set_as_default=False, direct_to_workers=True, connection_limit=_MOST_CONNECTIONS
    ) as client:
        client.sync(silence_all)
        yield client
