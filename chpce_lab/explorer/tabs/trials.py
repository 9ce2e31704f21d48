"""The tab that leads from a cell to its trials, their raw output and their provenance."""

from collections import Counter
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any

import ipywidgets as widgets
import pandas as pd

from chpce_lab.analysis.names import display_unit
from chpce_lab.analysis.table.wording import label, number
from chpce_lab.errors import SelectionError
from chpce_lab.explorer import copied_code, markup
from chpce_lab.explorer.cell_runs import cell_runs
from chpce_lab.explorer.places import Place
from chpce_lab.explorer.views import Snapshot, View
from chpce_lab.explorer.widgets import Choice, box, errors_in
from chpce_lab.plots.labels import position_text
from chpce_lab.store.journal import Record
from chpce_lab.store.records import Cell, unpacked
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.store.tables import trial_table

MOST_TRIALS = 2000
MOST_CHARACTERS = 100_000


class TrialsTab:
    """The cells of a view, the trials of one cell, and all that is known of one trial."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.cell = Choice("cell", self._cell_changed)
        listing = widgets.Select(rows=16, layout={"width": "270px"}).add_class("chpce-trials")
        self.trial = Choice("trials", self._trial_changed, listing)
        self.output = Choice("raw output", self._show_output)
        self.pane, self.text, self.provenance = widgets.HTML(), widgets.HTML(), widgets.HTML()
        beside = widgets.VBox([self.output.box, self.text], layout={"flex": "1 1 320px"})
        beside.layout.min_width = "0"
        middle = box([self.trial.box, beside], "chpce-row")
        middle.layout.align_items = "flex-start"
        self.picture = widgets.HTML()
        self.box = widgets.VBox([self.cell.box, self.picture, self.pane, middle, self.provenance])
        self.load(snapshot)

    def load(self, snapshot: Snapshot) -> None:
        """Use a new snapshot of the store."""
        self._snapshot, self._store = snapshot, snapshot.page.store
        self._table = lru_cache(None)(lambda name: trial_table([snapshot.results[name]]))
        self._runs_of = lru_cache(16)(partial(cell_runs, snapshot))
        self._view: View | None = None
        self._clicked: Place | None = None
        self._keys: dict[str, Any] = {}

    def go_to(self, place: Place) -> None:
        """Have the next `show` open on this trial."""
        self._clicked = place

    def show(self, view: View) -> None:
        """List a view's cells, and the trials of one."""
        clicked, self._clicked = self._clicked, None
        self._results = self._snapshot.results[view.benchmark]
        drawn = set(self._snapshot.dataset(view.benchmark, view.part)["cell"].to_numpy().flat)
        # After a reload, the cell that was open may have become an earlier variant.
        kept = self.cell.value if self._view or self.cell.value in drawn else None
        if clicked or view != self._view:
            self._keys = clicked.at if clicked else dict(view.at)
        self._view = view
        self.cell.offer(_cells(self._results, view, drawn), clicked and clicked.cell, kept)
        self._cell_changed(clicked.rep if clicked else None)

    def _cell_changed(self, rep: int | None = None) -> None:
        cell = self._results.cells.get(self.cell.value)
        self._runs = self._runs_of(self._view, cell and cell.id, tuple(self._keys.items()))
        trials = [t for t in self._results.trials if t["cell"] == self.cell.value]
        # If the list must be cut, the wanted and the failed trials are kept.
        wanted = [trial["id"] for trial in trials if rep is not None and trial["rep"] == rep]
        ranked = sorted(trials, key=lambda t: (t["id"] not in wanted, t["status"] == "ok"))
        listed = {trial["id"] for trial in ranked[:MOST_TRIALS]}
        kept = [trial for trial in trials if trial["id"] in listed]
        self._trials = {trial["id"]: trial for trial in kept}
        timed = (trial["id"] for trial in kept if trial["rep"] is not None)
        lines = [(self._line(trial), trial["id"]) for trial in kept]
        self.trial.offer(lines, *wanted, self.trial.value, next(timed, ""))
        statuses = Counter(trial["status"] for trial in trials)
        summary = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
        if len(kept) < len(trials):
            summary += f". The list has {len(kept):,}, preferring failed ones"
        self.pane.value = markup.paragraph(
            f"Trials: {summary}." if trials else "No cell fits these choices.", "note"
        )
        self._trial_changed()

    def _line(self, trial: Record) -> str:
        kind = trial["instrument"] or trial["kind"]
        name = kind if trial["rep"] is None else f"rep {trial['rep']}"
        if trial["status"] != "ok":
            return f"{name:<10} {trial['status']}"
        assert self._view
        metric, at = self._view.metric, self._runs.at
        values = [
            value
            for its_name, value, keys, _ in map(unpacked, trial["values"])
            if its_name == metric and all(label(at.get(k, v)) == label(v) for k, v in keys.items())
        ]
        if not values:
            return name
        stored = self._results.cells[trial["cell"]].metrics[metric]["unit"]
        unit, factor = display_unit(stored, 0, self._runs.unit)
        ends = dict.fromkeys(number(factor * end) for end in (min(values), max(values)))
        return f"{name:<10} {' to '.join(ends)} {unit}"

    def _trial_changed(self) -> None:
        trial = self._trials.get(self.trial.value)
        spans = trial["outputs"] if trial else {}
        written = [name for name, (_, length) in spans.items() if length]
        failed = trial is not None and trial["status"] != "ok"
        first = [
            name for name in ("stderr" if failed else "", self.output.value) if name in written
        ]
        self.output.offer([(name, name) for name in spans], *first, *written)
        self._show_output()
        picture = self._runs.picture
        env = self._results.cells[trial["cell"]].env if trial else ""
        self.picture.value = (
            picture.html({"env": env, "rep": trial["rep"]}) if picture and trial else ""
        )
        self.provenance.value = self._provenance(trial) if trial else ""

    def _show_output(self) -> None:
        if not (trial := self._trials.get(self.trial.value)):
            self.text.value = ""
            return
        with errors_in(self.text):
            if self.output.value is None:
                raise SelectionError("The store has no raw output of this trial.")
            text = self._store.output(trial["id"])[self.output.value]
            shown = markup.verbatim(_ends(text)) or markup.paragraph("It is empty.", "note")
            self.text.value = markup.paragraph(trial["reason"], "warning") + shown

    def _provenance(self, trial: Record) -> str:
        table = self._table(self._results.benchmark)
        row = table[table["trial"] == trial["id"]].to_dict("records")[0]
        known = {str(name): text for name, value in row.items() if (text := _text(value))}
        lines = [
            f"output = store.output({trial['id']!r})",
            f"provenance = store.trials().set_index('trial').loc[{trial['id']!r}]",
            *(self._runs.code or ["provenance"]),
        ]
        envs = self._runs.at.get("env", ())
        code = copied_code.program(self._snapshot, lines, envs)
        return markup.python(code) + markup.facts(known, "Provenance")


