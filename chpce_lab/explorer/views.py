"""A view is the controls' choices. Here it gets its figure, its verdicts and its Python code."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from chpce_lab import plots
from chpce_lab.analysis import compare
from chpce_lab.errors import SelectionError
from chpce_lab.explorer.positions import axis_of
from chpce_lab.plots.figures.forest import by_importance
from chpce_lab.report import Page
from chpce_lab.report.content.sentences import about_envs, about_sweeps
from chpce_lab.report.selection.arrays import without_holes
from chpce_lab.report.selection.scope import StoreLike

# More would neither fit a screen nor be drawn in half a second.
MOST_ROWS = 30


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
        self._named_baseline = None if baseline is None else page.baseline
        self._datasets = {name: page.datasets(name) for name in page.tools}
        self.warnings: list[str] = page.verdicts.attrs["warnings"]
        self._against: dict[tuple[str, int, str], pd.DataFrame] = {}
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

    def figure(self, view: View) -> plots.Plot:
        """Draw a view's values or overheads."""
        page, metric = self.page, self._metric(view)
        if view.overhead:
            if (rows := self.verdicts(view))["overhead"].isna().all():
                raise SelectionError(
                    f"No chosen environment was measured beside {view.baseline} here. "
                    "Choose other environments, another baseline or another position."
                )
            if most := self.rows_per_env(view):
                rows = by_importance(rows).groupby("env").head(most).sort_index()
            return plots.forest(rows, styles=page.styles, tools=page.tools)
        if not (axis := axis_of(metric)):
            return plots.repetitions(metric, styles=page.styles)
        if axis == "threads":
            return plots.scaling(metric, styles=page.styles, summary=page.summary)
        return plots.curves(metric, axis, styles=page.styles, summary=page.summary)

    def verdicts(self, view: View) -> pd.DataFrame:
        """Return the view's rows of a table that covers the whole store or benchmark.

        If each view were judged alone, browsing many would confirm a difference by chance.
        """
        if view not in self._last_rows:
            self._last_rows = {view: self._pick_rows(view)}
        return self._last_rows[view]

    def _pick_rows(self, view: View) -> pd.DataFrame:
        table, key = self.page.verdicts, (view.benchmark, view.part, view.baseline)
        if not self.has_usual_baseline(view):
            if key not in self._against:
                dataset = self.dataset(view.benchmark, view.part)
                self._against[key] = compare(
                    dataset, view.baseline, summary=self.page.summary, follow_sweep=False
                )
            table = self._against[key]
        wanted = _wanted_rows(view)
        if not wanted.keys() <= set(table.columns):
            return table.iloc[:0]
        return table[table[list(wanted)].isin(wanted).all(axis="columns")]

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
        sweeps = self.page.sweep_verdicts
        chosen = (sweeps["benchmark"] == view.benchmark) & (sweeps["metric"] == view.metric)
        return about_sweeps(sweeps[chosen].assign(headline=True))

    def code(self, view: View) -> str:
        """Return Python that makes the same figure as `figure`."""
        drawn = (*view.envs, view.baseline)
        looks = {env: look for env, look in self.page.styles.items() if env in drawn}
        lines = [
            "import chpce_lab as lab",
            "from chpce_lab import plots",
            "",
            f"store = lab.open_store({str(self.page.store.path.absolute())!r})",
            "styles = {",
            *(f"    {env!r}: plots.Style{tuple(look)!r}," for env, look in looks.items()),
            "}",
        ]
        dataset = f"store.datasets({view.benchmark!r})[{view.part}]"
        summary = f", summary={self.page.summary!r}" if self.page.summary != "median" else ""
        if view.overhead:
            named = f", {self._named_baseline!r}" if self._named_baseline else ""
            usual = self.has_usual_baseline(view)
            compared = f"store{named}" if usual else f"{dataset}, {view.baseline!r}"
            tools = {view.benchmark: self.page.tools[view.benchmark]}
            lines += [
                f"table = lab.compare({compared}{summary})",
                f"wanted = {_wanted_rows(view)!r}",
                "rows = table[table[list(wanted)].isin(wanted).all(axis='columns')]",
            ]
            if most := self.rows_per_env(view):
                lines.insert(2, "from chpce_lab.plots.figures.forest import by_importance")
                lines.append(f"rows = by_importance(rows).groupby('env').head({most}).sort_index()")
            lines.append(f"plots.forest(rows, styles=styles, tools={tools!r})")
            return "\n".join(lines)
        metric = self._metric(view)
        whole = self.dataset(view.benchmark, view.part)
        kept = {dim: metric[dim].to_numpy().tolist() for dim in map(str, metric.dims)}
        cut = {d: at for d, at in kept.items() if d != "rep" and len(at) < whole.sizes[d]}
        about = ", ".join(f"{name}={metric.attrs[name]!r}" for name in ("benchmark", "tool"))
        axis = axis_of(metric)
        calls = {
            "": "repetitions(metric, styles=styles)",
            "threads": f"scaling(metric, styles=styles{summary})",
        }
        lines += [
            f"metric = {dataset}[{view.metric!r}]" + (f".sel({cut!r})" if cut else ""),
            f"metric = metric.assign_attrs({about})",
            "plots." + calls.get(axis, f"curves(metric, {axis!r}, styles=styles{summary})"),
        ]
        return "\n".join(lines)

    def _metric(self, view: View) -> xr.DataArray:
        if not view.envs:
            raise SelectionError("No environment is chosen. Choose at least one.")
        metric = self.dataset(view.benchmark, view.part)[view.metric].sel(view.selection)
        if not metric.count():
            raise SelectionError(
                f"{view.metric} has no value here. Choose another position, or see under Trials "
                "whether its runs failed."
            )
        about = {"benchmark": view.benchmark, "tool": self.page.tools[view.benchmark]}
        return without_holes(metric).assign_attrs(about)


def _wanted_rows(view: View) -> dict[str, list[Any]]:
    return {"benchmark": [view.benchmark], "metric": [view.metric], **view.selection}
