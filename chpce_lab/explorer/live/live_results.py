"""The results of a running study so far. They are HTML, since plotting would disturb the trials."""

import threading
from collections import Counter
from pathlib import Path

import numpy as np
import xarray as xr
from markupsafe import Markup

from chpce_lab.analysis.names import in_display_unit, metric_name
from chpce_lab.analysis.table.wording import number
from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.campaign.planning.run_plan import RunPlan
from chpce_lab.campaign.progress import Watcher
from chpce_lab.explorer import markup
from chpce_lab.explorer.live.final_results import in_panel_terms
from chpce_lab.explorer.live.tally import Tally
from chpce_lab.plots.labels import position_text
from chpce_lab.plots.style import INK, env_styles
from chpce_lab.store import open_store
from chpce_lab.store.journal import Record
from chpce_lab.store.records import Trial

_MOST_COMPARISONS, _MOST_DOTS = 6, 60
_FLAGS = ("emulated", "oversubscribed")
_PREPARING = "probing environments, building programs"
_TEMPLATE = markup.TEMPLATES.get_template("live_results.html")


class LiveResults(Watcher):
    """Counts a study's timed trials and keeps a run's notes. Any thread may call its methods.

    When a run begins, it takes in what `store` has of the study. It can watch one run after
    another, and shows the earlier one's trials while the next prepares.
    """

    def __init__(self, store: Path | None = None) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._tallies: dict[Comparison, Tally] = {}
        self._notes: dict[object, str] = {}
        self.activity = _PREPARING
        self.trials_run = 0
        """The trials of any kind that the latest run has added."""

    def __enter__(self) -> "LiveResults":
        with self._lock:
            self._notes, self.activity, self.trials_run = {}, _PREPARING, 0
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            for tally in self._tallies.values():
                tally.end()

    def note(self, message: str) -> None:
        """Keep a message for the panel."""
        with self._lock:
            self._notes[message] = in_panel_terms(message)

    def begin(self, agenda: RunPlan) -> None:
        """Start from the trials that the store has of the run's comparisons."""
        store = open_store(self._store) if self._store else None
        with self._lock:
            self._tallies = {each: Tally(each.baseline_cell) for each in agenda.comparisons}
            for comparison, tally in self._tallies.items():
                counted = store.results(comparison.workload.name).counted if store else {}
                for env, cell in comparison.cells.items():
                    for trial in counted.get(cell.id, ()):
                        tally.add_stored(env, trial)
                        self._note_reason(comparison, env, trial)

    def block(self, comparison: Comparison) -> None:
        """Name the comparison that is running now, and keep it among those that are shown."""
        with self._lock:
            self.activity = comparison.label
            if comparison in self._with_values()[:-_MOST_COMPARISONS]:
                self._tallies[comparison] = self._tallies.pop(comparison)

    def trial(self, comparison: Comparison, env: str, trial: Trial) -> None:
        """Count a finished trial, and keep its value or the reason why it failed."""
        with self._lock:
            self.trials_run += 1
            self._note_reason(comparison, env, vars(trial))
            if trial.kind == "timed":
                self._tallies[comparison].add(env, vars(trial))

    @property
    def failed(self) -> int:
        """How many timed trials have failed."""
        with self._lock:
            return sum(not e.succeeded for tally in self._tallies.values() for e in tally.entries)

    def counts(self) -> tuple[int, int]:
        """Return how many timed trials have succeeded, and the most that there will be."""
        done = most = 0
        with self._lock:
            for comparison, tally in self._tallies.items():
                counts = Counter(entry.env for entry in tally.entries if entry.succeeded)
                active, rounds = comparison.plan.active, comparison.study.config.repeats.max
                going_on = {comparison.baseline, *active} if active else ()
                done += counts.total()
                most += (counts | Counter(dict.fromkeys(going_on, rounds))).total()
        return done, most

    def has_work_left(self) -> bool:
        """Tell whether a comparison still needs rounds, as when the budget was spent."""
        with self._lock:
            return any(comparison.plan.active for comparison in self._tallies)

    def notes(self) -> list[str]:
        """Return the messages so far."""
        with self._lock:
            return list(self._notes.values())

    def html(self) -> Markup:
        """Return a dot for each trial of the latest comparisons."""
        with self._lock:
            every = self._with_values()
            groups = [_group(each, self._tallies[each]) for each in every[-_MOST_COMPARISONS:]]
        return Markup(_TEMPLATE.render(groups=groups, hidden=len(every) - len(groups)))

    def _with_values(self) -> list[Comparison]:
        return [
            comparison
            for comparison, tally in self._tallies.items()
            if any(entry.value is not None for entry in tally.entries)
        ]

    def _note_reason(self, comparison: Comparison, env: str, trial: Record) -> None:
        reason = trial["reason"]
        if trial["status"] != "ok":
            text = f"A trial of {comparison.label} failed in {env}: {reason}"
            self._notes.setdefault((comparison, env), text)
        elif reason:
            self._notes.setdefault(reason, f"{comparison.label}, in {env}: {reason}")


def _group(comparison: Comparison, tally: Tally) -> dict[str, object]:
    """Return what the template shows of one comparison."""
    cell, entries = comparison.baseline_cell, [e for e in tally.entries if e.value is not None]
    about = cell.metrics[tally.metric]
    attrs = {"units": about["unit"], "tool": cell.tool}
    shown = in_display_unit(
        xr.DataArray([e.value for e in entries], name=tally.metric, attrs=attrs)
    )
    every, unit, envs = shown.to_numpy(), shown.attrs["units"], np.array([e.env for e in entries])
    low, high = every.min(), every.max()
    styles = env_styles([*comparison.study.environments, *comparison.cells])
    rows = []
    for env, own in comparison.cells.items():
        values = every[envs == env]
        shares = (values - low) / (high - low) if high > low else np.full(len(values), 0.5)
        rows.append(
            {
                "env": env,
                "flags": [flag for flag in _FLAGS if getattr(own, flag)],
                "colour": "currentColor" if styles[env].colour == INK else styles[env].colour,
                "dots": shares[-_MOST_DOTS:].tolist(),
                "median": f"{number(float(np.median(values)))} {unit}" if len(values) else "",
                "count": len(values),
            }
        )
    names = [metric_name(cell.tool, tally.metric), position_text(tally.keys, cell.tool)]
    scale = f"{', '.join(filter(None, names))} from {number(low)} to {number(high)} {unit}".strip()
    return {
        "label": comparison.label,
        "scale": f"{scale}; {about['better']} is better",
        "rows": rows,
    }
