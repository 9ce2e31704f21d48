"""The agent's end of the gate, a small program that stops and continues a trial's processes.

The gate runs inside the container, so it needs no rights beyond the program's own.
`native/gate/main.c` describes the messages.
"""

import os
import select
import shutil
import socket
import struct
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from chpce_runners.build.static import build_static
from chpce_runners.build.toolchain import Native
from chpce_runners.environments import Environment, Launch, Settings
from chpce_runners.environments.baremetal import BareMetal
from chpce_runners.execution.slices.side import Background

GATE = Native("chpce-gate", ("gate/*.c",))

_LONGEST_POLL = 3600


@dataclass(frozen=True)
class Turn:
    """What the gate reports after a turn. The last four fields cover all turns so far."""

    ended: float
    seconds: float
    cpu: float
    """Where the program's only running thread was stopped; -1 if it had several."""
    at_clock: float
    """Whether it was stopped while it read the clock."""
    waiting: float
    memory: float
    disk_bytes: float
    unstoppable: float


class Gate:
    """The socket of one launch's gate. Closing it makes the gate end the program."""

    def __init__(self, environment: Environment[Any]) -> None:
        self._environment, self._folder = environment, environment.site.temporary
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.pid = 0
        """The gate's process, as the node numbers it."""

    def __enter__(self) -> "Gate":
        (self._folder / "gate.socket").unlink(missing_ok=True)
        folder = os.open(self._folder, os.O_PATH)  # Its own path may be too long for an address.
        try:
            self._socket.bind(f"/proc/self/fd/{folder}/gate.socket")
        finally:
            os.close(folder)
        self._socket.listen()
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def in_front_of(self, launch: Launch) -> tuple[Launch, Environment[Any]]:
        """Return the launch behind the gate, and the environment that must run it."""
        environment, program = self._environment, _built()
        if environment.kind == "container":
            visible = self._folder / GATE.name
            program = str(visible if visible.exists() else shutil.copy(program, visible))
        gate = program, str(self._folder)
        if environment.slicing == "inside":
            return replace(launch, argv=(*gate, *launch.argv)), environment
        argv = (*gate, *environment.command(launch))
        return replace(launch, argv=argv), BareMetal(Settings(), environment.site)

    def accept(self, background: Background, seconds: float) -> str:
        """Wait for the gate to start, and return `ready`, its complaint, or nothing."""
        if not self.has_answered(background, seconds):
            return ""
        with self._socket as listener:
            self._socket, _ = listener.accept()
        credentials = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        self.pid = struct.unpack("3i", credentials)[0]
        return self._receive() if self.has_answered(background, seconds) else ""

    def give_turn(self, seconds: float, cpu: int) -> None:
        """Start a turn. With 0 seconds it lasts until the program ends."""
        self._send(f"{seconds:.6f} {cpu}")

    def has_answered(self, background: Background, seconds: float) -> bool:
        """Wait for a message or the gate's end. False means that the time or the launch is over."""
        events = select.poll()
        events.register(self._socket, select.POLLIN)
        events.register(background, select.POLLIN)
        while not (ready := events.poll(1000 * max(min(seconds, _LONGEST_POLL), 0))):
            if (seconds := seconds - _LONGEST_POLL) <= 0:
                break
        return self._socket.fileno() in dict(ready)

    def turn(self) -> Turn | None:
        """Return the answer to `give_turn`; None if the gate was killed."""
        words = self._receive().split()
        return Turn(*map(float, words)) if words else None

    def release(self) -> None:
        """Let the gate exit as the program did."""
        self._send("exit")

    def _send(self, text: str) -> None:
        with suppress(ConnectionError):
            self._socket.send(text.encode())

    def _receive(self) -> str:
        try:
            return self._socket.recv(256).decode()
        except ConnectionError:
            return ""


@cache
def _built() -> str:
    return build_static(GATE)
