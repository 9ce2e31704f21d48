"""The metrics that a page found, and the ways to show them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

from chpce_lab import plots
from chpce_lab.report.selection.arrays import at_headline, at_last, beside_baseline, side_by_side
from chpce_lab.report.selection.scope import Scope
from chpce_lab.report.selection.sweeps import sweep_of
from chpce_lab.store.records import Cell

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_NOT_POSITIONS = ("env", "arch", "rep")


class MetricSelection:
    """Some metrics, perhaps none. Each method shows something and returns this object."""

    def __init__(self, page: Scope, metrics: Sequence[xr.DataArray]) -> None:
        self.page, self.metrics = page, list(metrics)
        self.plots: list[plots.Plot] = []

    def __iter__(self) -> Iterator[xr.DataArray]:
        return iter(self.metrics)

    def __len__(self) -> int:
        return len(self.metrics)

    def _ipython_display_(self) -> None:
        """As a cell's last value, it has shown all that it has to show."""

    def draw(self, *along: str) -> Self:
        """Draw each metric, and say what its verdicts are.

        The axis is the first of `along` with several values, else threads, else any other such
        dimension. A metric with none gets a dot for each run.
        """
        for metric in self.metrics:
            self._draw(metric, along)
            self._say([metric])
        return self

    def side_by_side(self, noun: str) -> Self:
        """Draw the metrics of each benchmark that share a unit on one axis, called `noun`."""
        groups: dict[object, list[xr.DataArray]] = {}
        for metric in self.metrics:
            about = [metric.attrs[name] for name in ("benchmark", "units", "better")]
            groups.setdefault((*about, metric.dims, metric["cell"].values.tobytes()), []).append(
                metric
            )
        for group in groups.values():
            self._draw(side_by_side(group, noun), [noun])
            self._say(group)
        return self

    def against_setting(self, setting: str) -> Self:
        """Draw the metrics whose environments differ in a setting, at their headline positions."""
        page = self.page
        for metric in map(at_headline, self.metrics):
            if not (sweep := sweep_of(setting, self.cells([metric]), metric.attrs["baseline"])):
                continue
            shown = beside_baseline(metric, list(sweep.values))
            look: dict[str, Any] = {"styles": page.styles, "summary": page.summary}
            plot = plots.against_setting(
                shown, setting, sweep.values, families=sweep.families, **look
            )
            name = f"{metric.attrs['benchmark']}-{metric.name}-by-{setting}"
            self.plots.append(page.show.figure(plot, name))
            self._say([shown])
        return self

    def at_largest(self, *dimensions: str) -> MetricSelection:
        """Return the same metrics at each arch's last measured position of these dimensions."""
        return MetricSelection(self.page, [at_last(metric, dimensions) for metric in self.metrics])

    def at_headline(self) -> MetricSelection:
        """Return the same metrics at their headline positions, such as the largest message."""
        return MetricSelection(self.page, [at_headline(metric) for metric in self.metrics])

    def for_each(self, setting: str) -> MetricSelection:
        """Return a part of each metric for each value of an environment setting."""
        parts = []
        for metric in self.metrics:
            sweep = sweep_of(setting, self.cells([metric]), "")
            if sweep is None:
                parts.append(metric)
                continue
            for value in dict.fromkeys(sweep.values.values()):
                envs = [env for env, its_value in sweep.values.items() if its_value == value]
                part = beside_baseline(metric, envs)
                parts.append(part.assign_attrs(long_name=f"{metric.name}, {setting} {value}"))
        return MetricSelection(self.page, parts)

    def without_sweeps(self, dimension: str) -> MetricSelection:
        """Return the metrics that were not measured at several values of this dimension."""
        return MetricSelection(
            self.page, [m for m in self.metrics if m.sizes.get(dimension, 0) < 2]
        )

    def peaks(self, title: str) -> Self:
        """Tabulate each env's best value over threads; a FLOP rate also as a share of peak."""
        if self.metrics:
            from chpce_lab.report.content.result_tables import peak_table

            self.page.show.table(peak_table(self.metrics, title, self.page.summary), _slug(title))
        return self

    def parameters(self, title: str) -> Self:
        """Tabulate the problem sizes and other parameters that the runs really used."""
        if self.metrics:
            from chpce_lab.report.content.testbed_tables import parameter_table

            table = parameter_table(self.cells(self.metrics), title)
            if not table.data.empty:
                self.page.show.table(table, _slug(title))
        return self

    def values(self, title: str) -> Self:
        """Tabulate each env's value of each metric, with its difference from the baseline's."""
        if self.metrics:
            from chpce_lab.report.content.result_tables import value_table

            table = value_table(self.metrics, title, self.page.summary)
            self.page.show.table(table, _slug(title))
        return self

    def forest(self, name: str = "overheads") -> Self:
        """Draw the overheads of these metrics with their intervals."""
        if not self.metrics:
            return self
        from chpce_lab.plots.figures.verdict_map import notable_rows

        if len(rows := notable_rows(self.verdicts().assign(headline=True))):
            plot = plots.forest(rows, styles=self.page.styles, tools=self.page.tools)
            self.plots.append(self.page.show.figure(plot, name))
        return self

    def verdicts(self, metrics: Sequence[xr.DataArray] | None = None) -> pd.DataFrame:
        """Return these metrics' rows of the page's verdict table."""
        import pandas as pd

        table = self.page.verdicts
        parts = [table.iloc[:0]]
        for metric in self.metrics if metrics is None else metrics:
            ours = table["benchmark"] == metric.attrs["benchmark"]
            ours &= table["metric"] == str(metric.name)
            for dim in set(metric.dims) & set(table.columns):
                ours &= table[dim].isin(metric[dim].to_numpy())
            rows = table[ours]
            parts.append(rows if rows["headline"].any() else rows.assign(headline=True))
        rows = pd.concat(parts)
        return rows[~rows.index.duplicated()]

    def cells(self, metrics: Sequence[xr.DataArray]) -> list[Cell]:
        """Return the cells that these metrics' values come from."""
        used = {cell for metric in metrics for cell in metric["cell"].to_numpy().flat}
        return [cell for cell in self.page.cells if cell.id in used]

    def _draw(self, metric: xr.DataArray, along: Sequence[str]) -> None:
        styles, summary = self.page.styles, self.page.summary
        choices = [*along, "threads", *(str(d) for d in metric.dims if d not in _NOT_POSITIONS)]
        axis = next((name for name in choices if metric.sizes.get(name, 0) > 1), "")
        if axis == "threads":
            plot = plots.scaling(metric, styles=styles, summary=summary)
        elif axis:
            plot = plots.curves(metric, axis, styles=styles, summary=summary)
        else:
            plot = plots.repetitions(metric, styles=styles)
        name = f"{metric.attrs['benchmark']}-{metric.name}-{axis or 'runs'}"
        self.plots.append(self.page.show.figure(plot, name))

    def _say(self, metrics: Sequence[xr.DataArray]) -> None:
        from chpce_lab.report.content.sentences import about_envs

        # Of all that is drawn. The headline size alone may be the one where nothing differs.
        rows = self.verdicts(metrics).assign(headline=True)
        self.page.show.sentences(about_envs(rows, self.page.tools))


def _slug(title: str) -> str:
    return "-".join(title.lower().split())
