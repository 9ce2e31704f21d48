"""A study that runs in the background of a notebook, with a panel to start, watch and stop it."""

from __future__ import annotations

import atexit
import os
import threading
from typing import TYPE_CHECKING

import ipywidgets as widgets
from IPython.display import display

from chpce_lab.analysis.table.wording import counted, some_of
from chpce_lab.explorer import markup
from chpce_lab.explorer.browser import Explorer, explore
from chpce_lab.explorer.final_results import failure, verdicts
from chpce_lab.explorer.widgets import box, button, errors_in, frame, set_visible
from chpce_lab.paths import expanded
from chpce_lab.report.display import Display, in_report
from chpce_lab.store import Store, open_store
from chpce_lab.store.folder import is_store
from chpce_lab.study import load_study
from chpce_lab.study.loader import StudySource

if TYPE_CHECKING:
    from distributed import Client

    from chpce_lab.explorer.live_results import LiveResults

# Drawing takes processor time from the trials.
_SECONDS_BETWEEN_UPDATES = 1.0
_SECONDS_TO_CLEAN_UP = 30
_ALREADY_RUNNING = "This study is still running from an earlier start. This is its panel:"
_NOT_IN_A_REPORT = "A report starts no experiment. To run this one, open it with chpce lab."


class Experiment:
    """A study that waits for its Start button, or for `start()`. A report never starts it.

    Parameters
    ----------
    study : path, dict or Study
        What to measure.
    store : path
        The folder for the results. A store that has some of them is resumed.
    client : distributed.Client, optional
        A Dask cluster to run on, as in `run`.

    Attributes
    ----------
    state : str
        `ready`, `running`, `stopping`, `stopped` (with work left), `finished` or `failed`.
    """

    def __init__(
        self,
        study: StudySource,
        store: str | os.PathLike[str] = "results",
        *,
        client: Client | None = None,
    ) -> None:
        self._study, self._client = load_study(study), client
        self.path = expanded(store).absolute()
        self.state = "ready"
        self.explorer: Explorer | None = None
        self._error: Exception | None = None
        self._stop, self._ended = threading.Event(), threading.Event()
        self._ended.set()
        self._drawing = threading.RLock()
        self._live: LiveResults | None = None
        self.start_button = button("Start", self.start, icon="play", button_style="primary")
        self.stop_button = button("Stop", self.stop, icon="stop")
        self.explore_button = button("Explore", self.explore, icon="line-chart")
        self.bar = widgets.IntProgress(layout={"width": "180px"})
        self.status, self.results, self.verdicts = widgets.HTML(), widgets.HTML(), widgets.HTML()
        self._below = widgets.VBox()
        top = [self.start_button, self.stop_button, self.explore_button, self.bar, self.status]
        self.widget = frame(box(top, "chpce-row"), self.results, self.verdicts, self._below)
        self._update()

    def start(self) -> Experiment:
        """Start or resume the study in the background.

        Returns
        -------
        Experiment
            This experiment, at once.
        """
        if in_report() or not self._ended.is_set():
            return self
        from chpce_lab.explorer.live_results import LiveResults

        for other in _running.copy():
            if (other.path, other._study.name) == (self.path, self._study.name):
                # The cell was run again and lost its panel, so show that panel here.
                self.verdicts.value = markup.paragraph(_ALREADY_RUNNING, "warning")
                self._below.children = [other.widget]
                return self
        self._below.children = [self.explorer.widget] if self.explorer else []
        self._live, self._error, self.state = LiveResults(), None, "running"
        self._stop, self._ended = threading.Event(), threading.Event()
        self.verdicts.value = ""
        self._update()
        _running.add(self)
        for work, argument in ((self._run, self._live), (self._watch, self._ended)):
            threading.Thread(target=work, args=[argument], name="chpce-live", daemon=True).start()
        return self

    def stop(self) -> None:
        """Ask the run to end, and return at once. Finished trials are kept."""
        with self._drawing:
            if self.state == "running":
                self.state = "stopping"
                self._stop.set()
                self._update()

    def wait(self, seconds: float | None = None) -> Store:
        """Wait for the run to end. If it failed, raise its error.

        Parameters
        ----------
        seconds : float, optional
            How long to wait before raising TimeoutError. By default there is no limit.

        Returns
        -------
        Store
            The results.
        """
        if not self._ended.wait(seconds):
            raise TimeoutError(f"The study is still {self.state} after {seconds} s.")
        with self._drawing:  # Held until the panel shows the end.
            if self._error:
                raise self._error
        return open_store(self.path)

    def explore(self) -> None:
        """Open an explorer on the results so far below the panel, or bring it up to date."""
        with errors_in(self.verdicts):
            if self.explorer:
                self.explorer.reload()
            else:
                self.explorer = explore(self.path)
                self._below.children = [self.explorer.widget]

    def _run(self, live: LiveResults) -> None:
        state = "failed"
        try:
            from chpce_lab.campaign import run

            store = run(self._study, self.path, client=self._client, progress=live, stop=self._stop)
            self.verdicts.value = verdicts(store, [each.name for each in self._study.workloads])
            cells = store.progress()
            left = (cells["study"] == self._study.name) & (cells["state"] == "incomplete")
            state = "stopped" if self._stop.is_set() or left.any() else "finished"
        except Exception as error:  # Shown in the panel, and raised again by `wait`.
            self._error, self.verdicts.value = error, failure(error)
        finally:
            with self._drawing:
                self.state = state
                _running.discard(self)
                self._ended.set()
                self._update()

    def _watch(self, ended: threading.Event) -> None:
        while not ended.wait(_SECONDS_BETWEEN_UPDATES):
            self._update()

    def _update(self) -> None:
        with self._drawing:
            active, live = self.state in ("running", "stopping"), self._live
            self.start_button.disabled = active
            self.start_button.description = "Resume" if self.state == "stopped" else "Start"
            self.stop_button.disabled = self.state != "running"
            self.explore_button.disabled = not is_store(self.path)
            set_visible(self.bar, active)
            self.status.value = markup.paragraph(self._status())
            if live:
                done, most = live.counts()
                self.bar.max, self.bar.value = max(most, 1), done
                self.results.value = live.html() + markup.sentences(live.notes(), "warning")

    def _status(self) -> str:
        if not (live := self._live):
            benchmarks = some_of(workload.name for workload in self._study.workloads)
            return f"Ready: {benchmarks} in {some_of(self._study.environments)}."
        done, most = live.counts()
        failed = f", {live.failed} failed" if live.failed else ""
        if self.state == "running":
            count = f" {done} of {most} trials{failed}." if most else ""
            return f"Running: {live.activity}.{count}"
        if self.state == "stopping":
            return "Stopping. Finished trials are kept."
        if self.state == "finished" and not done:
            return "Finished: the store already has all that can be measured here."
        return f"{self.state.capitalize()} after {counted(done, 'trial')}{failed}."

    def _ipython_display_(self) -> None:
        if in_report():
            Display(None).note(_NOT_IN_A_REPORT)
        else:
            display(self.widget)  # type: ignore[no-untyped-call]


_running: set[Experiment] = set()


@atexit.register
def _end_with_the_kernel() -> None:
    for experiment in _running.copy():
        experiment._stop.set()
        experiment._ended.wait(_SECONDS_TO_CLEAN_UP)


def start(
    study: StudySource, store: str | os.PathLike[str] = "results", *, client: Client | None = None
) -> Experiment:
    """Run a study as `run` does, but in the background.

    Parameters
    ----------
    study : path, dict or Study
        What to measure.
    store : path
        The folder for the results. A store that has some of them is resumed.
    client : distributed.Client, optional
        A Dask cluster to run on, as in `run`.

    Returns
    -------
    Experiment
        Make it a cell's last value to watch the results arrive.

    Examples
    --------
    ::

        experiment = start("study.yml", store="results")
        store = experiment.wait()
    """
    return Experiment(study, store, client=client).start()
