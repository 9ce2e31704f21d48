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
    """Calls a method on several nodes at once. They all clean up when `stack` closes."""

    def __init__(self, streams: Sequence[NodeStream], stack: ExitStack) -> None:
        self._streams = streams
        self._pool = stack.enter_context(ThreadPoolExecutor(len(streams), "chpce-peer"))
        for stream in streams:
            stack.enter_context(closing(stream))
        stack.callback(self._in_parallel, [stream.close for stream in streams])
        # In sequence, because the first node that sees a shared `workdir` creates its folder.
        self.handshakes: list[Handshake] = [next(stream) for stream in streams]

    def ask(
        self, name: str, method: Callable[..., Any], *arguments: Any, only: Sequence[int] = ()
    ) -> list[Any]:
        """Call a method for one treatment, and return each node's result. Raises NodeFailure."""
        nodes, call = only or range(len(self._streams)), GroupCall(name, method, arguments)
        replies = self._in_parallel([partial(self._streams[node].send, call) for node in nodes])
        for node, reply in zip(nodes, replies, strict=True):
            if isinstance(reply, Unavailable | OSError):
                raise NodeFailure(f"{self.where(node)}{reply}") from reply
        return replies

    def where(self, node: int) -> str:
        """Return a prefix that names a node in a message, or "" if there is only one."""
        return f"on {self.handshakes[node].host}: " if len(self._streams) > 1 else ""

    def _in_parallel(self, calls: Sequence[Callable[[], Any]]) -> list[Any]:
        if len(calls) == 1:
            return [calls[0]()]
        futures = [self._pool.submit(call) for call in calls]
        wait(futures)
        return [future.result() for future in futures]
