"""The Dask worker that chpce-lab starts on a node.

This file is sent there as text, so it needs only the standard library and Dask.
"""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import sys
import threading
from types import SimpleNamespace
from typing import Any

import dask.config
import distributed

WARNINGS_TOPIC = "chpce-warnings"

_CLOSING_SECONDS = 100
# Batch systems send the last two when a job's time is nearly over.
_ENDING = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGUSR2, signal.SIGXCPU)


def main(settings: dict[str, Any], shipped: SimpleNamespace) -> None:
    """Run a worker until the driver exits or falls silent, and wait for its agents to clean up.

    `shipped` has the names of tunnel.py and dask_internals.py.
    """
    _leave_job_step()
    logging.disable(logging.INFO)
    try:
        asyncio.run(_serve(settings, shipped))
    except Exception as error:
        hint = "" if settings["contact"] else " Set `interface:` to a network that nodes reach."
        sys.exit(f"chpce: the worker cannot join the driver: {error.__cause__ or error}.{hint}")


class _WarningsToDriver(logging.Handler):
    def __init__(self, worker: Any) -> None:
        super().__init__()
        self._worker = worker

    def emit(self, record: logging.LogRecord) -> None:
        self._worker.log_event(WARNINGS_TOPIC, [socket.gethostname(), self.format(record)])


async def _serve(settings: dict[str, Any], shipped: SimpleNamespace) -> None:
    # Standard error is for why a start failed.
    logging.getLogger("distributed").handlers.clear()
    logging.lastResort = logging.NullHandler()
    dask.config.set(settings["config"] | {"chpce.labels": settings["labels"]})
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    for number in _ENDING:
        loop.add_signal_handler(number, ended.set)
    scheduler, listening, tunnel = settings["scheduler"], {}, SimpleNamespace()
    if settings["contact"]:
        tunnel = _open_tunnel(shipped.Tunnel, lambda: loop.call_soon_threadsafe(ended.set))
        scheduler = f"tls://127.0.0.1:{tunnel.port}"
        listening = {"host": "127.0.0.1", "contact_address": settings["contact"]}
    timers, patience = settings["timers"], settings["patience"]
    worker_type = shipped.paced_worker(
        timers["heartbeat"], patience, ended.set, lambda port: setattr(tunnel, "target", port)
    )
    worker = await worker_type(
        scheduler,
        security=distributed.Security(require_encryption=True, **settings["credentials"]),
        protocol="tls",
        nthreads=1,
        memory_limit=0,
        death_timeout=max(patience, 30),
        dashboard_address="127.0.0.1:0",
        **listening,
    )
    shipped.silence(worker, timers)
    logging.getLogger("distributed").addHandler(_WarningsToDriver(worker))
    finished = asyncio.ensure_future(worker.finished())
    finished.add_done_callback(lambda _: ended.set())
    await ended.wait()
    with contextlib.suppress(Exception):
        async with asyncio.timeout(_CLOSING_SECONDS):
            await worker.close(timeout=1, executor_wait=False)
    os._exit(0)  # A normal exit would wait for threads that read from pipes.


def _open_tunnel(tunnel_type: Any, on_end: Any) -> Any:
    tunnel = tunnel_type(os.fdopen(os.dup(1), "wb"), "w")
    os.dup2(2, 1)

    def serve() -> None:
        tunnel.serve(sys.stdin.buffer, len)
        on_end()

    threading.Thread(target=serve, daemon=True).start()
    return tunnel


def _leave_job_step() -> None:
    """Restore the job's Slurm variables. Those of this one-task step mislead MPI launchers."""
    if job_variables := os.environ.pop("CHPCE_JOB_VARIABLES", ""):
        for name in [name for name in os.environ if name.startswith(("SLURM_", "SRUN_", "PMI"))]:
            del os.environ[name]
        os.environ.update(line.partition("=")[::2] for line in job_variables.splitlines())
