"""A program that stops itself after each turn, and goes on when told to.

`native/micro/turns.h` is the other end. Each rank connects to a socket in the trial's TMPDIR, which
every container sees. It sends a byte when it has stopped, and gets one when it may go on.
"""

import os
import selectors
import socket
import struct
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from chpce_runners.execution.slices.helpers import TURNS_VARIABLE, Helpers
from chpce_runners.execution.slices.side import Side
from chpce_runners.system import orphans
from chpce_runners.system.facts import node_facts
from chpce_runners.system.processes import Finished

_HAS_FINISHED = b"f"


class OnCommand(Side):
    """A side whose ranks ask for their turns."""

    _helpers: Helpers | None = None

    def begin(self) -> None:
        assert self.launch.temporary
        self._folder = folder = self.launch.temporary / "turns"
        self._ranks: list[socket.socket] = []
        self._rank_pids: list[int] = []
        self._seconds_left = self.job.timeout
        self._selector = self.closing.enter_context(selectors.PollSelector())
        self._listener = self.closing.enter_context(socket.socket(socket.AF_UNIX))
        _listen(self._listener, folder, self.job.layout.ranks)
        facts = node_facts()
        variables = {
            **self.launch.variables,
            TURNS_VARIABLE: str(folder),
            "CHPCE_CACHE_BYTES": str(facts.last_cache_total or 2**26),
            "CHPCE_MEMORY_NODES": str(len(facts.numa) or 1),
        }
        self._earlier = set(orphans.descendants(os.getpid(), orphans.parents_below(os.getpid())))
        self._command = self.start(replace(self.launch, variables=variables))
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._selector.register(self._command, selectors.EVENT_READ)

    def wait_until_ready(self) -> None:
        self._wait_until_stopped()

    def take_turn(self) -> None:
        # Only now have all sides started.
        self._helpers = self._helpers or Helpers(self._earlier, self._rank_pids, self._folder)
        self._continue()
        self._wait_until_stopped()
        if self.finished and (name := self._helpers.busiest()):
            self.refusal = f"`{name}` works beside the benchmark, and would not be stopped"

    def release(self) -> None:
        self._continue()

    def finish(self) -> Finished:
        ended = self._wait_for_end()
        if ended.ok and not self._ranks:
            self.refusal = "the program cannot reach the node's socket in its TMPDIR"
        return ended

    def _continue(self) -> None:
        for rank in self._ranks:
            with suppress(OSError):  # It has died, which the next read shows.
                rank.send(b".")

    def _wait_until_stopped(self) -> None:
        """Wait until every rank has stopped. If one has died or hangs, wait for the end of all."""
        deadline = time.monotonic() + self._seconds_left
        requests: list[bytes] = []
        while len(requests) < self.job.layout.ranks and all(requests):
            ready = self._selector.select(min(deadline - time.monotonic(), 3600))
            if not ready and time.monotonic() >= deadline:
                requests.append(b"")
            for key, _ in ready:
                if key.fileobj is self._listener:
                    self._accept()
                else:
                    requests.append(_request(key.fileobj))
        self._seconds_left = deadline - time.monotonic()
        if not all(requests):
            # Its other ranks may spin, so no side gets a turn before they are gone.
            self.closing.close()
            self._wait_for_end()
        self.finished = not all(requests) or _HAS_FINISHED in requests

    def _accept(self) -> None:
        rank = self.closing.enter_context(self._listener.accept()[0])
        self._selector.register(rank, selectors.EVENT_READ)
        self._ranks.append(rank)
        credentials = rank.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII"))
        self._rank_pids.append(struct.unpack("iII", credentials)[0])

    def _wait_for_end(self) -> Finished:
        with selectors.PollSelector() as selector:
            selector.register(self._command, selectors.EVENT_READ)
            # `poll` takes no more than 24 days.
            if not selector.select(min(self._seconds_left, 2e6)):
                self._command.time_out()
        return self._command.result()


def _listen(listener: socket.socket, folder: Path, ranks: int) -> None:
    folder.mkdir()
    # A socket's path is limited to 107 bytes, and TMPDIR alone may be longer.
    descriptor = os.open(folder, os.O_PATH)
    try:
        listener.bind(f"/proc/self/fd/{descriptor}/turns")
    finally:
        os.close(descriptor)
    listener.listen(ranks)


def _request(source: object) -> bytes:
    """Return a rank's request, or nothing if it or the whole command has ended."""
    with suppress(ConnectionError):
        if isinstance(source, socket.socket):
            return source.recv(1)
    return b""
