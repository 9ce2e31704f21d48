"""What supplies a cluster with workers, and replaces those that end."""

import secrets
import time
from abc import ABC, abstractmethod

_MOST_FAILED_STARTS = 3


class WorkerProvider(ABC):
    """Keeps `size` workers alive: one SSH host's, say, or one batch job's."""

    queues = False
    """Whether its workers may take hours to come."""
    node_type = ""
    """The one type that it supplies, if its nodes cost something while they are idle."""

    def __init__(self, title: str, size: int, patience: float) -> None:
        self.title, self.size = title, size
        self.token = ""
        """Given to the workers of the latest start, which repeat it."""
        self.failure = ""
        """Why it has given up."""
        self._patience = patience
        self._delivered = self.ever_delivered = False
        self._failed_starts = 0
        self._failing_since = self._next_start = 0.0

    def poll(self, workers: int) -> None:
        """Start, watch or restart, given how many of its workers are there."""
        now = time.monotonic()
        if self.failure or now < self._next_start:
            return
        if not self.token:
            self.token = secrets.token_hex(8)
            self.start()
        elif workers >= self.size:
            self._delivered = self.ever_delivered = True
            self._failed_starts = 0
        elif self._delivered:
            self._retire()
        elif reason := self.ending():
            self._retire()
            self._failing_since = self._failing_since if self._failed_starts else now
            self._failed_starts += 1
            self._next_start = now + min(self._failed_starts, self._patience / 4)
            for_long = now - self._failing_since > 2 * self._patience
            if not self.ever_delivered or (self._failed_starts >= _MOST_FAILED_STARTS and for_long):
                self.failure = f"{self.title} cannot be used: {reason}"

    def _retire(self) -> None:
        self.stop()
        self.token, self._delivered = "", False

    def close(self) -> None:  # noqa: B027
        """Begin to stop, so that many sources need not wait for each other."""

    @abstractmethod
    def start(self) -> None:
        """Ask for the workers, without waiting for them."""

    @abstractmethod
    def ending(self) -> str:
        """Return why the workers that were asked for will not come; nothing while they may."""

    @abstractmethod
    def stop(self) -> None:
        """End what `start` began, if anything."""
