"""TCP connections carried over a pair of pipes, such as those of `ssh` or `srun`.

This lets the driver reach a Dask worker without an open port or port forwarding, which a site
may forbid. TLS runs through it from end to end.
This file is sent to the nodes as text, and uses the standard library alone.
"""

import base64
import contextlib
import itertools
import socket
import threading
from collections.abc import Callable
from typing import IO

_MARK = b"@chpce-tunnel "
_OPEN, _CLOSE = b"(", b")"


class Tunnel:
    """One end of a tunnel. Connections to its `port` arrive at the other end's `target` port."""

    def __init__(self, outgoing: IO[bytes], name: str, target: int = 0) -> None:
        self.target = target
        self._outgoing, self._name = outgoing, name
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._channels: dict[bytes, socket.socket] = {}
        self._writing = threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def serve(self, incoming: IO[bytes], other_text: Callable[[bytes], object]) -> None:
        """Deliver the other end's frames until it closes.

        Text between frames, such as a login script's output, is passed to `other_text`.
        """
        try:
            for line in incoming:
                text, _, frame = line.partition(_MARK)
                if text:
                    other_text(text)
                if frame.endswith(b"\n"):
                    self._deliver(*frame.split())
        finally:
            for connection in [self._listener, *self._channels.values()]:
                _shut(connection)

    def _deliver(self, channel: bytes, content: bytes) -> None:
        try:
            if content == _OPEN:
                self._carry(channel, socket.create_connection(("127.0.0.1", self.target)))
            elif (connection := self._channels.get(channel)) and content == _CLOSE:
                _shut(connection)
            elif connection:
                connection.sendall(base64.b64decode(content))
        except OSError:
            self._send(channel, _CLOSE)

    def _accept(self) -> None:
        with self._listener, contextlib.suppress(OSError):
            for number in itertools.count():
                connection, _ = self._listener.accept()
                channel = f"{self._name}{number}".encode()
                self._channels[channel] = connection
                self._send(channel, _OPEN)
                self._carry(channel, connection)

    def _carry(self, channel: bytes, connection: socket.socket) -> None:
        def forward() -> None:
            with connection, contextlib.suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                while data := connection.recv(65536):
                    self._send(channel, base64.b64encode(data))
            del self._channels[channel]
            self._send(channel, _CLOSE)

        self._channels[channel] = connection
        threading.Thread(target=forward, daemon=True).start()

    def _send(self, channel: bytes, content: bytes) -> None:
        # Frames are lines of text, because `srun` forwards whole lines without delay.
        with self._writing, contextlib.suppress(OSError, ValueError):
            self._outgoing.write(b"%s%s %s\n" % (_MARK, channel, content))
            self._outgoing.flush()


def _shut(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
