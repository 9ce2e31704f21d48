"""Stopping the node's work from outside, without cutting a clean-up short."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


class Interrupted(BaseException):
    """The driver has disconnected or cancelled the work."""


@dataclass
class _State:
    critical_sections: int = 0
    requested: bool = False
    delivered: bool = False


_state = _State()


def interrupt_on_signals() -> None:
    """Turn the first terminating signal into Interrupted, and ignore the later ones."""

    def request(*_: object) -> None:
        _state.requested = True
        _deliver()

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, request)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back an interruption until the block has ended."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Only the main thread is interrupted.
        return
    _state.critical_sections += 1
    try:
        yield
    finally:
        _state.critical_sections -= 1
        _deliver()


def _deliver() -> None:
    if _state.requested and not _state.critical_sections and not _state.delivered:
        _state.delivered = True
        raise Interrupted
