"""The Dask worker that chpce-lab starts on a node.

This file is sent there as text, so it needs only the standard library and Dask.
"""

import asyncio
import contextlib
import logging
import os
import signal
import sys
import threading
import time
from typing import Any

_CLEANUP_SECONDS = 90
# The driver may take a while to notice a new worker.
_FIRST_HEARTBEAT_SECONDS = 60


def silence(server: Any) -> None:
    """Stop a scheduler's or worker's timers, which only tasks need, and close its HTTP port."""
    for timer in server.periodic_callbacks.values():
        timer.stop()
    server.http_server.stop()


def main(settings: dict[str, Any], tunnel_type: Any) -> None:
    """Run a worker until the driver exits or times out, and wait for its agents to clean up."""
    _leave_job_step()
    logging.disable(logging.INFO)
    try:
        asyncio.run(_serve(settings, tunnel_type))
    except Exception as error:
        hint = "" if settings["contact"] else " Set `interface:` to a network that nodes reach."
        sys.exit(f"chpce: the worker cannot join the driver: {error.__cause__ or error}.{hint}")


async def _serve(settings: dict[str, Any], tunnel_type: Any) -> None:
    import dask.config
    import distributed

    # Heartbeats carry Dask's warnings to the driver. Standard error is for why a start failed.
    logging.getLogger("distributed").handlers.clear()
    logging.lastResort = logging.NullHandler()
    dask.config.set(settings["config"])
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        loop.add_signal_handler(number, ended.set)
    scheduler, listening = settings["scheduler"], {}
    if settings["contact"]:
        tunnel = _open_tunnel(tunnel_type, lambda: loop.call_soon_threadsafe(ended.set))
        scheduler = f"tls://127.0.0.1:{tunnel.port}"
        listening = {"host": "127.0.0.1", "contact_address": settings["contact"]}

    worker_type: Any = distributed.Worker

    class TunnelledWorker(worker_type):  # type: ignore[misc]
        chpce = settings["labels"]
        chpce_last_heartbeat = time.monotonic() + _FIRST_HEARTBEAT_SECONDS

        async def listen(self, *arguments: Any, **options: Any) -> None:
            await super().listen(*arguments, **options)
            if settings["contact"]:
                tunnel.target = self.listener.get_host_port()[1]

    worker = TunnelledWorker(
        scheduler,
        security=distributed.Security(require_encryption=True, **settings["credentials"]),
        protocol="tls",
        nthreads=1,
        memory_limit=0,
        death_timeout=max(settings["patience"], 30),
        dashboard_address="127.0.0.1:0",
        **listening,
    )
    await worker
    silence(worker)
    endings = [asyncio.ensure_future(wait) for wait in (ended.wait(), worker.finished())]
    while (left := worker.chpce_last_heartbeat + settings["patience"] - time.monotonic()) > 0:
        timeout = min(left, settings["patience"])
        if (await asyncio.wait(endings, timeout=timeout, return_when="FIRST_COMPLETED"))[0]:
            break
    _end_agents(worker)
    with contextlib.suppress(Exception):
        await asyncio.wait_for(worker.close(executor_wait=False), 1)
    os._exit(0)  # A normal exit would wait for threads that read from pipes.


def _open_tunnel(tunnel_type: Any, on_end: Any) -> Any:
    tunnel = tunnel_type(os.fdopen(os.dup(1), "wb"), "w")
    os.dup2(2, 1)

    def serve() -> None:
        tunnel.serve(sys.stdin.buffer, len)
        on_end()

    threading.Thread(target=serve, daemon=True).start()
    return tunnel


def _end_agents(worker: Any) -> None:
    processes = [agent[0] for agent in vars(worker).get("chpce_agents", {}).values()]
    for process in processes:
        with contextlib.suppress(OSError):
            process.stdin.close()
    for process in processes:
        with contextlib.suppress(Exception):
            process.wait(_CLEANUP_SECONDS)


def _leave_job_step() -> None:
    """Restore the job's Slurm variables. Those of this one-task step mislead MPI launchers."""
    if job_variables := os.environ.pop("CHPCE_JOB_VARIABLES", ""):
        for name in [name for name in os.environ if name.startswith(("SLURM_", "SRUN_", "PMI"))]:
            del os.environ[name]
        os.environ.update(line.partition("=")[::2] for line in job_variables.splitlines())
