"""The explorer: its controls, and the tabs that show the chosen results."""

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
    """The widgets that `explore` returns. They appear when it is a cell's last value.

    In a report, it shows its first view as static figures.

    Parameters
    ----------
    page : Page
        The store, and the selection that the controls start with.
    baseline : str, optional
        The environment that the others are compared with.
    """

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
            _freeze_garbage_collection()

    @property
    def view(self) -> View:
        """The current choices of the controls."""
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
        """Read the store again, to show what a study has added."""
        with errors_in(self.about):
            self._snapshot = Snapshot(self._page.store, self._baseline, self._page.summary)
            for part in (self.controls, *self._tabs):
                part.load(self._snapshot)
            self._redraw()

    def _redraw(self) -> None:
        """Update the open tab. The others are updated when they are opened."""
        filled, path = bool(self._snapshot.parts()), self._page.store.path.absolute()
        where = _SAMPLE if path == shipped("data") / "sample" else f"The store in {path}"
        self.about.value = markup.paragraph(where, "note") + markup.paragraph(
            "" if filled else _EMPTY
        )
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
def _freeze_garbage_collection() -> None:
    """Exempt the libraries' objects from garbage collection, which would stall a redraw."""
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
    """Browse a store with widgets in a notebook.

    Parameters
    ----------
    store : Store or path, optional
        By default $CHPCE_STORE, else ./results, else the sample data.
    baseline : str, optional
        The environment that the others are compared with. By default each study's own.
    envs, arch, threads : optional
        What the controls choose at first: one value, a list, or text with commas.
    summary : {"median", "iqr", "mean"}
        What a marker and its bar show, as in `summarize`.
    out : path, optional
        Where a report saves the figures that replace the widgets.

    Returns
    -------
    Explorer
        Make it a cell's last value to show it.

    Examples
    --------
    >>> explorer = explore("data/sample", envs="chpce")
    >>> explorer.view.baseline
    'baremetal'
    >>> print(explorer.code.splitlines()[0])
    import chpce_lab as lab
    """
    return Explorer(Page(store, baseline, envs, arch, threads, summary, out), baseline)
