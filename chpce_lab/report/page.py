"""What a notebook calls: find results by their tool, and show them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from chpce_lab.analysis.traits import traits
from chpce_lab.plots.subsystems import APPLICATION, subsystem
from chpce_lab.report.content.hints import how_to_measure
from chpce_lab.report.metric_selection import MetricSelection
from chpce_lab.report.selection.arrays import beside_baseline, without_holes
from chpce_lab.report.selection.scope import Scope
from chpce_lab.report.selection.sweeps import sweep_of
from chpce_lab.shipped import shipped

if TYPE_CHECKING:
    import xarray as xr

_OWN_PROGRAM = """\
benchmarks:
  - mysolver:
      command: [./solver, --threads, "{threads}"]
      metrics:
        elapsed: {regex: 'elapsed (\\S+)', unit: s, better: lower}"""
_SAMPLE = (
    "This is the sample data: tiny problems on one virtual machine with 2 cores, whose two hosts "
    "share those cores and have no wire between them. It is no guide to what a cluster will do; "
    "data/sample/README.md says why."
)


class Page(Scope):
    """One notebook's view of a store: it finds results by their tool, and shows them.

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
        metrics = self.metrics(*wanted)
        if over:
            metrics = [metric for metric in metrics if metric.sizes.get(over, 0) > 1]
        if not metrics:
            self.absent(_tools(wanted), entry, over)
        return MetricSelection(self, metrics)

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
        from chpce_runners.instruments import INSTRUMENTS

        # An instrument's imported output is stored as a benchmark, and has its own pages.
        others = {*besides, *(name for name in INSTRUMENTS if traits(name).built_in)}
        tools = [
            tool
            for tool in self.tools.values()
            if tool not in others and (subsystem(tool) == APPLICATION or not traits(tool).built_in)
        ]
        if not (metrics := self.metrics("command:*", *tools)):
            self.absent([], _OWN_PROGRAM, "regex")
        return MetricSelection(self, metrics)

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
        # The cells are checked first, so that no dataset is loaded if nothing varies.
        varying = [name for name in names if sweep_of(name, self.cells, "")]
        found, metrics = MetricSelection(self, self.metrics(*wanted) if varying else []), []
        for metric in found:
            baseline = metric.attrs["baseline"]
            sweeps = (sweep_of(name, found.cells([metric]), baseline) for name in varying)
            if envs := [env for sweep in sweeps if sweep for env in sweep.values]:
                metrics.append(beside_baseline(metric, envs))
        if not metrics:
            self.absent(_tools(wanted), entry, names[0])
        return MetricSelection(self, metrics)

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

    def metrics(self, *wanted: str) -> list[xr.DataArray]:
        """Find metrics as `find` does, but show nothing if there are none.

        Parameters
        ----------
        *wanted : str
            Patterns of the form `tool:metric`, as in `find`.

        Returns
        -------
        list of xarray.DataArray
            The metrics, with the attributes `benchmark`, `tool` and `baseline`.
        """
        found = {
            (metric.attrs["benchmark"], part, metric.name): metric
            for pattern in wanted
            for part, metric in self._matching(*pattern.split(":", 1))
        }
        return list(found.values())

    def absent(self, tools: Sequence[str], entry: str = "", key: str = "") -> None:
        """Show a note that the store has no results for a figure, and how to measure them.

        Parameters
        ----------
        tools : sequence of str
            The tools, or patterns, that would fill the figure.
        entry : str, optional
            The lines of a study to suggest. By default they name the tools.
        key : str, optional
            A word that a shipped study must contain to be suggested.
        """
        self.show.note(*how_to_measure(tools, entry, key), kind="absent")

    def warn_of_sample(self) -> None:
        """Show the limits of the sample data, if that is the store."""
        if self.store.path.resolve() == (shipped("data") / "sample").resolve():
            self.show.sentences([_SAMPLE], "warning")

    def _matching(self, tool: str, name: str = "") -> Iterator[tuple[int, xr.DataArray]]:
        for benchmark in (b for b, its_tool in self.tools.items() if fnmatchcase(its_tool, tool)):
            for part, dataset in enumerate(self.datasets(benchmark)):
                about = {"benchmark": benchmark, "tool": dataset.attrs["tool"]}
                about["baseline"] = self.baseline_of(benchmark)
                for metric in dataset.data_vars.values():
                    matches = fnmatchcase(str(metric.name).lower(), name.lower())
                    if (matches if name else metric.attrs["headline"]) and metric.count():
                        yield part, without_holes(metric).assign_attrs(about)


def _tools(wanted: Sequence[str]) -> list[str]:
    return [pattern.partition(":")[0] for pattern in wanted]
