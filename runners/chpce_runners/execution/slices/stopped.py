"""Giving turns to an unmodified program, by stopping and continuing all its processes."""

import time
from dataclasses import replace
from typing import ClassVar

from chpce_runners.execution.slices.gate import Gate, Turn
from chpce_runners.execution.slices.side import Side
from chpce_runners.system.processes import Finished

SLICE_SECONDS = 0.01


class StoppedSide(Side):
    """Its time is its own turns, and the start-up and tear-down around them."""

    _shared_cpu: ClassVar[int] = -1
    """Where the last turn of any side ended. An unbound program goes on there."""
    _last: Turn | None = None
    _charged = _credit = _ready_at = _turns = _at_clock = 0.0

    def wait_until_ready(self) -> None:
        self._gate = self.closing.enter_context(Gate(self.environment))
        launch = replace(self.launch, variables={**self.round_variables, **self.launch.variables})
        self._running = self.start(*self._gate.in_front_of(launch))
        answer = self._gate.accept(self._running, self.job.timeout)
        self._ready_at = time.perf_counter()
        self._time_left = self.job.timeout - (self._ready_at - self._running.started)
        if answer != "ready":
            self.refusal = answer and f"it cannot be stopped, since {answer}"
            self._abandon(timed_out=self._time_left <= 0)

    def take_turn(self) -> None:
        # After a long turn it sits some out, so that the sides still advance together.
        self._credit += SLICE_SECONDS
        if self._credit >= SLICE_SECONDS / 2:
            self._gate.give_turn(SLICE_SECONDS, StoppedSide._shared_cpu)
            self._end_turn(self._gate.has_answered(self._running, self._time_left - self._charged))

    def finish(self) -> Finished:
        if not (self._last and self._last.ended):
            finished = super().finish()
            return replace(finished, seconds=min(finished.seconds, self.job.timeout))
        held = time.perf_counter() - self._ready_at
        self._gate.release()
        finished = super().finish()
        return replace(finished, seconds=finished.seconds - held + self._charged)

    def _end_turn(self, answered: bool) -> None:
        if not (turn := self._gate.turn() if answered else None):
            self._abandon(timed_out=not answered and not self._running.has_ended)
            return
        self._last, self.finished = turn, bool(turn.ended)
        self._charged += turn.seconds
        self._turns, self._at_clock = self._turns + 1, self._at_clock + turn.at_clock
        self.evidence = {"turns": self._turns, "at_clock": self._at_clock}
        self._credit = min(self._credit - turn.seconds, 0)
        if turn.cpu >= 0:
            StoppedSide._shared_cpu = int(turn.cpu)
        if turn.unstoppable:
            self.refusal = "it has a process of another user, which cannot be stopped"

    def _abandon(self, timed_out: bool) -> None:
        """End it now, so that it runs beside no other side."""
        self.finished = True
        if timed_out:
            self._running.time_out()
        else:
            self.closing.close()
        self._running.result()
