"""The link between two guests' network cards: a TCP connection between their QEMU processes."""

import hmac
import secrets
import socket
import time
from contextlib import ExitStack, suppress

from chpce_runners.environments.qemu.hardware import Network
from chpce_runners.errors import Unavailable
from chpce_runners.places import Place

_MEETING_SECONDS = 60
_WORD_SECONDS = 5
_WORD_BYTES = 16


class Cable:
    """The first guest's node listens until the second has said a word that only it was told."""

    def __init__(self, place: Place, held: ExitStack) -> None:
        self._place, self._held = place, held
        self._listener: socket.socket | None = None
        self.descriptor = -1

    def announce(self) -> str:
        if self._place.index:
            return ""
        listener = socket.create_server((self._place.addresses[0], 0))
        self._listener = self._held.enter_context(listener)
        return f"{listener.getsockname()[1]} {secrets.token_hex(_WORD_BYTES)}"

    def connect(self, announcement: str) -> None:
        """Return once the two ends are joined. Raises Unavailable."""
        port, word = announcement.split()
        address = self._place.addresses[0]
        try:
            if self._listener:
                with self._listener:
                    end = _accept(self._listener, bytes.fromhex(word))
            else:
                end = socket.create_connection((address, int(port)), _MEETING_SECONDS)
                end.sendall(bytes.fromhex(word))
        except OSError as error:
            raise Unavailable(
                f"the guests' nodes cannot connect at {address}: {error}",
                "Allow TCP between the nodes, or name another interface with `fabric:`.",
            ) from error
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.descriptor = self._held.enter_context(end).fileno()


def guest_network(place: Place, descriptor: int | None) -> Network:
    """Return who a guest is on the cable, which dry runs do not have yet."""
    if place.alone:
        return Network()
    return Network(
        backend=f"socket,fd={'N' if descriptor is None else descriptor}",
        mac=f"52:54:00:12:34:{place.index + 1:02x}",
        address=f"10.0.2.{place.index + 1}",
        hostname=place.hostname,
    )


def _accept(listener: socket.socket, word: bytes) -> socket.socket:
    deadline = time.monotonic() + _MEETING_SECONDS
    while (left := deadline - time.monotonic()) > 0:
        listener.settimeout(left)
        caller, _ = listener.accept()
        with suppress(OSError):
            caller.settimeout(_WORD_SECONDS)
            if hmac.compare_digest(caller.recv(len(word)), word):
                return caller
        caller.close()
    raise TimeoutError("timed out")
