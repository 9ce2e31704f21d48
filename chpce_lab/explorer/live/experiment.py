"""The panel that starts, shows and stops a study which runs in the background of a notebook."""

from __future__ import annotations

import os
import threading
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakSet

import ipywidgets as widgets
from IPython.display import display

from chpce_lab.analysis.table.wording import counted, some_of
from chpce_lab.explorer import markup
from chpce_lab.explorer.browser import Explorer, explore
from chpce_lab.explorer.live.background import RUNNING, BackgroundRun
from chpce_lab.explorer.widgets import box, button, errors_in, frame, set_visible
from chpce_lab.paths import expanded
from chpce_lab.report.display import Display, in_report
from chpce_lab.store import Store, open_store
from chpce_lab.store.folder import is_store
from chpce_lab.study import load_study
from chpce_lab.study.loader import StudySource

if TYPE_CHECKING:
    from distributed import Client

_CHANGED = (
    "This is the run of an earlier version of the study. To run this cell's version, press Stop "
    "or wait for the end, and then press Start."
)
_NOT_IN_A_REPORT = "A report starts no experiment. To run this one, open it with chpce lab."
_ACTIVE = ("running", "stopping")

_panels: WeakSet[Experiment] = WeakSet()
# Held while a panel starts a run or draws, so that none shows a state that is over.
_lock = threading.RLock()


class Experiment:
    """A study that waits for its Start button, or for `start()`. A report never starts it.

    If a study of its name is already running into the store from this kernel, it shows that run.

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
        self._key = self.path, self._study.name
        self.explorer: Explorer | None = None
        self.start_button = button("Start", self.start, icon="play", button_style="primary")
        self.stop_button = button("Stop", self.stop, icon="stop")
        self.explore_button = button("Explore", self.explore, icon="line-chart")
        self.bar = widgets.IntProgress(layout={"width": "180px"})
        self.status, self.results, self.verdicts = widgets.HTML(), widgets.HTML(), widgets.HTML()
        self._below = widgets.VBox()
        top = [self.start_button, self.stop_button, self.explore_button, self.bar, self.status]
        self.widget = frame(box(top, "chpce-row"), self.results, self.verdicts, self._below)
        with _lock:
            self._run = RUNNING.get(self._key)
            self._update()
            _panels.add(self)

    @property
    def state(self) -> str:
        """`ready`, `running`, `stopping`, `stopped` (with work left), `finished` or `failed`."""
        return self._run.state if self._run else "ready"

    def start(self) -> Experiment:
        """Start or resume the study in the background.

        Returns
        -------
        Experiment
            This experiment, at once.
        """
        if in_report():
            return self
        from chpce_lab.explorer.live.live_results import LiveResults

        with _lock:
            if self.state not in _ACTIVE:
                live = self._run.live if self._run and self._is_own_run else LiveResults(self.path)
                changed = partial(_update_panels, self._key)
                run = BackgroundRun(self._study, self.path, self._client, live, changed)
                for panel in _panels_of(self._key):
                    panel._run = run
                    panel._update()
        return self

    def stop(self) -> None:
        """Ask the run to end, and return at once. Finished trials are kept."""
        with _lock:
            if self._run:
                self._run.stop()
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
        if run := self._run:
            if not run.ended.wait(seconds):
                raise TimeoutError(f"The study is still {self.state} after {seconds} s.")
            if run.error:
                raise run.error
        return open_store(self.path)

    def explore(self) -> None:
        """Open an explorer on the results so far below the panel, or bring it up to date."""
        with _lock, errors_in(self.verdicts):
            if self.explorer:
                self.explorer.reload()
            else:
                self.explorer = explore(self.path)
                self._below.children = [self.explorer.widget]

    @property
    def _is_own_run(self) -> bool:
        """Whether the run is of the study as this panel has it. A cell may have been edited."""
        return self._run is not None and self._run.study.document.data == self._study.document.data

    def _update(self) -> None:
        run, state = self._run, self.state
        can_resume = state in ("stopped", "failed") and self._is_own_run
        self.start_button.disabled = state in _ACTIVE
        self.start_button.description = "Resume" if can_resume else "Start"
        self.stop_button.disabled = state != "running"
        self.explore_button.disabled = not is_store(self.path)
        set_visible(self.bar, state in _ACTIVE)
        self.status.value = markup.paragraph(self._status(state))
        if run:
            done, most = run.live.counts()
            self.bar.max, self.bar.value = max(most, 1), done
            notes = ["" if self._is_own_run else _CHANGED, *run.live.notes()]
            self.results.value = run.live.html() + markup.sentences(notes, "warning")
            self.verdicts.value = run.outcome

    def _status(self, state: str) -> str:
        if not self._run:
            benchmarks = some_of(workload.name for workload in self._study.workloads)
            kept = " Start runs only what the store lacks." if is_store(self.path) else ""
            return f"Ready: {benchmarks} in {some_of(self._study.environments)}.{kept}"
        live = self._run.live
        done, most = live.counts()
        failed = f", and {live.failed:,} that failed" if live.failed else ""
        if state == "running":
            count = f" {done:,} of {most:,} timed trials{failed}." if most else ""
            return f"Running: {live.activity}.{count}"
        if state == "stopping":
            return "Stopping. Finished trials are kept."
        text = f"{state.capitalize()} after {counted(done, 'timed trial')}{failed}."
        if state == "finished" and not live.trials_run:
            return f"{text} The store already had all that can be measured here."
        return text

    def _ipython_display_(self) -> None:
        if in_report():
            Display(None).note(_NOT_IN_A_REPORT)
        else:
            display(self.widget)  # type: ignore[no-untyped-call]


def _panels_of(key: tuple[Path, str]) -> list[Experiment]:
    return [panel for panel in _panels if panel._key == key]


def _update_panels(key: tuple[Path, str]) -> None:
    """Redraw a study's panels. Their explorers wait for its end, so as to disturb no trial."""
    with _lock:
        for panel in _panels_of(key):
            panel._update()
            if panel.explorer and panel.explorer.check_store() and panel.state not in _ACTIVE:
                panel.explorer.reload()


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
