"""What a running study has reported so far. Plain HTML, since a plot would disturb the trials."""

import statistics
import threading
from collections import Counter
from dataclasses import dataclass, field
from html import escape

from chpce_lab.analysis.wording import number
from chpce_lab.campaign.comparisons import Agenda, Comparison
from chpce_lab.campaign.progress import Watcher
from chpce_lab.explorer import markup
from chpce_lab.plots.labels import position_text
from chpce_lab.plots.style import INK, env_styles
from chpce_lab.store.records import Trial

_MOST_COMPARISONS, _MOST_DOTS, _STRIP_WIDTH = 6, 60, 280


@dataclass
class _Series:
    """One headline value of each timed trial of a comparison, by env."""

    metric: str
    keys: dict[str, object]
    values: dict[str, list[float]] = field(default_factory=dict)


class LiveResults(Watcher):
    """Counts a run's trials and keeps its notes. Any thread may call its methods."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._done: Counter[Comparison] = Counter()
        self._expected: Counter[Comparison] = Counter()
        self._series: dict[Comparison, _Series] = {}
        self._notes: dict[object, str] = {}
        self.activity = "probing environments, building programs"
        self.failed = 0

    def note(self, message: str) -> None:
        with self._lock:
            self._notes[message] = message

    def begin(self, agenda: Agenda) -> None:
        with self._lock:
            self._expected = Counter({c: c.plan.most_trials() for c in agenda.comparisons})

    def block(self, comparison: Comparison) -> None:
        self.activity = comparison.label

    def trial(self, comparison: Comparison, env: str, trial: Trial) -> None:
        with self._lock:
            self._done[comparison] += 1
            if trial.status != "ok":
                self.failed += trial.kind != "warm-up"
                text = f"A trial of {comparison.label} failed in {env}: {trial.reason}"
                self._notes.setdefault((comparison, env), text)
            elif trial.kind == "timed":
                self._add(comparison, env, trial)
            if trial.status == "ok" and trial.reason:
                text = f"{comparison.label}, in {env}: {trial.reason}"
                self._notes.setdefault(trial.reason, text)

    def block_ended(self, comparison: Comparison) -> None:
        with self._lock:
            self._expected[comparison] = self._done[comparison] + comparison.plan.most_trials()

    def counts(self) -> tuple[int, int]:
        """Return how many trials are done, and the most that there will be."""
        with self._lock:
            return self._done.total(), max(self._expected.total(), self._done.total())

    def notes(self) -> list[str]:
        with self._lock:
            return list(self._notes.values())

    def html(self) -> str:
        """Return a dot for each trial of the latest comparisons."""
        with self._lock:
            latest = list(self._series.items())[-_MOST_COMPARISONS:]
            rows = "".join(_rows(comparison, series) for comparison, series in latest)
            hidden = len(self._series) - len(latest)
        more = markup.paragraph(f"And {hidden} earlier. Explore has all." * bool(hidden), "note")
        return f'<table class="arrivals">{rows}</table>{more}' if rows else ""

    def _add(self, comparison: Comparison, env: str, trial: Trial) -> None:
        found = [(name, value, dict(*keys)) for name, value, *keys in trial.values]
        if found and comparison not in self._series:
            metrics = comparison.baseline_cell.metrics
            name, _, keys = max(found, key=lambda each: metrics[each[0]]["headline"])
            self._series[comparison] = _Series(name, keys, {e: [] for e in comparison.cells})
        for name, value, keys in found:
            series = self._series[comparison]
            if (name, keys) == (series.metric, series.keys):
                series.values[env].append(value)


def _rows(comparison: Comparison, series: _Series) -> str:
    cell = comparison.baseline_cell
    about, styles = (
        cell.metrics[series.metric],
        env_styles([*comparison.study.environments, *comparison.cells]),
    )
    every = [value for values in series.values.values() for value in values]
    low, high = min(every), max(every)
    what = ", ".join(filter(None, [series.metric, position_text(series.keys, cell.tool)]))
    scale = f"{what} from {number(low)} to {number(high)}; {about['better']} is better"
    rows = [
        f'<tr><td class="heading" colspan="4"><b>{escape(comparison.label)}</b> '
        f'<span class="note">{escape(scale)}</span></td></tr>'
    ]
    for env, values in series.values.items():
        flags = [f for f in ("emulated", "oversubscribed") if getattr(comparison.cells[env], f)]
        name = f"{env} ({', '.join(flags)})" if flags else env
        median = f"median {number(statistics.median(values))} {about['unit']}" if values else ""
        rows.append(
            f"<tr><td>{escape(name)}</td><td>{_strip(values, low, high, styles[env].colour)}</td>"
            f'<td class="number">{escape(median)}</td>'
            f'<td class="number note">n = {len(values)}</td></tr>'
        )
    return "".join(rows)


def _strip(values: list[float], low: float, high: float, colour: str) -> str:
    shares = ((v - low) / (high - low) if high > low else 0.5 for v in values[-_MOST_DOTS:])
    dots = "".join(
        f'<circle cx="{5 + share * (_STRIP_WIDTH - 10):.1f}" cy="9" r="4"/>' for share in shares
    )
    fill = "currentColor" if colour == INK else colour
    return f'<svg width="{_STRIP_WIDTH}" height="18" fill="{fill}" fill-opacity=".55">{dots}</svg>'
