"""The explorer: controls above, and tabs that show what they choose."""

import gc
import os
from dataclasses import replace
from functools import cache
from typing import Any

import ipywidgets as widgets
from IPython.display import display

from chpce_lab.errors import SelectionError
from chpce_lab.explorer import markup
from chpce_lab.explorer.controls import Controls
from chpce_lab.explorer.tabs.figure import FigureTab
from chpce_lab.explorer.tabs.instruments import InstrumentsTab
from chpce_lab.explorer.tabs.trials import TrialsTab
from chpce_lab.explorer.views import Snapshot, View
from chpce_lab.explorer.widgets import box, button, errors_in, frame, set_visible
from chpce_lab.plots import Plot
from chpce_lab.report import Page, in_report
from chpce_lab.report.selection.scope import StoreLike
from chpce_lab.shipped import shipped

_TITLES = ("Figure", "Trials", "Counters and profiles")
_EMPTY = "This store has no finished round yet. Run a study into it, then press Reload."
_SAMPLE = "The sample data. Its README.md says where it was measured, and what it cannot show."


class Explorer:
    """Shows itself as a cell's last value. In a report it shows its first view as figures."""

    def __init__(self, page: Page, baseline: object = None) -> None:
        self._page, self._baseline = page, baseline
        self._snapshot = snapshot = Snapshot(page.store, baseline, page.summary)
        self.controls = Controls(snapshot, page.selection, self._redraw)
        self.figure_tab = FigureTab(snapshot, self._redraw)
        self.trials_tab, self.instruments_tab = TrialsTab(snapshot), InstrumentsTab(snapshot)
        self._tabs = (self.figure_tab, self.trials_tab, self.instruments_tab)
        self.tabs = widgets.Tab([tab.box for tab in self._tabs], titles=_TITLES)
        self.tabs.observe(lambda _: self._redraw(), "selected_index")
        self.about = widgets.HTML(layout={"flex": "1"})
        reload = button("Reload", self.reload, icon="refresh", tooltip="Read the store again")
        self.widget = frame(box([self.about, reload], "chpce-row"), self.controls.box, self.tabs)
        if not in_report():
            self._redraw()
            _shorten_collections()

    @property
    def view(self) -> View:
        """What the controls choose."""
        if not self._snapshot.parts():
            raise SelectionError(_EMPTY)
        return self.controls.view(self.figure_tab.mode.value)

    @property
    def figure(self) -> Plot:
        """The current view's figure, as `plots.save` takes it."""
        return self._snapshot.figure(self.view)

    @property
    def code(self) -> str:
        """Python that draws the current view's figure without the explorer."""
        return self._snapshot.code(self.view)

    def reload(self) -> None:
        """Take in what a study has added to the store."""
        with errors_in(self.about):
            self._snapshot = Snapshot(self._page.store, self._baseline, self._page.summary)
            for part in (self.controls, *self._tabs):
                part.load(self._snapshot)
            self._redraw()

    def _redraw(self) -> None:
        """Only the open tab is brought up to date."""
        filled, path = bool(self._snapshot.parts()), self._page.store.path.absolute()
        where = _SAMPLE if path == shipped("data") / "sample" else f"The store in {path}"
        self.about.value = markup.paragraph(where, "note") + markup.paragraph(_EMPTY * (not filled))
        set_visible(self.controls.box, filled)
        set_visible(self.tabs, filled)
        if filled:
            tab = self._tabs[self.tabs.selected_index or 0]
            with errors_in(tab.pane):
                tab.show(self.view)

    def _ipython_display_(self) -> None:
        if in_report():
            self._show_without_widgets()
        else:
            display(self.widget)  # type: ignore[no-untyped-call]

    def _show_without_widgets(self) -> None:
        show = self._page.show
        if not self._snapshot.parts():
            self._page.absent(["micro-stream"])
            return
        show.note("These are the explorer's first views. To use its controls, run chpce lab.")
        for overhead, name in ((False, "absolute"), (True, "overhead")):
            try:
                show.figure(self._snapshot.figure(replace(self.view, overhead=overhead)), name)
            except SelectionError as reason:
                show.note(str(reason), kind="absent")
        show.sentences(self._snapshot.sentences(self.view))


@cache
def _shorten_collections() -> None:
    """A full garbage collection over the libraries' own objects takes longer than a redraw."""
    gc.collect()
    gc.freeze()


def explore(
    store: StoreLike | None = None,
    baseline: Any = None,
    envs: Any = None,
    arch: Any = None,
    threads: Any = None,
    summary: str = "median",
    out: str | os.PathLike[str] | None = None,
) -> Explorer:
    """Browse a store in a notebook: by default $CHPCE_STORE, ./results or the sample data.

    `baseline`, `envs`, `arch` and `threads` set the controls at first. `summary` is `median`,
    `iqr` or `mean`. `out` is where a report saves the figures that stand in for the widgets.
    """
    return Explorer(Page(store, baseline, envs, arch, threads, summary, out), baseline)
