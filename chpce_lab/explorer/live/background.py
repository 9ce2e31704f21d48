"""One start of a study, in threads of the notebook's kernel."""

from __future__ import annotations

import atexit
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from chpce_lab.explorer.live.final_results import failure, verdicts
from chpce_lab.study import Study

if TYPE_CHECKING:
    from distributed import Client

    from chpce_lab.explorer.live.live_results import LiveResults

# Drawing takes processor time from the trials.
_SECONDS_BETWEEN_UPDATES = 1.0
_SECONDS_TO_CLEAN_UP = 30

RUNNING: dict[tuple[Path, str], BackgroundRun] = {}
"""The runs under way, by their store and their study's name."""


class BackgroundRun:
    """A run that starts at once. `changed` is called every second, and once more at its end."""

    def __init__(
        self,
        study: Study,
        path: Path,
        client: Client | None,
        live: LiveResults,
        changed: Callable[[], None],
    ) -> None:
        self.study, self.live = study, live
        self._path, self._client, self._changed = path, client, changed
        self.error: Exception | None = None
        self.outcome = ""
        """The verdicts or the error as HTML, once the run has ended."""
        self._ending = ""
        self._stop, self.ended = threading.Event(), threading.Event()
        RUNNING[path, study.name] = self
        for work in (self._run, self._watch):
            threading.Thread(target=work, name="chpce-live", daemon=True).start()

    @property
    def state(self) -> str:
        """`running`, `stopping`, `stopped` (with work left), `finished` or `failed`."""
        return self._ending or ("stopping" if self._stop.is_set() else "running")

    def stop(self) -> None:
        """Ask the run to end, and return at once."""
        self._stop.set()

    def _run(self) -> None:
        ending = "failed"
        try:
            ending = self._measure()
        except Exception as error:  # Shown in the panel, and raised again by `Experiment.wait`.
            self.error, self.outcome = error, failure(error)
        finally:
            del RUNNING[self._path, self.study.name]
            self._ending = ending
            try:
                self._changed()
            finally:
                self.ended.set()

    def _measure(self) -> str:
        from chpce_lab.campaign import run

        store = run(
            self.study, self._path, client=self._client, progress=self.live, stop=self._stop
        )
        self.outcome = verdicts(store, [each.name for each in self.study.workloads])
        cells = store.progress()
        left = (cells["study"] == self.study.name) & (cells["state"] == "incomplete")
        is_done = not (self._stop.is_set() or left.any() or self.live.has_work_left())
        return "finished" if is_done else "stopped"

    def _watch(self) -> None:
        while not self.ended.wait(_SECONDS_BETWEEN_UPDATES) and not self._ending:
            self._changed()


@atexit.register
def _end_with_the_kernel() -> None:
    for run in list(RUNNING.values()):
        run.stop()
        run.ended.wait(_SECONDS_TO_CLEAN_UP)
