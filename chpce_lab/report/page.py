"""What a notebook calls: find results by their tool, and show them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING

from chpce_lab.analysis.traits import traits
from chpce_lab.plots.subsystems import APPLICATION, subsystem
from chpce_lab.report.content.hints import how_to_measure
from chpce_lab.report.metric_selection import MetricSelection
from chpce_lab.report.presenter import Presenter
from chpce_lab.report.selection.arrays import OF_THE_DATASET, beside_baseline, without_holes
from chpce_lab.report.selection.sweeps import sweep_of
from chpce_lab.store.reads import recorded

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_OWN_PROGRAM = """\
benchmarks:
  - mysolver:
      command: [./solver, --threads, "{threads}"]
      metrics:
        elapsed: {regex: 'elapsed (\\S+)', unit: s, better: lower}"""


class Page(Presenter):
    """One notebook's view of a store: it selects results, notes what is absent, and saves figures.

    The analysis is the notebook's own: `find` gives DataArrays, for `plots` and `compare`.

    Parameters
    ----------
    store : Store or path, optional
        By default $CHPCE_STORE, else ./results, else the sample data.
    baseline : str, optional
        The environment that the others are compared with. By default each study's own.
    envs, arch, threads : optional
        What to keep: one value, a list, or text with commas. The baseline is always kept.
    summary : {"median", "iqr", "mean"}
        What a marker and its bar show, as in `summarize`.
    out : path, optional
        A folder in which every figure and table that is shown is also saved.

    Attributes
    ----------
    store : Store
        The opened store.
    tools : dict of str to str
        The tool of each selected benchmark.
    show : Display
        Shows a figure, table or sentences of your own.

    Examples
    --------
    >>> page = Page("data/sample", envs="chpce", threads=2)
    >>> [metric.name for metric in page.find("micro-stream")]
    ['triad']
    """

    def find(self, *wanted: str, over: str = "", entry: str = "") -> MetricSelection:
        """Find metrics by tool and name. If there are none, show how to measure them.

        Parameters
        ----------
        *wanted : str
            Patterns of the form `tool:metric`, in which `*` stands for any text. A tool alone
            gives its headline metrics.
        over : str, optional
            Keep only the metrics that were measured at several values of this dimension.
        entry : str, optional
            The lines of a study to suggest if nothing matches. By default they name the tools.

        Returns
        -------
        MetricSelection
            The metrics, which may be none.
        """
        return self._found(lambda page: page._swept(over, *wanted), wanted, entry, over)

    def own_programs(self, besides: Sequence[str] = ()) -> MetricSelection:
        """Find the headline metrics of the user's commands, of applications and of plug-ins.

        Parameters
        ----------
        besides : sequence of str
            Tools to leave out, because the notebook shows them elsewhere.

        Returns
        -------
        MetricSelection
            The metrics, which may be none.
        """
        return self._found(lambda page: page._own(*besides), [], _OWN_PROGRAM, "regex")

    def among(
        self, settings: str | Sequence[str], *wanted: str, entry: str = ""
    ) -> MetricSelection:
        """Find metrics for the baseline and the environments that differ in a setting.

        Parameters
        ----------
        settings : str or sequence of str
            Settings of an environment, such as `network`.
        *wanted : str
            Patterns of the form `tool:metric`, as in `find`.
        entry : str, optional
            The lines of a study to suggest if nothing matches.

        Returns
        -------
        MetricSelection
            The metrics, without the other environments.
        """
        names = [settings] if isinstance(settings, str) else settings
        return self._found(lambda page: page._differing([*names], *wanted), wanted, entry, names[0])

    def by_setting(
        self, settings: str | Sequence[str], *wanted: str, entry: str = ""
    ) -> MetricSelection:
        """Find metrics as `among` does, and draw them against each setting that varies.

        Parameters
        ----------
        settings : str or sequence of str
            Settings of an environment, such as `network`.
        *wanted : str
            Patterns of the form `tool:metric`, as in `find`.
        entry : str, optional
            The lines of a study to suggest if nothing matches.

        Returns
        -------
        MetricSelection
            The metrics. Its `plots` are the figures.
        """
        found = self.among(settings, *wanted, entry=entry)
        for name in [settings] if isinstance(settings, str) else settings:
            found.against_setting(name)
        return found

    @recorded
    def metrics(self, *wanted: str) -> list[xr.DataArray]:
        """Find metrics as `find` does, but show nothing if there are none.

        Parameters
        ----------
        *wanted : str
            Patterns of the form `tool:metric`, as in `find`.

        Returns
        -------
        list of xarray.DataArray
            The metrics, with the attrs `benchmark` and `tool`. They also have their study's
            `baseline` and `margin`, which `compare` then takes.
        """
        found = {
            (metric.attrs["benchmark"], part, metric.name): metric
            for pattern in wanted
            for part, metric in self._matching(*pattern.split(":", 1))
        }
        return list(found.values())

    @cached_property
    def unselected(self) -> Page:
        """The same page without its selection of `envs`, `arch` and `threads`."""
        return Page(self.store, self._named_baseline) if self.selection else self

    @recorded
    def history(self, since: object = None) -> pd.DataFrame:
        """Return the selected rows of `history`, for the benchmarks that were measured again.

        Parameters
        ----------
        since : str or datetime, optional
            Leave out the results that started before this time.

        Returns
        -------
        pandas.DataFrame
            A row for each measurement. With a `baseline`, only those of the studies that have it.
        """
        from chpce_lab.analysis.history import columns, history
        from chpce_lab.analysis.table.missing import with_missing

        table = history(self.store, since=since)
        for name, wanted in self.selection.items():
            table = table[table[name].isin(wanted)]
        if self._named_baseline:
            table = table[table["against"] == self._named_baseline]
        repeated = table.loc[table[columns.ROW].duplicated(), "benchmark"]
        table = table[table["benchmark"].isin(repeated)]
        # Keep no trace of the other benchmarks, so that their trials do not rebuild the page.
        others = set(columns.row_dimensions(table)) - {"env", "arch", "threads"}
        table = table.drop(columns=[name for name in others if table[name].isna().all()])
        table[columns.ROW] = table[columns.ROW].rank(method="dense").astype(int)
        if table.empty:
            table = with_missing(table, [])
            table.attrs["warnings"] = []
        return table

    def _found(
        self,
        search: Callable[[Page], list[xr.DataArray]],
        wanted: Sequence[str],
        entry: str,
        key: str,
    ) -> MetricSelection:
        """Search this page, and say why if that finds nothing."""
        self.warn_in_notebook()
        if metrics := search(self):
            return MetricSelection(self, metrics)
        if self.selection and search(self.unselected):
            self.note_left_out()
        else:
            tools = [pattern.partition(":")[0] for pattern in wanted]
            self.show.note(*how_to_measure(tools, entry, key), kind="absent")
        return MetricSelection(self, [])

    @recorded
    def _swept(self, over: str, *wanted: str) -> list[xr.DataArray]:
        return [m for m in self.metrics(*wanted) if not over or m.sizes.get(over, 0) > 1]

    @recorded
    def _own(self, *besides: str) -> list[xr.DataArray]:
        from chpce_runners.instruments import INSTRUMENTS

        # An instrument's imported output is stored as a benchmark, and has its own pages.
        others = {*besides, *(name for name in INSTRUMENTS if traits(name).built_in)}
        tools = [
            tool
            for tool in dict.fromkeys(self.tools.values())
            if tool not in others and (subsystem(tool) == APPLICATION or not traits(tool).built_in)
        ]
        return self.metrics("command:*", *tools)

    @recorded
    def _differing(self, settings: list[str], *wanted: str) -> list[xr.DataArray]:
        # The cells are checked first, so that no dataset is loaded if nothing varies.
        varying = [name for name in settings if sweep_of(name, self._every_cell, "")]
        found, metrics = MetricSelection(self, self.metrics(*wanted) if varying else []), []
        for metric in found:
            baseline = metric.attrs["baseline"]
            sweeps = (sweep_of(name, found.cells([metric]), baseline) for name in varying)
            if envs := [env for sweep in sweeps if sweep for env in sweep.values]:
                metrics.append(beside_baseline(metric, envs))
        return metrics

    def _matching(self, tool: str, name: str = "") -> Iterator[tuple[int, xr.DataArray]]:
        for benchmark in (b for b, its_tool in self.tools.items() if fnmatchcase(its_tool, tool)):
            for part, dataset in enumerate(self._comparable(benchmark)):
                about = {attr: dataset.attrs.get(attr, "") for attr in OF_THE_DATASET}
                for metric in _metrics_of(dataset, name):
                    yield part, without_holes(metric).assign_attrs(about)


def _metrics_of(dataset: xr.Dataset, pattern: str) -> Iterator[xr.DataArray]:
    """Yield the metrics that match and have values. No pattern stands for the headline ones."""
    from chpce_lab.store.datasets.steps import step_coordinate

    # Each keeps only its own printed precision: hundreds of coordinates would slow every step.
    steps = {n: c for n in dataset.data_vars if (c := step_coordinate(n)) in dataset.coords}
    bare = dataset.drop_vars(list(steps.values()))
    for name, metric in bare.data_vars.items():
        matches = fnmatchcase(str(name).lower(), pattern.lower())
        if (matches if pattern else metric.attrs["headline"]) and metric.variable.count():
            own = {steps[name]: dataset.variables[steps[name]]} if name in steps else {}
            yield metric.assign_coords(own)
