"""The link between two guests' network cards: a TCP connection between their QEMU processes."""

import hmac
import secrets
import socket
import time
from contextlib import ExitStack, suppress

from chpce_runners.environments.qemu.hardware import Network
from chpce_runners.errors import Unavailable
from chpce_runners.topology.places import Place

_CONNECT_SECONDS = 60
_TOKEN_SECONDS = 5
_TOKEN_BYTES = 16


class SocketNetdev:
    """One end of the TCP connection that QEMU's `-netdev socket` uses.

    The first guest's node listens. It accepts only a peer that sends the announced random token.
    """

    def __init__(self, place: Place, stack: ExitStack) -> None:
        self._place, self._stack = place, stack
        self._listener: socket.socket | None = None
        self.descriptor = -1

    def announce(self) -> str:
        """On the first node, start listening and return "PORT TOKEN". Elsewhere, return ""."""
        if self._place.index:
            return ""
        listener = socket.create_server((self._place.addresses[0], 0))
        self._listener = self._stack.enter_context(listener)
        return f"{listener.getsockname()[1]} {secrets.token_hex(_TOKEN_BYTES)}"

    def connect(self, announcement: str) -> None:
        """Connect the two ends, given the first node's announcement. Raises Unavailable."""
        port, token = announcement.split()
        address = self._place.addresses[0]
        try:
            if self._listener:
                with self._listener:
                    end = _accept(self._listener, bytes.fromhex(token))
            else:
                end = socket.create_connection((address, int(port)), _CONNECT_SECONDS)
                end.sendall(bytes.fromhex(token))
        except OSError as error:
            raise Unavailable(
                f"the guests' nodes cannot connect at {address}: {error}",
                "Allow TCP between the nodes, or name another interface with `fabric:`.",
            ) from error
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.descriptor = self._stack.enter_context(end).fileno()


def guest_network(place: Place, descriptor: int | None) -> Network:
    """Return a guest's network backend and addresses. `descriptor` is None in a dry run."""
    if place.alone:
        return Network()
    return Network(
        backend=f"socket,fd={'N' if descriptor is None else descriptor}",
        mac=f"52:54:00:12:34:{place.index + 1:02x}",
        address=f"10.0.2.{place.index + 1}",
        hostname=place.hostname,
    )


def _accept(listener: socket.socket, token: bytes) -> socket.socket:
    deadline = time.monotonic() + _CONNECT_SECONDS
    while (left := deadline - time.monotonic()) > 0:
        listener.settimeout(left)
        peer, _ = listener.accept()
        with suppress(OSError):
            peer.settimeout(_TOKEN_SECONDS)
            if hmac.compare_digest(peer.recv(len(token)), token):
                return peer
        peer.close()
    raise TimeoutError("timed out")
