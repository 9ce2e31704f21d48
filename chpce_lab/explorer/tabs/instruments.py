"""The tab with counters and profiles, drawn by the code that the notebooks use."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import ipywidgets as widgets
from markupsafe import Markup

from chpce_lab import profiles
from chpce_lab.analysis.table.wording import some_of
from chpce_lab.errors import SelectionError
from chpce_lab.explorer import copied_code, markup
from chpce_lab.explorer.picture import Picture
from chpce_lab.explorer.views import Snapshot, View
from chpce_lab.explorer.widgets import Choice, box, errors_in
from chpce_lab.plots import Plot, Table
from chpce_lab.profiles.datasets.trials import failures
from chpce_lab.report.counting import Counts
from chpce_lab.report.display import Display, F
from chpce_lab.report.instrumented import WHOLE_RUN
from chpce_lab.report.profiling import Profiles

_KINDS = {"counters": Counts, "profile": Profiles}
_HOW = "To measure them, add `instruments: [papi, tau]` to the study and run it again."


class Topic(NamedTuple):
    """An entry of the tab's list: the kind of data, and the method that shows it."""

    kind: str
    method: str


TOPICS = {
    "cache misses by level": Topic("counters", "misses_by_level"),
    "cache misses by threads": Topic("counters", "misses_by_threads"),
    "miss rates": Topic("counters", "rates"),
    "scheduling and paging": Topic("counters", "events"),
    "memory contention": Topic("counters", "contention"),
    "time by function": Topic("profile", "functions"),
    "what adds to the gap": Topic("profile", "gaps"),
    "computation and communication": Topic("profile", "time_shares"),
    "MPI time by call": Topic("profile", "mpi_calls"),
    "MPI time by rank": Topic("profile", "mpi_ranks"),
}


class _Collector(Display):
    """Keeps as HTML what a page would put into its notebook."""

    def __init__(self) -> None:
        super().__init__(None)
        self.html = Markup()
        self.names: dict[str, str] = {}
        """Whether each name that was shown is that of a `figure` or of a `table`."""

    def figure(self, plot: F, name: str) -> F:
        assert isinstance(plot, Plot)
        self.names[name] = "figure"
        self.html += Picture(plot).html()
        return plot

    def table(self, table: Table, name: str, *, folded: bool = False) -> Table:
        self.names[name] = "table"
        self.html += Markup(table.html())
        return table

    def sentences(self, sentences: Iterable[str], kind: str = "result") -> None:
        self.html += markup.sentences(sentences, kind)

    def note(self, text: str, code: str = "", kind: str = "note") -> None:
        self.html += markup.paragraph(text, kind) + markup.verbatim(code)


class _Instruments:
    """A snapshot's counters and profiles, each benchmark's read when it is first asked for."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.page = snapshot.page
        self._read: dict[tuple[str, str], tuple[Counts | Profiles, Markup]] = {}

    @cached_property
    def kinds(self) -> dict[str, list[str]]:
        rows = profiles.available(self.page.store).to_dict("records")
        return {row["benchmark"]: [kind for kind in _KINDS if row[kind]] for row in rows}

    def read(self, benchmark: str, kind: str) -> tuple[Counts | Profiles, Markup]:
        """Return the benchmark's `Counts` or `Profiles`, and their warnings as HTML."""
        if (benchmark, kind) not in self._read:
            page, caveats = copy(self.page), _Collector()
            page.tools, page.show = {benchmark: page.tools[benchmark]}, caveats
            vars(page).pop("cells", None)
            page.styles = self.page.styles
            made = Counts(page) if kind == "counters" else Profiles(page)
            self._read[benchmark, kind] = made, caveats.html
        return self._read[benchmark, kind]


class InstrumentsTab:
    """One figure or table of the chosen benchmark's instrumented trials."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.topic, self.phase = Choice("show", self._redraw), Choice("phase", self._redraw)
        self.pane = widgets.HTML()
        self.box = widgets.VBox([box([self.topic.box, self.phase.box], "chpce-row"), self.pane])
        self.load(snapshot)

    def load(self, snapshot: Snapshot) -> None:
        """Use a new snapshot of the store."""
        self._instruments = _Instruments(snapshot)

    def show(self, view: View) -> None:
        """Offer the topics that the view's benchmark has data for, and show one."""
        self._view = view
        kinds = self._instruments.kinds.get(view.benchmark, ())
        topics = [(text, topic) for text, topic in TOPICS.items() if topic.kind in kinds]
        self.topic.offer(topics, self.topic.value)
        self._redraw()

    def _redraw(self) -> None:
        with errors_in(self.pane):
            self.pane.value = self._content(self._view.benchmark, self.topic.value)

    def _content(self, benchmark: str, topic: Topic | None) -> str:
        if topic is None:
            self.phase.offer([])
            others = some_of(self._instruments.kinds)
            elsewhere = f" This store has them for {others}." if others else ""
            how = " ".join(failures(self._instruments.page.store, benchmark)) or _HOW
            raise SelectionError(f"{benchmark} has no counters or profiles.{elsewhere} {how}")
        whole, caveats = self._instruments.read(benchmark, topic.kind)
        if (dataset := whole.datasets.get(benchmark)) is None:
            return caveats
        phases = dataset["phase"].to_numpy().tolist()
        self.phase.offer([(name, name) for name in phases], self.phase.value, WHOLE_RUN)
        # An imported profile's metrics have keys, such as `function`, that are no setting.
        settings = ("env", "arch", "threads", *whole.page.store.results(benchmark).swept)
        chosen = {
            name: [value for value in dataset[name].to_numpy().tolist() if value in values]
            for name, values in self._view.selection.items()
            if name in settings and name in dataset.dims
        }
        if not all(chosen.values()):
            raise SelectionError("No instrumented trial fits these choices. Choose others.")
        part, shown = copy(whole), _Collector()
        part.datasets, part.page.show = {benchmark: dataset.sel(chosen)}, shown
        getattr(part, topic.method)(self.phase.value)
        code = _code(whole.page.store.path, topic, benchmark, chosen, self.phase.value, shown.names)
        return shown.html + caveats + (markup.python(code) if shown.names else "")


def _code(
    store: Path,
    topic: Topic,
    benchmark: str,
    chosen: dict[str, list[Any]],
    phase: str,
    names: dict[str, str],
) -> str:
    kind, data = _KINDS[topic.kind], topic.kind
    lines = [
        "from chpce_lab import plots",
        "from chpce_lab.report import Page",
        f"from {kind.__module__} import {kind.__name__}",
        "",
        f"{data} = {kind.__name__}(Page({str(store.absolute())!r}))",
        f"dataset = {data}.datasets[{benchmark!r}].sel({chosen!r})",
        f"{data}.datasets = {{{benchmark!r}: dataset}}",
    ]
    for name, form in names.items():
        call = f"{data}.build({topic.method!r}, {phase!r})[{name!r}]"
        saved = copied_code.saved_figure if form == "figure" else copied_code.saved_table
        lines += saved(call, name)
    return "\n".join(lines)
