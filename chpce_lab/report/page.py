"""What a notebook calls: find results by their tool, and show them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from chpce_lab.plots.subsystems import APPLICATION, subsystem
from chpce_lab.plots.traits import traits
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
    """One notebook's view of a store. With `out`, every figure and table is also saved there."""

    def find(self, *wanted: str, over: str = "", entry: str = "") -> MetricSelection:
        """Return the metrics that match `tool:metric`; a bare `tool` gives its headline metrics.

        Both parts may have `*`. `over` keeps those measured at several values of that dimension.
        StoreLike there are none, the page says what would measure them: `entry`, or just the tools.
        """
        metrics = self.metrics(*wanted)
        if over:
            metrics = [metric for metric in metrics if metric.sizes.get(over, 0) > 1]
        if not metrics:
            self.absent(_tools(wanted), entry, over)
        return MetricSelection(self, metrics)

    def own_programs(self, besides: Sequence[str] = ()) -> MetricSelection:
        """Return the metrics of the user's commands, and of tools that no other notebook knows."""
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
        """Like `find`, for the baseline and the envs that differ in one of these settings."""
        names = [settings] if isinstance(settings, str) else settings
        # The journal alone tells whether it is worth loading any dataset.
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
        """Draw the matching metrics against each of these environment settings that varies."""
        found = self.among(settings, *wanted, entry=entry)
        for name in [settings] if isinstance(settings, str) else settings:
            found.against_setting(name)
        return found

    def metrics(self, *wanted: str) -> list[xr.DataArray]:
        """Return what `find` would, as plain arrays and without a word if there are none."""
        found = {
            (metric.attrs["benchmark"], part, metric.name): metric
            for pattern in wanted
            for part, metric in self._matching(*pattern.split(":", 1))
        }
        return list(found.values())

    def absent(self, tools: Sequence[str], entry: str = "", key: str = "") -> None:
        """Say that the store has nothing for a figure, and which study would fill it."""
        self.show.note(*how_to_measure(tools, entry, key), kind="absent")

    def warn_of_sample(self) -> None:
        """Say what the sample data cannot show, if that is the store."""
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
