"""A view is the controls' choices. Here it gets its figure, its verdicts and its words."""

import shlex
from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from chpce_lab import plots
from chpce_lab.analysis import compare
from chpce_lab.analysis.causes import stored_causes
from chpce_lab.analysis.names import metric_name, tool_description
from chpce_lab.analysis.table.environments import describe_environments
from chpce_lab.analysis.table.wording import Row
from chpce_lab.errors import SelectionError
from chpce_lab.explorer.positions import axis_of, other_dimensions, threads_follow_nodes
from chpce_lab.plots.figures.forest import by_importance
from chpce_lab.plots.labels import position_text, shortened
from chpce_lab.report import Page
from chpce_lab.report.content.sentences import about_envs, about_sweeps
from chpce_lab.report.selection.arrays import without_holes
from chpce_lab.report.selection.scope import StoreLike

# More would neither fit a screen nor be drawn in half a second.
MOST_ROWS = 16


@dataclass(frozen=True)
class View:
    """The controls' choices.

    `part` is the index among the benchmark's datasets. `at` holds the chosen value of some
    dimensions; the others are shown in full.
    """

    benchmark: str
    part: int
    metric: str
    envs: tuple[str, ...]
    at: tuple[tuple[str, Any], ...]
    baseline: str
    overhead: bool = False

    @property
    def selection(self) -> dict[str, list[Any]]:
        """The choices as arguments for `xarray.DataArray.sel`."""
        return {"env": list(self.envs), **{name: [value] for name, value in self.at}}


