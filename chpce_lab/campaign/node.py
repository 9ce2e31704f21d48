"""The driver's line to one node's agent, through a Dask worker."""

import asyncio
import secrets
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import cloudpickle
from distributed import Client

from chpce_lab.campaign import relay
from chpce_lab.campaign.shipping import RUNNERS, runners_archive
from chpce_lab.errors import ClusterError
from chpce_runners.agent import Call, Reply, decode, encode
from chpce_runners.facts import NodeFacts, node_facts

T = TypeVar("T")

cloudpickle.register_pickle_by_value(relay)

_ANSWER_SECONDS = 45.0


class NodeLost(ClusterError):
    """A node's worker or agent ended, or no longer answers."""


class Node:
    """Runs functions of `chpce_runners` on a node, one at a time.

    Calls go straight to the worker and are no Dask tasks, which Dask would merge where they are
    equal and silently run again where a worker died.
    """

    def __init__(self, client: Client, address: str, *, in_process: bool = False) -> None:
        self.address = address
        self.on_busy: Callable[[], None] = lambda: None
        """Called before waiting for another study to release the node."""
        self._client, self._in_process = client, in_process
        self._key = ""
        self._closed = False
        self._starting = threading.Lock()

    @cached_property
    def facts(self) -> NodeFacts:
        facts: NodeFacts = self._ask(Call(node_facts, exclusive=False)).value
        return facts

    @property
    def name(self) -> str:
        return self.facts.host if "facts" in vars(self) else self.address

    def call(self, function: Callable[..., T], *arguments: Any, modules: tuple[str, ...] = ()) -> T:
        """Return a function's result. Raises Unavailable if it does."""
        result: T = self._ask(Call(function, arguments, modules=modules)).value
        return result

    def stream(
        self, function: Callable[..., Any], *arguments: Any, modules: tuple[str, ...] = ()
    ) -> Generator[Any, None, None]:
        """Yield a generator's items. The node makes the next only when it is asked for."""
        reply = self._ask(Call(function, arguments, modules=modules))
        while reply.kind == "item":
            try:
                yield reply.value
            except GeneratorExit:
                with suppress(NodeLost):
                    self._exchange(False)
                raise
            reply = self._exchange(True)

    def close(self) -> None:
        """End whatever runs, and wait for its clean-up. Any thread may call this."""
        with self._starting:
            self._closed = True
        self._stop_agent()

    def _ask(self, call: Call) -> Reply:
        self._start_agent()
        reply = self._exchange(replace(call, wait=False))
        if reply.kind == "busy":
            self.on_busy()
            reply = self._exchange(call)
        return reply

    def _exchange(self, message: object) -> Reply:
        line, unsent = None, encode(message)
        while line is None:
            line = self._on_worker(relay.exchange, key=self._key, message=unsent)
            unsent = b""
        if not line:
            self._stop_agent()
            raise NodeLost(f"The process that runs trials on {self.name} has ended.")
        reply: Reply = decode(line)
        if reply.kind == "unavailable":
            raise reply.value
        if reply.kind == "crash":
            raise RuntimeError(f"An error in chpce-lab, on {self.name}:\n{reply.value}")
        return reply

    def _start_agent(self) -> None:
        with self._starting:
            if self._closed:
                raise NodeLost("The run was stopped.")
            if not self._key:
                key = secrets.token_hex(8)
                home, archive = (
                    (str(RUNNERS.parent), None) if self._in_process else runners_archive()
                )
                self._on_worker(relay.start, key=key, home=home, archive=archive)
                self._key = key

    def _stop_agent(self) -> None:
        key, self._key = self._key, ""
        if key:
            with suppress(NodeLost):
                self._on_worker(relay.stop, 2 * _ANSWER_SECONDS + 30, key=key)

    def _on_worker(
        self, function: Callable[..., Any], limit: float = _ANSWER_SECONDS, **arguments: Any
    ) -> Any:
        async def ask() -> Any:
            answer = self._client.run(function, workers=[self.address], **arguments)
            return (await asyncio.wait_for(answer, limit))[self.address]

        try:
            return self._client.sync(ask)
        except Exception as error:
            self._key = ""
            cause = str(error) or "it does not answer"
            raise NodeLost(f"The Dask worker on {self.name} failed: {cause}.") from error
