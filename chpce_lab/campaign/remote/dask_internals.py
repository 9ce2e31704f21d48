"""Every use of a part of Dask that is not its public interface.

The ceiling on `distributed` in pyproject.toml guards this file. To raise it, run
tests/campaign/remote/, where test_dask_limits.py shows why each piece is needed.
The file is also sent to the nodes as text, so it needs only the standard library and Dask.
"""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

import distributed
from distributed.comm import inproc


def silence(server: Any, keep: Mapping[str, float] | None = None, http: bool = False) -> None:
    """Stop a scheduler's or worker's timers, and close its HTTP port unless `http` is set.

    The timers named in `keep` go on, each with its interval in seconds.
    """
    for name, timer in server.periodic_callbacks.items():
        timer.stop()
        if keep and name in keep:
            timer.callback_time = 1000 * keep[name]
            timer.start()
    if not http:
        server.http_server.stop()


def paced_worker(
    interval: float,
    patience: float,
    on_silence: Callable[[], None],
    on_listening: Callable[[int], None],
) -> Any:
    """Return a worker class that sends a heartbeat every `interval`, and waits `patience` for it.

    `on_listening` is told its port before the scheduler can connect to it.
    """
    worker_type: Any = distributed.Worker

    class PacedWorker(worker_type):  # type: ignore[misc]
        async def heartbeat(self) -> None:
            try:
                await asyncio.wait_for(super().heartbeat(), patience)
            except TimeoutError:
                on_silence()
            self.periodic_callbacks["heartbeat"].callback_time = 1000 * interval

        async def listen(self, *arguments: Any, **options: Any) -> None:
            await super().listen(*arguments, **options)
            on_listening(self.listener.get_host_port()[1])

    return PacedWorker


def actor_handle(client: Any, actor_type: type, address: str, key: str) -> Any:
    """Return a handle that calls an actor through this client, which need not be the default."""
    actor: Any = distributed.Actor(actor_type, address, key)
    actor._client, actor._future = client, None
    return actor


def event_loop(client: Any) -> asyncio.AbstractEventLoop:
    """Return the loop on which a client's calls can be awaited, and so also cancelled."""
    loop: asyncio.AbstractEventLoop = client.loop.asyncio_loop
    return loop


def remove_worker(client: Any, address: str) -> None:
    """Have the scheduler drop a worker without waiting for its answer."""
    client.sync(client.scheduler.unregister, address=address, stimulus_id="chpce")


def label_in_process_addresses(host: str) -> None:
    """Set the host of `inproc://` addresses. Dask would look up a route to the internet."""
    inproc.global_manager._ip = inproc.global_manager._ip or host
