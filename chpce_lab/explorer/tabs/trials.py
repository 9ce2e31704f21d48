"""The tab that leads from a cell to its trials, their raw output and their provenance."""

from collections import Counter
from typing import Any

import ipywidgets as widgets
import pandas as pd

from chpce_lab.analysis.table.wording import label, number
from chpce_lab.errors import SelectionError
from chpce_lab.explorer import markup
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
        listing = widgets.Select(rows=22, layout={"width": "270px"}).add_class("chpce-trials")
        self.trial = Choice("trials", self._trial_changed, listing)
        self.output = Choice("raw output", self._show_output)
        self.pane, self.text, self.provenance = widgets.HTML(), widgets.HTML(), widgets.HTML()
        beside = widgets.VBox([self.output.box, self.text], layout={"flex": "1 1 320px"})
        beside.layout.min_width = "0"
        middle = box([self.trial.box, beside], "chpce-row")
        middle.layout.align_items = "flex-start"
        self.box = widgets.VBox([self.cell.box, self.pane, middle, self.provenance])
        self.load(snapshot)

    def load(self, snapshot: Snapshot) -> None:
        """Use a new snapshot of the store."""
        self._store = snapshot.page.store
        self._read: dict[str, tuple[BenchmarkResults, pd.DataFrame]] = {}

    def show(self, view: View) -> None:
        """List a view's cells, and the trials of one."""
        if view.benchmark not in self._read:
            results = self._store.results(view.benchmark)
            self._read[view.benchmark] = results, trial_table([results])
        self._view, (self._results, self._table) = view, self._read[view.benchmark]
        self.cell.offer(_cells(self._results, view), self.cell.value)
        self._cell_changed()

    def _cell_changed(self) -> None:
        trials = [t for t in self._results.trials if t["cell"] == self.cell.value]
        # If the list must be cut, the failed trials are kept.
        kept = sorted(trials, key=lambda trial: trial["status"] == "ok")[:MOST_TRIALS]
        kept.sort(key=lambda trial: trial["started"])
        self._trials = {trial["id"]: trial for trial in kept}
        timed = (trial["id"] for trial in kept if trial["rep"] is not None)
        self.trial.offer(
            [(self._line(trial), trial["id"]) for trial in kept], self.trial.value, next(timed, "")
        )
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
        metric, at = self._view.metric, dict(self._view.at)
        values = [
            value
            for its_name, value, keys, _ in map(unpacked, trial["values"])
            if its_name == metric and all(label(at.get(k, v)) == label(v) for k, v in keys.items())
        ]
        if not values:
            return name
        ends = dict.fromkeys(number(end) for end in (min(values), max(values)))
        unit = self._results.cells[trial["cell"]].metrics[metric]["unit"]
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
        self.provenance.value = self._provenance(trial) if trial else ""

    def _show_output(self) -> None:
        if not (trial := self._trials.get(self.trial.value)):
            self.text.value = ""
            return
        with errors_in(self.text):
            if self.output.value is None:
                raise SelectionError("This trial has no raw output.")
            text = self._store.output(trial["id"])[self.output.value]
            shown = markup.verbatim(_ends(text)) or markup.paragraph("It is empty.", "note")
            self.text.value = markup.paragraph(trial["reason"], "warning") + shown

    def _provenance(self, trial: Record) -> str:
        row = self._table[self._table["trial"] == trial["id"]].to_dict("records")[0]
        known = {str(name): text for name, value in row.items() if (text := _text(value))}
        code = [
            "import chpce_lab as lab",
            "",
            f"store = lab.open_store({str(self._store.path.absolute())!r})",
            f"output = store.output({trial['id']!r})",
            f"store.trials().set_index('trial').loc[{trial['id']!r}]",
        ]
        return markup.python("\n".join(code)) + markup.facts(known, "Provenance")


def _cells(results: BenchmarkResults, view: View) -> list[tuple[str, str]]:
    """Return a label and the id of each cell in the view, older variants included."""
    at = {name: value for name, value in view.at if name in ("arch", "threads", *results.swept)}
    cells = [
        cell
        for env in view.envs
        for cell in results.cells.values()
        if cell.env == env and all(_is_at(cell, name, value) for name, value in at.items())
    ]
    names = ("env", "arch", "threads", *results.swept)
    texts = [position_text({n: cell.value_of(n) for n in names}, cell.tool) for cell in cells]
    uses = Counter(texts)
    return [
        (text if uses[text] == 1 else f"{text}, cell {cell.id[:8]}", cell.id)
        for text, cell in zip(texts, cells, strict=True)
    ]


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
