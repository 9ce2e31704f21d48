"""The metrics that a page found, and the ways to show them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

from chpce_lab import plots
from chpce_lab.report.selection.arrays import (
    as_datasets,
    at_headline,
    at_last,
    beside_baseline,
    side_by_side,
)
from chpce_lab.report.selection.sweeps import Sweep, sweep_of
from chpce_lab.store.records import Cell

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from chpce_lab.report.presenter import Presenter

MOST_FIGURES = 12


class MetricSelection:
    """The metrics that `Page.find` returns, with methods that narrow and show them.

    Iterating over it gives the metrics, as DataArrays. `top`, `first`, `datasets`, `sweeps` and
    `overheads` return data for a notebook to draw. `draw`, `side_by_side`, `against_setting` and
    `forest` do both in one call. If there are no metrics, the methods show nothing.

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

    def __init__(self, page: Presenter, metrics: Sequence[xr.DataArray]) -> None:
        self.page, self.metrics = page, list(metrics)
        self.plots: list[plots.Plot] = []
        self._verdicts: pd.DataFrame | None = None

    def __iter__(self) -> Iterator[xr.DataArray]:
        return iter(self.metrics)

    def __len__(self) -> int:
        return len(self.metrics)

    def _ipython_display_(self) -> None:
        """Show nothing as a cell's last value: the methods have already shown their output."""

    @property
    def tools(self) -> dict[str, str]:
        """The tool of each of these metrics' benchmarks."""
        return {metric.attrs["benchmark"]: metric.attrs["tool"] for metric in self.metrics}

    def top(self, most: int | None = None) -> list[xr.DataArray]:
        """Return the metrics that get a figure. If that is not all, show a table of all.

        Parameters
        ----------
        most : int, optional
            How many figures there may be, by default 12.

        Returns
        -------
        list of xarray.DataArray
            All metrics in their order, or else the worst and the headline ones, the worst first.
        """
        if len(self.metrics) <= (most := MOST_FIGURES if most is None else most):
            return self.metrics
        from chpce_lab.report.content.result_tables import complete_table
        from chpce_lab.report.selection.verdicts import worst_and_headline

        rows, show = self.verdicts(), self.page.show
        show.note(
            f"Only {most:,} of these {len(self.metrics):,} metrics are drawn: the worst and the "
            "headline ones. The table has all of them."
        )
        table = complete_table(self.metrics, rows, self.page.summary)
        show.table(table, f"{self.metrics[0].attrs['benchmark']}-all-metrics", folded=True)
        return worst_and_headline(self.metrics, rows, most)

    def first(self, along: str = "env") -> xr.DataArray | None:
        """Return the first metric in a simple form, for a figure in plain seaborn.

        Parameters
        ----------
        along : str
            A dimension to keep beside `env` and `rep`. The others are fixed where most
            environments ran on real hardware.

        Returns
        -------
        xarray.DataArray or None
            None if no metric has that dimension. The baseline comes first, and the names of
            emulated and oversubscribed environments say so. Its attrs `title`, `label` and
            `palette` are for the heading, the axis of values and the environments' colours.
        """
        from chpce_lab.report.selection.simple import simplified

        found = (metric for metric in self.metrics if along in metric.dims)
        return next((simplified(metric, along, self.page.styles) for metric in found), None)

    def datasets(self) -> list[xr.Dataset]:
        """Join the metrics of a benchmark that share a unit.

        Returns
        -------
        list of xarray.Dataset
            Each has a variable for each of its metrics. There are at most 12.
        """
        datasets = as_datasets(self.metrics, "units", "better")
        if len(datasets) <= MOST_FIGURES:
            return datasets
        return as_datasets(self.top(), "units", "better")

    def sweeps(self, *settings: str) -> list[tuple[xr.DataArray, Sweep]]:
        """Pair each of the `top` metrics with each setting in which its environments differ.

        Parameters
        ----------
        *settings : str
            Settings of an environment, such as `containers`.

        Returns
        -------
        list of tuple
            A metric at its headline positions, and a sweep whose `setting`, `values` and
            `families` are the arguments of `plots.against_setting`.
        """
        metrics = self.at_headline().top()
        return [
            (beside_baseline(metric, list(sweep.values)), sweep)
            for setting in settings
            for metric in metrics
            if (sweep := sweep_of(setting, self.cells([metric]), metric.attrs["baseline"]))
        ]

    def overheads(self) -> pd.DataFrame:
        """Return the `verdicts` that have an overhead, for `plots.forest`.

        Returns
        -------
        pandas.DataFrame
            Rows of `compare`, which may be none.
        """
        rows = self.verdicts()
        return rows[rows["overhead"].astype(float).abs() < float("inf")]

    def draw(self, *along: str) -> Self:
        """Draw each of the `top` metrics, with its verdicts in sentences below.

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
        for metric in self.top():
            self._present(metric, plots.results(metric, *along, **self._look), metric)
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
        for dataset in self.datasets():
            joined = side_by_side(dataset, noun)
            self._present(joined, plots.results(joined, noun, **self._look), dataset)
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
        for metric, sweep in self.sweeps(setting):
            plot = plots.against_setting(
                metric, setting, sweep.values, families=sweep.families, **self._look
            )
            self._present(metric, plot, metric, f"by-{setting}")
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
        from chpce_lab.analysis.names import metric_name

        parts = []
        for metric in self.metrics:
            sweep = sweep_of(setting, self.cells([metric]), "")
            if sweep is None:
                parts.append(metric)
                continue
            for value in dict.fromkeys(sweep.values.values()):
                envs = [env for env, its_value in sweep.values.items() if its_value == value]
                part = beside_baseline(metric, envs)
                name = f"{metric_name(metric.attrs['tool'], str(metric.name))}, {setting} {value}"
                parts.append(part.assign_attrs(long_name=name, part=value))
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
        if len(rows := self.overheads()):
            plot = plots.forest(rows, styles=self.page.styles, tools=self.tools)
            self.plots.append(self.page.show.figure(plot, name))
        return self

    def verdicts(self, metrics: Sequence[xr.DataArray] | None = None) -> pd.DataFrame:
        """Compare these metrics with their baselines, allowing for failed trials.

        Parameters
        ----------
        metrics : sequence of xarray.DataArray, optional
            By default all of this selection's.

        Returns
        -------
        pandas.DataFrame
            Rows of `compare`.
        """
        from chpce_lab.report.selection.verdicts import verdicts_of

        if metrics is not None:
            return verdicts_of(self.page, metrics)
        if self._verdicts is None:
            self._verdicts = verdicts_of(self.page, self.metrics)
        return self._verdicts.copy()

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
        benchmarks = dict.fromkeys(metric.attrs["benchmark"] for metric in metrics)
        return [cell for cell in self.page.cells_of(*benchmarks) if cell.id in used]

    @property
    def _look(self) -> dict[str, Any]:
        return {"styles": self.page.styles, "summary": self.page.summary}

    def _present(
        self,
        metric: xr.DataArray,
        plot: plots.Plot,
        compared: xr.DataArray | xr.Dataset,
        kind: str = "",
    ) -> None:
        from chpce_lab.analysis import compare

        self.page.present(metric, plot, compare(compared, summary=self.page.summary), kind)
        self.plots.append(plot)


def _slug(title: str) -> str:
    return "-".join(title.lower().split())
