"""One trial of a sliced round, and the steps through which the round drives it."""

import select
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from chpce_runners.environments import Environment, Launch
from chpce_runners.execution.trial import execute
from chpce_runners.jobs import Job
from chpce_runners.system.processes import Finished, RemoteControl


class Side(ABC):
    """A job's measured step in an open environment, which runs only during its own turns.

    The round calls `begin` on each side, `wait_until_ready` on each, `take_turn` until each is
    `finished`, and then `release` and `finish` on each. It makes one call at a time, and `close`
    in any case.
    """

    def __init__(self, environment: Environment[Any], job: Job, launch: Launch) -> None:
        self.environment, self.job, self.launch = environment, job, launch
        self.finished = False
        """Set it when the side needs no more turns, also if it has failed."""
        self.refusal = ""
        """Set it to the reason if the trial shows that slices are not valid here."""
        self.evidence: Mapping[str, float] = {}
        """What the trial showed about the program; see `Outcome.evidence`."""
        self.round_variables: Mapping[str, str] = {}
        """Defaults that the sides of one round share. They are no part of the stored context."""
        self.closing = ExitStack()
        """Closed by `close`, before the command is ended. For sockets and the like."""

    def begin(self) -> None:  # noqa: B027
        """Call `start` here if start-up is not timed, so that the sides start together."""

    @abstractmethod
    def wait_until_ready(self) -> None:
        """Return once the program waits for its first turn, or has ended."""

    @abstractmethod
    def take_turn(self) -> None:
        """Let the program run for one turn, and return once it waits again, or has ended."""

    def release(self) -> None:  # noqa: B027
        """Let the command go on here if tear-down is not timed, so that the sides end together."""

    def finish(self) -> Finished:
        """Let the command end, and return the trial's exit code, output and time."""
        return self._background.result() if self._background else Finished(127)

    def close(self) -> None:
        """End the command, if it still runs."""
        self.closing.close()
        if self._background:
            self._background.close()

    _background: "Background | None" = None

    def start(self, launch: Launch, environment: Environment[Any] | None = None) -> "Background":
        """Start the launch, which may have got further arguments or environment variables."""
        self._background = Background(environment or self.environment, self.job, launch)
        return self._background


class Background:
    """A launch that runs in a thread, which reads its output so that no pipe fills."""

    def __init__(self, environment: Environment[Any], job: Job, launch: Launch) -> None:
        self.started = time.perf_counter()
        self._control = RemoteControl()
        self._thread = ThreadPoolExecutor(1, "side")
        self._future = self._thread.submit(self._run, environment, job, launch)

    def fileno(self) -> int:
        """Return a descriptor for `select`, which becomes readable when the launch has ended."""
        return self._control.ended

    @property
    def has_ended(self) -> bool:
        """Whether the launch is over."""
        events = select.poll()
        events.register(self, select.POLLIN)
        return bool(events.poll(0))

    def time_out(self) -> None:
        """End the launch as its time limit would."""
        self._control.time_out()

    def result(self) -> Finished:
        """Wait for the launch to end."""
        return self._future.result()

    def close(self) -> None:
        """End the launch if it still runs, and wait for that."""
        self.time_out()
        self._thread.shutdown()
        self._control.close()

    def _run(self, environment: Environment[Any], job: Job, launch: Launch) -> Finished:
        with self._control.attached():
            return execute(environment, job, launch)
