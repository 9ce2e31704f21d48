"""A Dask scheduler inside the driver's own process."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import dask.config
import distributed
from distributed import Client, LocalCluster, SpecCluster
from distributed.comm import inproc

from chpce_lab.campaign.remote.worker import silence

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
    "distributed.scheduler.worker-ttl": None,
}
# Dask's HTTP servers have no TLS. They are closed once started, and until then serve nothing.
_NO_HTTP: dict[str, list[str]] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
_NO_DASHBOARD = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}


@dataclass(frozen=True)
class DaskScheduler:
    """A running scheduler, and what a worker needs to join it."""

    client: Client
    address: str
    credentials: dict[str, str]

    @property
    def port(self) -> int:
        """The port on which it listens."""
        return int(self.address.rpartition(":")[2])

    def worker_settings(self, patience: float, **labels: str) -> dict[str, Any]:
        """Return the settings for `worker.main`. The worker reports `labels` in the handshake."""
        return {
            "scheduler": self.address,
            "credentials": self.credentials,
            "config": _QUIET | _NO_HTTP,
            "patience": patience,
            "labels": labels,
            "contact": "",
        }


@contextmanager
def own_scheduler(host: str = LOOPBACK, *, with_worker: bool = False) -> Iterator[DaskScheduler]:
    """Start a scheduler that listens on one address, with TLS and temporary credentials."""
    with (
        dask.config.set(_QUIET | _NO_HTTP),
        LocalCluster(
            n_workers=int(with_worker),
            threads_per_worker=1,
            processes=False,
            protocol="tls://",
            host=host,
            security=True,
            dashboard_address=None,
            scheduler_kwargs=_NO_DASHBOARD,
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        _quiet_client(cluster) as client,
    ):
        names = ("tls_ca_file", "tls_worker_cert", "tls_worker_key")
        credentials = {name: getattr(cluster.security, name) for name in names}
        yield DaskScheduler(client, cluster.scheduler_address, credentials)


@contextmanager
def local_cluster() -> Iterator[Client]:
    """Start a scheduler and a worker in this process. They need no port and no key."""
    # This address is only a label. Left empty, Dask would look up a route to the internet.
    inproc.global_manager._ip = inproc.global_manager._ip or LOOPBACK
    # Dask's configuration may demand TLS, which queues do not have.
    security = distributed.Security(require_encryption=False)
    shared = {"protocol": "inproc://", "security": security, **_NO_DASHBOARD}
    worker = {"cls": distributed.Worker, "options": {"nthreads": 1, "memory_limit": 0, **shared}}
    with (
        dask.config.set(_QUIET | _NO_HTTP),
        SpecCluster(
            workers={0: worker},
            scheduler={"cls": distributed.Scheduler, "options": shared},
            security=security,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        _quiet_client(cluster) as client,
    ):
        yield client


@contextmanager
def _quiet_client(cluster: SpecCluster) -> Iterator[Client]:
    async def silence_all() -> None:
        for server in (cluster.scheduler, *cluster.workers.values()):
            silence(server)

    with Client(cluster, set_as_default=False) as client:
        client.sync(silence_all)
        yield client
