"""Calling functions on one node, through its agent."""

import logging
import secrets
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from chpce_lab.campaign.remote.connection import NodeLost, RemoteAgent, WorkerConnection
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
        self._agent: RemoteAgent | None = None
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
        self,
        function: Callable[..., Any],
        *arguments: Any,
        modules: tuple[str, ...] = (),
        ids: Iterable[str] = (),
    ) -> Generator[Any, Any, None]:
        """Run a generator on the node. It advances only when the caller asks for the next item.

        `ids` name the items, such as trials. A request that Dask repeats gets the same item again.
        """
        _ = self.facts  # Cached now, since the agent takes no other call during a stream.
        names = iter(ids)
        call = Call(function, arguments, not self._cpus, modules=modules)
        reply = self._request(call, next(names, ""))
        while reply.kind == "item":
            try:
                answer = yield reply.value
            except GeneratorExit:
                with suppress(NodeLost):
                    self._exchange(False)
                raise
            reply = self._exchange(True if answer is None else answer, next(names, ""))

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
                if not self._holders and self._agent:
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

    def _request(self, call: Call, name: str = "") -> Reply:
        self._start_agent()
        reply = self._exchange(replace(call, wait=False), name)
        if reply.kind == "busy":
            self.on_busy()
            reply = self._exchange(call, name and f"{name}-waiting")
        return reply

    def _exchange(self, message: object, name: str = "") -> Reply:
        agent = self._agent
        line = agent.exchange(name or secrets.token_hex(8), encode(message)) if agent else b""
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
            if self._agent:
                return
            sources, archive = (
                (str(RUNNERS.parent), None) if self._in_process else runners_archive()
            )
            options = {"variables": dict(self._variables), "cpus": list(self._cpus)}
            agent = RemoteAgent(self._connection)
            if problem := agent.start(sources=sources, archive=archive, **options):
                agent.stop()
                remedy = (
                    "Set `cache:` and `tmpdir:` in the cluster to folders that you can write to."
                )
                raise Unavailable(f"{self.name} cannot start its work: {problem}", remedy)
            self._agent = agent
            log.debug("%s: the agent has started.", self.name)

    def _stop_agent(self) -> None:
        agent, self._agent = self._agent, None
        if agent:
            agent.stop()