class Snapshot:
    """A store as it was when it was opened, so that figures and verdicts belong together."""

    def __init__(self, store: StoreLike | None, baseline: object, summary: str) -> None:
        self.page = page = Page(store, baseline, summary=summary)
        self.named_baseline = None if baseline is None else page.baseline
        self._datasets = {name: page.datasets(name) for name in page.tools}
        self.results = {name: page.store.results(name) for name in page.tools}
        self.environments: dict[str, str] = {
            str(env): text for env, text in describe_environments(page.store)["description"].items()
        }
        self.causes = stored_causes(page.store)
        self.warnings: list[str] = page.verdicts.attrs["warnings"]
        self.table = _lightened(page.verdicts)
        """The verdicts of the whole store."""
        self.sweeps = _lightened(page.sweep_verdicts)
        """The same for the studies that had one environment and a sweep."""
        self._against: dict[tuple[str, int, str, str], pd.DataFrame] = {}
        self._last_rows: dict[View, pd.DataFrame] = {}

    def parts(self) -> list[tuple[str, tuple[str, int]]]:
        """Return a label, and the benchmark and part, of each dataset."""
        return [
            (name if len(parts) == 1 else f"{name}, part {part + 1}", (name, part))
            for name, parts in self._datasets.items()
            for part in range(len(parts))
        ]

    def dataset(self, benchmark: str, part: int) -> xr.Dataset:
        """Return one of a benchmark's datasets."""
        return self._datasets[benchmark][part]

    def benchmark_text(self, benchmark: str) -> str:
        """Say what a benchmark measures. A user's own is known by its command."""
        tool, cells = self.page.tools[benchmark], self.results[benchmark].cells
        command = next(reversed(cells.values())).parameters.get("command")
        if tool == "command" and isinstance(command, list):
            return f"The command {shortened(shlex.join(map(str, command)), 70)}"
        return tool_description(tool)

    def env_text(self, env: str) -> str:
        """Return an environment in words, with its name if that adds something."""
        text = self.environments.get(env, env)
        is_named = text.replace(" ", "").lower() == env.lower() or text.endswith(f"({env})")
        return text if is_named else f"{text} ({env})"

    def row_text(self, row: Row) -> str:
        """Name a verdict's metric, and its position along the dimensions that vary."""
        tool, parts = self.page.tools[row["benchmark"]], self._datasets[row["benchmark"]]
        varied = (dim for part in parts for dim, size in part.sizes.items() if size > 1)
        at = {dim: row[dim] for dim in varied if dim in row and dim != "env"}
        flag = "oversubscribed" if row["oversubscribed"] else ""
        return ", ".join(
            filter(None, [metric_name(tool, row["metric"]), position_text(at, tool), flag])
        )

    def figure(self, view: View) -> plots.Plot:
        """Draw a view's values or overheads."""
        page, metric = self.page, self.metric(view)
        if view.overhead:
            if (rows := self.verdicts(view))["overhead"].isna().all():
                raise SelectionError(
                    f"No chosen environment was measured beside {view.baseline} here. "
                    "Choose other environments, another baseline or another position."
                )
            if most := self.rows_per_env(view):
                rows = by_importance(rows).groupby("env").head(most).sort_index()
            return plots.forest(rows, styles=page.styles)
        if threads_follow_nodes(metric):
            metric = metric.isel(threads=metric.count(other_dimensions(metric)).argmax("threads"))
        if not (axis := axis_of(metric)):
            return plots.repetitions(metric, styles=page.styles)
        if axis == "threads":
            return plots.scaling(metric, styles=page.styles, summary=page.summary)
        return plots.curves(metric, axis, styles=page.styles, summary=page.summary)

    def verdicts(self, view: View) -> pd.DataFrame:
        """Return the view's rows of `compare`, each confirmed among all rows of its study."""
        if view not in self._last_rows:
            self._last_rows = {view: self._pick_rows(view)}
        return self._last_rows[view]

    def _pick_rows(self, view: View) -> pd.DataFrame:
        table, key = self.table, (view.benchmark, view.part, view.metric, view.baseline)
        if not self.has_usual_baseline(view):
            if key not in self._against:
                dataset = self.dataset(view.benchmark, view.part)[[view.metric]]
                self._against[key] = compare(
                    dataset, view.baseline, summary=self.page.summary, follow_sweep=False
                )
            table = self._against[key]
        wanted = wanted_rows(view)
        if not wanted.keys() <= set(table.columns):
            return table.iloc[:0]
        rows = table[table["benchmark"] == view.benchmark]
        return _lightened(rows[rows[list(wanted)].isin(wanted).all(axis="columns")])

    def rows_per_env(self, view: View) -> int:
        """Return how many overheads of each env are drawn, or 0 if all are."""
        counts = self.verdicts(view)["env"].value_counts()
        if not view.overhead or counts.sum() <= MOST_ROWS or counts.max() == 1:
            return 0
        return max(MOST_ROWS // len(counts), 1)

    def has_usual_baseline(self, view: View) -> bool:
        """Tell whether the view's baseline is the benchmark's own."""
        return view.baseline == self.page.baseline_of(view.benchmark)

    def sentences(self, view: View) -> list[str]:
        """Say how each chosen env compares with the baseline."""
        if len(rows := self.verdicts(view)):
            return about_envs(rows.assign(headline=True), self.page.tools)
        sweeps = self.sweeps
        chosen = (sweeps["benchmark"] == view.benchmark) & (sweeps["metric"] == view.metric)
        return about_sweeps(sweeps[chosen].assign(headline=True))

    def metric(self, view: View) -> xr.DataArray:
        """Return a view's values, without the positions that have none."""
        if not view.envs:
            raise SelectionError("No environment is chosen. Choose at least one.")
        metric = self.dataset(view.benchmark, view.part)[view.metric].sel(view.selection)
        if not metric.count():
            raise SelectionError(
                f"{view.metric} has no value here. Choose another position, or see under Trials "
                "whether its runs failed."
            )
        return without_holes(metric)


def _lightened(table: pd.DataFrame) -> pd.DataFrame:
    """Keep only the attrs that wording these rows needs, as pandas copies them at every step."""
    names, light = set(table["benchmark"]), table.copy(deep=False)
    light.attrs = {
        key: {name: value[name] for name in names & value.keys()}
        if isinstance(value, dict)
        else value
        for key, value in table.attrs.items()
        if not isinstance(value, list)
    }
    return light


def wanted_rows(view: View) -> dict[str, list[Any]]:
    """Return the values that a view's rows have in a verdict table."""
    return {"benchmark": [view.benchmark], "metric": [view.metric], **view.selection}
