"""The driver's streams to the nodes of one block."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from chpce_runners.errors import Unavailable
from chpce_runners.execution.multinode.node import GroupCall, Handshake

NodeStream = Generator[Any, GroupCall, None]
"""`serve_part`, running on a node."""


class NodeFailure(Exception):
    """A node could not do its part of a trial."""


class NodeGroup:
    """Gives an order to several nodes at once. Closing it makes them all clean up."""

    def __init__(self, streams: Sequence[NodeStream], held: ExitStack) -> None:
        self._lines = streams
        self._pool = held.enter_context(ThreadPoolExecutor(len(streams), "chpce-peer"))
        for stream in streams:
            held.enter_context(closing(stream))
        held.callback(self._together, [stream.close for stream in streams])
        # One by one: the first to see a shared `workdir` makes the folder in it.
        self.handshakes: list[Handshake] = [next(stream) for stream in streams]

    def ask(
        self, env: str, method: Callable[..., Any], *arguments: Any, only: Sequence[int] = ()
    ) -> list[Any]:
        """Return each node's result, when all have answered. Raises NodeFailure."""
        nodes, order = only or range(len(self._lines)), GroupCall(env, method, arguments)
        replies = self._together([partial(self._lines[node].send, order) for node in nodes])
        for node, reply in zip(nodes, replies, strict=True):
            if isinstance(reply, Unavailable | OSError):
                raise NodeFailure(f"{self.where(node)}{reply}") from reply
        return replies

    def where(self, node: int) -> str:
        """Return the beginning of a message about a node."""
        return f"on {self.handshakes[node].host}: " if len(self._lines) > 1 else ""

    def _together(self, calls: Sequence[Callable[[], Any]]) -> list[Any]:
        if len(calls) == 1:
            return [calls[0]()]
        futures = [self._pool.submit(call) for call in calls]
        wait(futures)
        return [future.result() for future in futures]
