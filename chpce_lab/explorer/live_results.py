"""The results of a running study so far. They are HTML, since plotting would disturb the trials."""

import statistics
import threading
from collections import Counter
from dataclasses import dataclass, field

from markupsafe import Markup

from chpce_lab.analysis.table.wording import number
from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.campaign.planning.run_plan import RunPlan
from chpce_lab.campaign.progress import Watcher
from chpce_lab.explorer import markup
from chpce_lab.plots.labels import position_text
from chpce_lab.plots.style import INK, env_styles
from chpce_lab.store.records import Trial, unpacked

_MOST_COMPARISONS, _MOST_DOTS = 6, 60
_FLAGS = ("emulated", "oversubscribed")
_TEMPLATE = markup.TEMPLATES.get_template("live_results.html")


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
        self._designs: dict[Comparison, str] = {}
        self._notes: dict[object, str] = {}
        self.activity = "probing environments, building programs"
        self.failed = 0

    def note(self, message: str) -> None:
        """Keep a message for the panel."""
        with self._lock:
            self._notes[message] = message

    def begin(self, agenda: RunPlan) -> None:
        """Count the trials that the run may need."""
        with self._lock:
            self._expected = Counter({c: c.plan.most_trials() for c in agenda.comparisons})

    def block(self, comparison: Comparison) -> None:
        """Name the comparison that is running now."""
        self.activity = comparison.label

    def trial(self, comparison: Comparison, env: str, trial: Trial) -> None:
        """Count a finished trial, and keep its value or the reason why it failed."""
        with self._lock:
            self._done[comparison] += trial.kind not in ("probe", "check")
            if trial.status != "ok":
                self.failed += trial.kind in ("timed", "instrumented")
                text = f"A trial of {comparison.label} failed in {env}: {trial.reason}"
                self._notes.setdefault((comparison, env), text)
            elif trial.kind == "timed":
                self._add(comparison, env, trial)
            if trial.status == "ok" and trial.reason:
                text = f"{comparison.label}, in {env}: {trial.reason}"
                self._notes.setdefault(trial.reason, text)

    def block_ended(self, comparison: Comparison) -> None:
        """Update the number of trials that a comparison may still need."""
        with self._lock:
            self._expected[comparison] = self._done[comparison] + comparison.plan.most_trials()

    def counts(self) -> tuple[int, int]:
        """Return how many trials are done, and the most that there will be."""
        with self._lock:
            return self._done.total(), max(self._expected.total(), self._done.total())

    def notes(self) -> list[str]:
        """Return the messages so far."""
        with self._lock:
            return list(self._notes.values())

    def html(self) -> Markup:
        """Return a dot for each trial of the latest comparisons."""
        with self._lock:
            latest = list(self._series.items())[-_MOST_COMPARISONS:]
            groups = [_group(comparison, series) for comparison, series in latest]
            hidden = len(self._series) - len(latest)
        return Markup(_TEMPLATE.render(groups=groups, hidden=hidden))

    def _add(self, comparison: Comparison, env: str, trial: Trial) -> None:
        if self._designs.setdefault(comparison, trial.design) != trial.design:
            self._designs[comparison] = trial.design
            self._series.pop(comparison, None)  # Ordinary rounds replace the sliced ones.
        found = [(name, value, dict(keys)) for name, value, keys, _ in map(unpacked, trial.values)]
        if found and comparison not in self._series:
            metrics = comparison.baseline_cell.metrics
            name, _, keys = max(found, key=lambda each: metrics[each[0]]["headline"])
            self._series[comparison] = _Series(name, keys, {e: [] for e in comparison.cells})
        for name, value, keys in found:
            series = self._series[comparison]
            if (name, keys) == (series.metric, series.keys):
                series.values[env].append(value)


def _group(comparison: Comparison, series: _Series) -> dict[str, object]:
    """Return what the template shows of one comparison."""
    cell = comparison.baseline_cell
    about, styles = (
        cell.metrics[series.metric],
        env_styles([*comparison.study.environments, *comparison.cells]),
    )
    every = [value for values in series.values.values() for value in values]
    low, high = min(every), max(every)
    what = ", ".join(filter(None, [series.metric, position_text(series.keys, cell.tool)]))
    rows = [
        {
            "env": env,
            "flags": [f for f in _FLAGS if getattr(comparison.cells[env], f)],
            "colour": "currentColor" if styles[env].colour == INK else styles[env].colour,
            "dots": [(v - low) / (high - low) if high > low else 0.5 for v in values[-_MOST_DOTS:]],
            "median": f"{number(statistics.median(values))} {about['unit']}" if values else "",
            "count": len(values),
        }
        for env, values in series.values.items()
    ]
    scale = f"{what} from {number(low)} to {number(high)}; {about['better']} is better"
    return {"label": comparison.label, "scale": scale, "rows": rows}