def _cells(results: BenchmarkResults, view: View, drawn: set[str]) -> list[tuple[str, str]]:
    """Return a label and the id of each cell in the view. Those that are `drawn` come first."""
    at = {name: value for name, value in view.at if name in ("arch", "threads", *results.swept)}
    cells = [
        cell
        for env in dict.fromkeys([*view.envs, view.baseline])
        for cell in results.cells.values()
        if cell.env == env and all(_is_at(cell, name, value) for name, value in at.items())
    ]
    names = ("env", "arch", "threads", *results.swept)
    texts = [position_text({n: cell.value_of(n) for n in names}, cell.tool) for cell in cells]
    uses, options = Counter(texts), []
    started = {trial["cell"]: trial["started"] for trial in results.trials}
    for text, cell in zip(texts, cells, strict=True):
        if uses[text] > 1 and cell.id not in drawn:
            last = datetime.fromtimestamp(started.get(cell.id, 0), UTC)
            text = f"{text}: other variant {cell.id[:8]}, last run {last:%Y-%m-%d %H:%M} UTC"
        options.append((text, cell.id))
    return sorted(options, key=lambda option: option[1] not in drawn)


def _is_at(cell: Cell, name: str, value: Any) -> bool:
    """Tell whether a cell has this value. A dataset labels values of mixed types as text."""
    own = cell.value_of(name)
    text = "default" if own is None else str(own).lower() if isinstance(own, bool) else str(own)
    return value in (own, text)


def _ends(text: str) -> str:
    if len(text) <= MOST_CHARACTERS:
        return text
    half = MOST_CHARACTERS // 2
    gap = f"[{len(text) - 2 * half:,} characters are left out. store.output() has all.]"
    return f"{text[:half]}\n\n{gap}\n\n{text[-half:]}"


def _text(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float):
        return number(value) if value % 1 else f"{value:.0f}"
    return str(value)
