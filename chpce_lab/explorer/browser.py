"""The explorer: an overview of the benchmarks, and for each its controls and tabs."""

import gc
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

import ipywidgets as widgets
from IPython.display import display

from chpce_lab.errors import SelectionError, suggest
from chpce_lab.explorer import markup
from chpce_lab.explorer.changes import keep_checking, store_state
from chpce_lab.explorer.controls import Controls
from chpce_lab.explorer.copied_code import figure_code
from chpce_lab.explorer.places import locate
from chpce_lab.explorer.tabs.figure import FigureTab
from chpce_lab.explorer.tabs.instruments import InstrumentsTab
from chpce_lab.explorer.tabs.overview import Overview
from chpce_lab.explorer.tabs.trials import TrialsTab
from chpce_lab.explorer.tabs.why import WhyTab
from chpce_lab.explorer.views import Snapshot, View
from chpce_lab.explorer.widgets import Choice, box, button, clicks, errors_in, frame, set_visible
from chpce_lab.plots import Plot
from chpce_lab.report import Page, in_report
from chpce_lab.report.selection.scope import StoreLike
from chpce_lab.shipped import shipped
from chpce_lab.store import Store
from chpce_lab.store.folder import is_store
from chpce_lab.store.journal import without_collection

_TABS = {"figure": "Figure", "trial": "Trials", "counters": "Counters and profiles", "why": "Why"}
_EMPTY = "This store has no finished round yet. Run a study into it, then press Reload."
_STALE = "The store has changed since this was drawn. Press Reload to see what it has now."
_SHIPPED = {
    "sample": (
        "the sample: one small machine",
        "The sample data: tiny problems on one virtual machine. It shows how the tool works, and "
        "is no guide to a cluster. data/sample/README.md says why.",
    ),
    "cluster": (
        "a real cluster: 32 nodes",
        "A published study on up to 32 cloud nodes by Sochat, Fox and Milroy, imported from their "
        "logs. data/cluster/README.md has its source, limits and licence.",
    ),
}


