"""Calling functions on one node, through its agent."""

import logging
import secrets
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from chpce_lab.campaign.remote import agent_proxy
from chpce_lab.campaign.remote.connection import NodeLost, WorkerConnection
from chpce_lab.campaign.remote.shipping import RUNNERS, runners_archive
from chpce_runners.agent import Call, Reply, decode, encode, release_node
from chpce_runners.errors import Unavailable
from chpce_runners.system.facts import NodeFacts, node_facts

__all__ = ["Node", "NodeLost"]

T = TypeVar("T")

log = logging.getLogger(__name__)


class Node:
    """Runs functions of `chpce_runners` on a node, one at a time."""

    def __init__(
        self, connection: WorkerConnection, *, in_process: bool = False, cpus: Sequence[int] = ()
    ) -> None:
        self.name, self.machine = connection.host, connection.info["machine"]
        self.job = connection.info["job"]
        """The id of the batch job that its worker runs in."""
        self.ssh_name = connection.info.get("ssh_name", "")
        self.node_type = connection.info.get("node_type", "")
        """The node type that it was requested as, if any."""
        self.on_busy: Callable[[], None] = lambda: None
        """Called before waiting for another study to release the node."""
        self._connection, self._in_process, self._cpus = connection, in_process, cpus
        self._variables: Mapping[str, str] = {}
        self._key = ""
        self._closed = False
        self._holders = 0
        self._shares: list[Node] = []
        self._starting, self._holding = threading.Lock(), threading.Lock()

    @cached_property
    def facts(self) -> NodeFacts:
        """The node's hardware and system."""
        facts: NodeFacts = self._request(Call(node_facts, exclusive=False)).value
        return facts

    @property
    def lost(self) -> bool:
        """Whether the connection to its worker is lost."""
        return bool(self._connection.lost)

    def call(self, function: Callable[..., T], *arguments: Any, modules: tuple[str, ...] = ()) -> T:
        """Call a function on the node, and return its result. Unavailable is raised again here."""
        result: T = self._request(Call(function, arguments, not self._cpus, modules=modules)).value
        return result

    def stream(
        self, function: Callable[..., Any], *arguments: Any, modules: tuple[str, ...] = ()
    ) -> Generator[Any, Any, None]:
        """Run a generator on the node. It advances only when the caller asks for the next item."""
        _ = self.facts  # Cached now, since the agent takes no other call during a stream.
        reply = self._request(Call(function, arguments, not self._cpus, modules=modules))
        while reply.kind == "item":
            try:
                answer = yield reply.value
            except GeneratorExit:
                with suppress(NodeLost):
                    self._exchange(False)
                raise
            reply = self._exchange(True if answer is None else answer)

    def set_variables(self, variables: Mapping[str, str]) -> None:
        """Set environment variables for later calls. The node expands `~` and `$NAME` in them."""
        if variables != self._variables:
            self._variables = variables
            self._stop_agent()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Lock the node against other studies, also between calls. Threads may share the lock."""
        with self._holding:
            if not self._holders:
                self._request(Call(node_facts, keep=True))
            self._holders += 1
        try:
            yield
        finally:
            with self._holding, suppress(NodeLost):
                self._holders -= 1
                if not self._holders and self._key:
                    self._exchange(Call(release_node, exclusive=False))

    @contextmanager
    def share(self, cpus: Sequence[int]) -> Iterator["Node"]:
        """Yield some CPUs of a locked node, as a `Node` with its own agent."""
        share = Node(self._connection, in_process=self._in_process, cpus=cpus)
        share.set_variables(self._variables)
        with self._starting:
            share._closed = self._closed
            self._shares.append(share)
        try:
            yield share
        finally:
            share.close()
            self._shares.remove(share)

    def close(self) -> None:
        """End whatever runs, and wait for its clean-up. Any thread may call this."""
        with self._starting:
            self._closed = True
        for share in list(self._shares):
            share.close()
        self._stop_agent()

    def _request(self, call: Call) -> Reply:
        self._start_agent()
        reply = self._exchange(replace(call, wait=False))
        if reply.kind == "busy":
            self.on_busy()
            reply = self._exchange(call)
        return reply

    def _exchange(self, message: object) -> Reply:
        line, unsent = None, encode(message)
        while line is None:
            line = self._connection.run(agent_proxy.exchange, key=self._key, message=unsent)
            unsent = b""
        if not line:
            self._stop_agent()
            raise NodeLost(f"The process that runs trials on {self.name} has ended.")
        reply: Reply = decode(line)
        for name, level, text in reply.log:
            logging.getLogger(name).log(level, "%s: %s", self.name, text)
        if reply.kind == "unavailable":
            raise reply.value
        if reply.kind == "crash":
            raise RuntimeError(f"An error in chpce-lab, on {self.name}:\n{reply.value}")
        return reply

    def _start_agent(self) -> None:
        with self._starting:
            if self._closed:
                raise NodeLost("The run was stopped.")
            if self._key:
                return
            key = secrets.token_hex(8)
            sources, archive = (
                (str(RUNNERS.parent), None) if self._in_process else runners_archive()
            )
            options: dict[str, Any] = {"variables": dict(self._variables), "cpus": list(self._cpus)}
            if problem := self._connection.run(
                agent_proxy.start, key=key, sources=sources, archive=archive, **options
            ):
                remedy = (
                    "Set `cache:` and `tmpdir:` in the cluster to folders that you can write to."
                )
                raise Unavailable(f"{self.name} cannot start its work: {problem}", remedy)
            self._connection.add_agent(key)
            self._key = key
            log.debug("%s: the agent has started.", self.name)

    def _stop_agent(self) -> None:
        key, self._key = self._key, ""
        if key:
            with suppress(NodeLost):
                self._connection.run(agent_proxy.stop, key=key)
            self._connection.drop_agent(key)
