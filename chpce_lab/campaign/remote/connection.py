"""The driver's connection to one Dask worker, and to the actors on it."""

import asyncio
import logging
import math
import pickle
import secrets
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import cloudpickle
from distributed import Client

from chpce_lab.campaign.remote import agent_proxy, dask_internals
from chpce_lab.errors import ClusterError

cloudpickle.register_pickle_by_value(agent_proxy)
# As bytes, so that the scheduler need not unpickle it.
_NEW_ACTOR = cloudpickle.dumps(agent_proxy.AgentActor())

# Before each repeat of a call whose socket broke. Meanwhile Dask finds out if the worker is gone.
_PAUSES = (0.2, 1, 3)

log = logging.getLogger(__name__)


class NodeLost(ClusterError):
    """A node's worker or agent ended, or no longer answers."""


class WorkerConnection:
    """Makes calls to a worker that end as soon as the worker is lost.

    `on_doubt` is called when the scheduler should be asked whether it still has the worker.
    """

    def __init__(
        self,
        client: Client,
        address: str,
        patience: float,
        on_doubt: Callable[[], None],
        plugin: str,
    ) -> None:
        self.client, self.address, self.patience = client, address, patience
        self.info: dict[str, str] = {}
        self.plugin = plugin
        """The name of the worker's `AgentPlugin`."""
        self.lost = ""
        """Why the connection was lost. Empty while it works."""
        self._on_doubt = on_doubt
        self._actors: dict[str, Any] = {}
        self._calls: set[Future[Any]] = set()
        self._ended = threading.Event()

    @property
    def host(self) -> str:
        """The worker's host name, or its address before the handshake."""
        return self.info.get("host", self.address)

    def handshake(self) -> None:
        """Learn which node the worker is on."""
        self.info = self.call(
            lambda: self.client.run(agent_proxy.describe, workers=[self.address]), self.patience
        )[self.address]
        log.info("Connected to %s (%s) at %s.", self.host, self.info["machine"], self.address)

    def add_actor(self, key: str) -> Any:
        """Have Dask make an `AgentActor` on this worker and no other, and return its handle."""

        async def make() -> None:
            self._actors[key] = task = self.client.submit(
                pickle.loads, _NEW_ACTOR, key=key, actor=True, workers=[self.address]
            )
            await task.exception()

        self.call(make, self.patience)
        return dask_internals.actor_handle(self.client, agent_proxy.AgentActor, self.address, key)

    def release_actor(self, key: str) -> None:
        """Have Dask forget an actor, which ends its agent."""
        if task := self._actors.pop(key, None):
            task.release()

    def call(self, request: Callable[[], Awaitable[Any]], seconds: float = math.inf) -> Any:
        """Return the result of a request that is harmless to repeat, or raise NodeLost."""
        try:
            for pause in _PAUSES:
                try:
                    return self._call_once(request, seconds)
                except TimeoutError:
                    raise
                except OSError:
                    self._ended.wait(pause)
                    self._on_doubt()
            return self._call_once(request, seconds)
        except TimeoutError as error:
            self.abort(f"The Dask worker on {self.host} was busy or silent for {seconds:g} s.")
            raise NodeLost(self.lost) from error
        except Exception as error:
            cause = "has ended" if isinstance(error, OSError) else f"failed: {error!r}"
            self.abort(f"The Dask worker on {self.host} {cause}.")
            raise NodeLost(self.lost) from error

    def abort(self, reason: str) -> None:
        """Mark the connection as lost, cancel the calls in progress, and release the actors."""
        if not self.lost:
            log.info("The connection to %s ends. %s", self.host, reason)
        self.lost = self.lost or reason
        self._ended.set()
        for call in list(self._calls):
            call.cancel()
        for key in list(self._actors):
            self.release_actor(key)
        self._on_doubt()

    def _call_once(self, request: Callable[[], Awaitable[Any]], seconds: float) -> Any:
        async def answer() -> Any:
            async with asyncio.timeout(seconds if math.isfinite(seconds) else None):
                return await request()

        if self.lost:
            raise NodeLost(self.lost)
        call = asyncio.run_coroutine_threadsafe(answer(), dask_internals.event_loop(self.client))
        self._calls.add(call)
        try:
            if self.lost:
                call.cancel()
            return call.result()
        finally:
            self._calls.discard(call)
            call.cancel()


class RemoteAgent:
    """An `AgentActor` that is pinned to one worker."""

    def __init__(self, connection: WorkerConnection) -> None:
        self._connection, self._key = connection, f"agent-{secrets.token_hex(8)}"
        self._actor = connection.add_actor(self._key)

    def start(self, **options: Any) -> str:
        """Start the agent with the options of `AgentActor.start`. Return an error or ""."""
        connection = self._connection
        return str(
            connection.call(lambda: self._actor.start(connection.plugin, self._key, **options))
        )

    def exchange(self, message_id: str, message: bytes) -> bytes:
        """Return the agent's answer to a message, or b"" if the agent has ended."""
        return bytes(self._connection.call(lambda: self._actor.exchange(message_id, message)))

    def stop(self) -> None:
        """End the agent, and wait until it has cleaned up."""
        with suppress(NodeLost):
            self._connection.call(lambda: self._actor.stop())
        self._connection.release_actor(self._key)