class Explorer:
    """The widgets that `explore` returns. They appear when it is a cell's last value.

    It opens on an overview of the benchmarks. In a report, it shows one as static figures.

    Parameters
    ----------
    page : Page
        The store, and the selection that the controls start with.
    baseline : str, optional
        The environment that the others are compared with.
    """

    def __init__(self, page: Page, baseline: object = None) -> None:
        self._page, self._baseline = page, baseline
        # A study that runs in the background reloads its explorer from another thread.
        self._lock, self._is_changing = threading.RLock(), False
        self._in_overview, self._is_stale = True, False
        self._read_store()
        snapshot = self._snapshot
        self.overview = Overview(snapshot, page.selection.get("env", ()))
        self.controls = Controls(snapshot, page.selection, self._redraw)
        self.figure_tab, self.trials_tab = FigureTab(snapshot, self._redraw), TrialsTab(snapshot)
        self.instruments_tab, self.why_tab = InstrumentsTab(snapshot), WhyTab(snapshot)
        self._tabs = (self.figure_tab, self.trials_tab, self.instruments_tab, self.why_tab)
        self.tabs = widgets.Tab([tab.box for tab in self._tabs], titles=list(_TABS.values()))
        self.tabs.observe(lambda _: self._redraw(), "selected_index")
        self.about, self.stale = widgets.HTML(layout={"flex": "1 1 240px"}), widgets.HTML()
        self.back = button("All benchmarks", self.open, icon="arrow-left")
        self.heading = widgets.HTML()
        self._benchmark = widgets.VBox(
            [box([self.back, self.heading], "chpce-row"), self.controls.box, self.tabs]
        )
        self.stores = Choice("store", self._store_changed)
        stores = [(name, shipped("data") / key) for key, (name, _) in _SHIPPED.items()]
        stores = [(name, path) for name, path in stores if is_store(path)]
        self.stores.offer(
            stores if self._shipped_text and stores[1:] else [], self.store.path.resolve()
        )
        reload = button("Reload", self.reload, icon="refresh", tooltip="Read the store again")
        self.clicks = clicks(self._clicked)
        top = box([self.stores.box, self.about, reload], "chpce-row")
        self.widget = frame(self.clicks, top, self.stale, self.overview.box, self._benchmark)
        if not in_report():
            self._redraw()
            _freeze_garbage_collection()

    @property
    def store(self) -> Store:
        """The store that is shown."""
        return self._page.store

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
        """Python that draws the current view's figure without the explorer, and saves it."""
        return figure_code(self._snapshot, self.view)

    def open(self, benchmark: str | None = None) -> "Explorer":
        """Go to a benchmark, or back to the overview.

        Parameters
        ----------
        benchmark : str, optional
            Its name in the store.

        Returns
        -------
        Explorer
            This explorer.
        """
        if benchmark is not None and benchmark not in (known := self._snapshot.page.tools):
            remedy = suggest(benchmark, known)
            raise SelectionError(f"{self.store.path} has no benchmark {benchmark!r}. {remedy}")
        with self._changing():
            self._in_overview = benchmark is None
            if benchmark is not None:
                self.controls.go_to(benchmark)
        return self

    def reload(self) -> None:
        """Read the store again, to show what a study has added."""
        with errors_in(self.about), self._changing():
            self._read_store()
            for part in (self.overview, self.controls, *self._tabs):
                part.load(self._snapshot)
            self.stale.value = ""

    def check_store(self) -> bool:
        """Show a warning if the store has changed since it was read.

        Returns
        -------
        bool
            Whether it has.
        """
        with self._lock:
            if not self._is_stale and store_state(self.store.path.absolute()) != self._state:
                self._is_stale, self.stale.value = True, markup.paragraph(_STALE, "warning")
            return self._is_stale

    def _read_store(self) -> None:
        state = store_state(self.store.path.absolute())
        self._snapshot = Snapshot(self.store, self._baseline, self._page.summary)
        self._state, self._is_stale = state, False

    @property
    def _shipped_text(self) -> str:
        path = self.store.path.resolve()
        is_shipped = path.parent == shipped("data").resolve() and path.name in _SHIPPED
        return _SHIPPED[path.name][1] if is_shipped else ""

    def _store_changed(self) -> None:
        self._page = Page(self.stores.value, summary=self._page.summary)
        self._baseline, self._in_overview = None, True
        self.controls.forget_start()
        self.reload()

    def _clicked(self, message: dict[str, Any]) -> None:
        """Follow a link or a marker. It names a tab to `go to`, a `benchmark` and coordinates."""
        with errors_in(self.about), self._changing():
            place = None
            try:
                place = locate(self._snapshot, message) if "metric" in message else None
            except SelectionError:
                if message["go to"] == "trial":
                    raise
            if self._in_overview or not (place and place.is_in(self.view)):
                self.controls.go_to(message["benchmark"], place)
            if place and message["go to"] == "trial":
                self.trials_tab.go_to(place)
            self._in_overview = False
            self.tabs.selected_index = list(_TABS).index(message["go to"])

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Redraw once after several changes, and not after each."""
        with self._lock:
            self._is_changing = True
            try:
                yield
            finally:
                self._is_changing = False
            self._redraw()

    def _redraw(self) -> None:
        """Update the overview or the open tab. The others are updated when they are opened."""
        with self._lock:
            if self._is_changing:
                return
            filled = bool(self._snapshot.parts())
            where = self._shipped_text or f"The store in {self.store.path.absolute()}"
            self.about.value = markup.paragraph(where, "note") + markup.paragraph(
                "" if filled else _EMPTY
            )
            self.check_store()
            if filled and self._in_overview:
                self.overview.show()
            elif filled:
                view, tab = self.view, self._tabs[self.tabs.selected_index or 0]
                self.heading.value = markup.paragraph(self._snapshot.benchmark_text(view.benchmark))
                # A figure is garbage once drawn. Collecting earlier would make it long-lived.
                with errors_in(tab.pane), without_collection():
                    tab.show(view)
            set_visible(self.overview.box, filled and self._in_overview)
            set_visible(self._benchmark, filled and not self._in_overview)

    def _ipython_display_(self) -> None:
        if in_report():
            self._show_without_widgets()
        else:
            display(self.widget)  # type: ignore[no-untyped-call]
            keep_checking(self.check_store)

    def _show_without_widgets(self) -> None:
        show = self._page.show
        if not self._snapshot.parts():
            self._page.absent(["micro-stream"])
            return
        show.note("These are two of the explorer's views. To use its controls, run chpce lab.")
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
    >>> explorer = explore("data/cluster", envs="usernetes")
    >>> explorer.view.baseline
    'bare-metal'
    >>> print(explorer.code.splitlines()[0])
    import chpce_lab as lab
    """
    return Explorer(Page(store, baseline, envs, arch, threads, summary, out), baseline)
