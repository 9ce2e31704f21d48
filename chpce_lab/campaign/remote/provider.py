"""The base class of what starts Dask workers, and replaces those that end."""

import secrets
import time
from abc import ABC, abstractmethod

_MOST_FAILED_STARTS = 3


class WorkerProvider(ABC):
    """Keeps `size` workers alive, for example on one SSH host or in one batch job."""

    queues = False
    """Whether its workers wait in a batch queue, which may take hours."""
    node_type = ""
    """The node type that it supplies. Set only if idle nodes should be released early."""

    def __init__(self, title: str, size: int, patience: float) -> None:
        self.title, self.size = title, size
        self.token = ""
        """Identifies the workers of the latest start, which report it back."""
        self.failure = ""
        """Why it has given up."""
        self._patience = patience
        self._complete = self.ever_complete = False
        self._failed_starts = 0
        self._failing_since = self._next_start = 0.0

    def poll(self, workers: int) -> None:
        """Start or restart the workers if necessary, given how many are connected."""
        now = time.monotonic()
        if self.failure or now < self._next_start:
            return
        if not self.token:
            self.token = secrets.token_hex(8)
            self.start()
        elif workers >= self.size:
            self._complete = self.ever_complete = True
            self._failed_starts = 0
        elif self._complete:
            self._retire()
        elif reason := self.exit_reason():
            self._retire()
            self._failing_since = self._failing_since if self._failed_starts else now
            self._failed_starts += 1
            self._next_start = now + min(self._failed_starts, self._patience / 4)
            for_long = now - self._failing_since > 2 * self._patience
            if not self.ever_complete or (self._failed_starts >= _MOST_FAILED_STARTS and for_long):
                self.failure = f"{self.title} cannot be used: {reason}"

    def _retire(self) -> None:
        self.stop()
        self.token, self._complete = "", False

    def close(self) -> None:  # noqa: B027
        """Begin to stop without waiting, so that many providers can stop in parallel."""

    @abstractmethod
    def start(self) -> None:
        """Request the workers, without waiting for them."""

    @abstractmethod
    def exit_reason(self) -> str:
        """Return why the requested workers have failed to start, or "" while they still may."""

    @abstractmethod
    def stop(self) -> None:
        """Stop the workers, if any, and wait for that."""
