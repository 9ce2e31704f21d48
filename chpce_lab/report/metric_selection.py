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
    """The metrics that `Page.find` returns, with methods that narrow and show them.

    Iterating over it gives the metrics. If there are none, the methods show nothing.

    Parameters
    ----------
    page : Page
        The page that they belong to.
    metrics : sequence of xarray.DataArray
        As `Page.metrics` returns them.

    Attributes
    ----------
    plots : list of Plot
        The figures that it has drawn.
    """

    def __init__(self, page: Scope, metrics: Sequence[xr.DataArray]) -> None:
        self.page, self.metrics = page, list(metrics)
        self.plots: list[plots.Plot] = []

    def __iter__(self) -> Iterator[xr.DataArray]:
        return iter(self.metrics)

    def __len__(self) -> int:
        return len(self.metrics)

    def _ipython_display_(self) -> None:
        """Show nothing as a cell's last value: the methods have already shown their output."""

    def draw(self, *along: str) -> Self:
        """Draw each metric, with its verdicts in sentences below.

        Parameters
        ----------
        *along : str
            Dimensions for the horizontal axis. The first with several values is used, else
            `threads`, else any other. A metric with none gets a dot for each run.

        Returns
        -------
        MetricSelection
            This selection, so that calls can be chained.
        """
        for metric in self.metrics:
            self._draw(metric, along)
            self._show_verdicts([metric])
        return self

    def side_by_side(self, noun: str) -> Self:
        """Draw a benchmark's metrics in one figure, where they share a unit.

        Parameters
        ----------
        noun : str
            What one of the metrics is, such as `kernel`. It labels the horizontal axis.

        Returns
        -------
        MetricSelection
            This selection, so that calls can be chained.
        """
        groups: dict[object, list[xr.DataArray]] = {}
        for metric in self.metrics:
            about = [metric.attrs[name] for name in ("benchmark", "units", "better")]
            groups.setdefault((*about, metric.dims, metric["cell"].values.tobytes()), []).append(
                metric
            )
        for group in groups.values():
            self._draw(side_by_side(group, noun), [noun])
            self._show_verdicts(group)
        return self

    def against_setting(self, setting: str) -> Self:
        """Draw each metric at its headline positions against a setting, where that varies.

        Parameters
        ----------
        setting : str
            A setting of an environment, such as `containers`.

        Returns
        -------
        MetricSelection
            This selection, so that calls can be chained.
        """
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
            self._show_verdicts([shown])
        return self

    def at_largest(self, *dimensions: str) -> MetricSelection:
        """Keep each arch's last measured position of some dimensions.

        Parameters
        ----------
        *dimensions : str
            The dimensions, such as `threads`, which are narrowed in this order.

        Returns
        -------
        MetricSelection
            A new selection.
        """
        return MetricSelection(self.page, [at_last(metric, dimensions) for metric in self.metrics])

    def at_headline(self) -> MetricSelection:
        """Keep each metric's headline positions, such as the largest message.

        Returns
        -------
        MetricSelection
            A new selection.
        """
        return MetricSelection(self.page, [at_headline(metric) for metric in self.metrics])

    def for_each(self, setting: str) -> MetricSelection:
        """Split each metric into a part for each value of a setting. Every part has the baseline.

        Parameters
        ----------
        setting : str
            A setting of an environment, such as `fabric`.

        Returns
        -------
        MetricSelection
            A new selection.
        """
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
        """Drop the metrics that were measured at several values of a dimension.

        Parameters
        ----------
        dimension : str
            The dimension, such as `block`.

        Returns
        -------
        MetricSelection
            A new selection.
        """
        return MetricSelection(
            self.page, [m for m in self.metrics if m.sizes.get(dimension, 0) < 2]
        )

    def peaks(self, title: str) -> Self:
        """Tabulate each environment's best value, and a FLOP rate's share of the peak.

        Parameters
        ----------
        title : str
            The table's caption, from which its files are named.

        Returns
        -------
        MetricSelection
            This selection, so that calls can be chained.
        """
        if self.metrics:
            from chpce_lab.report.content.result_tables import peak_table

            self.page.show.table(peak_table(self.metrics, title, self.page.summary), _slug(title))
        return self

    def parameters(self, title: str) -> Self:
        """Tabulate the problem sizes and other parameters that the runs used.

        Parameters
        ----------
        title : str
            The table's caption, from which its files are named.

        Returns
        -------
        MetricSelection
            This selection, so that calls can be chained.
        """
        if self.metrics:
            from chpce_lab.report.content.testbed_tables import parameter_table

            table = parameter_table(self.cells(self.metrics), title)
            if not table.data.empty:
                self.page.show.table(table, _slug(title))
        return self

    def values(self, title: str) -> Self:
        """Tabulate each environment's values, with their differences from the baseline's.

        Parameters
        ----------
        title : str
            The table's caption, from which its files are named.

        Returns
        -------
        MetricSelection
            This selection, so that calls can be chained.
        """
        if self.metrics:
            from chpce_lab.report.content.result_tables import value_table

            table = value_table(self.metrics, title, self.page.summary)
            self.page.show.table(table, _slug(title))
        return self

    def forest(self, name: str = "overheads") -> Self:
        """Draw the overheads of these metrics with their intervals.

        Parameters
        ----------
        name : str
            The name of the figure's files.

        Returns
        -------
        MetricSelection
            This selection, so that calls can be chained.
        """
        if not self.metrics:
            return self
        from chpce_lab.plots.figures.verdict_map import notable_rows

        if len(rows := notable_rows(self.verdicts().assign(headline=True))):
            plot = plots.forest(rows, styles=self.page.styles, tools=self.page.tools)
            self.plots.append(self.page.show.figure(plot, name))
        return self

    def verdicts(self, metrics: Sequence[xr.DataArray] | None = None) -> pd.DataFrame:
        """Return the rows of the page's verdict table that belong to these metrics.

        Parameters
        ----------
        metrics : sequence of xarray.DataArray, optional
            By default all of this selection's.

        Returns
        -------
        pandas.DataFrame
            Rows of `compare`.
        """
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
        """Return the cells that some metrics' values come from.

        Parameters
        ----------
        metrics : sequence of xarray.DataArray
            Metrics of this page.

        Returns
        -------
        list of Cell
            The cells, with their parameters and settings.
        """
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

    def _show_verdicts(self, metrics: Sequence[xr.DataArray]) -> None:
        from chpce_lab.report.content.sentences import about_envs

        # Cover every position that is drawn, since differences may lie outside the headline ones.
        rows = self.verdicts(metrics).assign(headline=True)
        self.page.show.sentences(about_envs(rows, self.page.tools))


def _slug(title: str) -> str:
    return "-".join(title.lower().split())
