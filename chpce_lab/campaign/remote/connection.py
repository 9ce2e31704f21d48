"""The driver's connection to one Dask worker."""

import asyncio
import logging
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

import cloudpickle
from distributed import Client

from chpce_lab.campaign.remote import agent_proxy
from chpce_lab.errors import ClusterError

cloudpickle.register_pickle_by_value(agent_proxy)

_HEARTBEATS_PER_PATIENCE = 4

log = logging.getLogger(__name__)


class NodeLost(ClusterError):
    """A node's worker or agent ended, or no longer answers."""


class WorkerConnection:
    """Runs the functions of `agent_proxy` on a worker, and sends it heartbeats.

    Calls are not Dask tasks, because Dask merges equal tasks and silently reruns those of a dead
    worker. A lost connection is never reopened. `patience` is the heartbeat timeout in seconds.
    """

    def __init__(
        self, client: Client, address: str, patience: float, on_loss: Callable[[], None]
    ) -> None:
        self.address, self.patience = address, patience
        self.info: dict[str, str] = {}
        self.lost = ""
        """Why the connection was lost. Empty while it works."""
        self._agents: set[str] = set()
        self._client, self._on_loss = client, on_loss
        self._loop = client.loop.asyncio_loop  # type: ignore[union-attr]
        self._calls: set[Future[Any]] = set()
        self._ended = threading.Event()

    @property
    def host(self) -> str:
        """The worker's host name, or its address before the handshake."""
        return self.info.get("host", self.address)

    def handshake(self) -> None:
        """Learn which node the worker is on, and start the heartbeats."""
        self.info = self.run(agent_proxy.describe, seconds=self.patience)
        log.info("Connected to %s (%s) at %s.", self.host, self.info["machine"], self.address)
        if math.isfinite(self.patience):
            threading.Thread(
                target=self._send_heartbeats, name="chpce-heartbeat", daemon=True
            ).start()

    def run(self, function: Callable[..., Any], seconds: float = math.inf, **arguments: Any) -> Any:
        """Return a function's result, or raise NodeLost."""
        if self.address.startswith("inproc://"):
            # A partial is pickled by name, not by value, which saves a third of the call's cost.
            function = partial(function)

        async def call_worker() -> Any:
            answer = self._client.run(function, workers=[self.address], **arguments)
            return await asyncio.wait_for(answer, seconds if math.isfinite(seconds) else None)

        if self.lost:
            raise NodeLost(self.lost)
        call = asyncio.run_coroutine_threadsafe(call_worker(), self._loop)
        self._calls.add(call)
        try:
            if self.lost:
                call.cancel()
            return call.result()[self.address]
        except TimeoutError as error:
            self.abort(f"{self.host} has been silent for {seconds:g} s.")
            raise NodeLost(self.lost) from error
        except Exception as error:
            cause = "has ended" if isinstance(error, OSError) else f"failed: {error!r}"
            self.abort(f"The Dask worker on {self.host} {cause}.")
            raise NodeLost(self.lost) from error
        finally:
            self._calls.discard(call)
            call.cancel()

    def add_agent(self, key: str) -> None:
        """Include an agent in the heartbeats, so that it ends when the connection does."""
        self._agents.add(key)
        if math.isfinite(self.patience):
            self._heartbeat()

    def drop_agent(self, key: str) -> None:
        """Leave an agent out of further heartbeats."""
        self._agents.discard(key)

    def abort(self, reason: str) -> None:
        """Mark the connection as lost, and cancel the calls in progress."""
        if not self.lost:
            log.info("The connection to %s ends. %s", self.host, reason)
        self.lost = self.lost or reason
        self._ended.set()
        for call in list(self._calls):
            call.cancel()
        self._on_loss()

    def _send_heartbeats(self) -> None:
        with suppress(NodeLost):
            while not self._ended.wait(self.patience / _HEARTBEATS_PER_PATIENCE):
                self._heartbeat()

    def _heartbeat(self) -> None:
        keys = list(self._agents)
        for text in self.run(
            agent_proxy.heartbeat, self.patience, keys=keys, patience=self.patience
        ):
            log.info("%s: Dask's worker says: %s", self.host, text)
