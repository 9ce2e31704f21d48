"""The part of a store that a notebook's parameters choose."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chpce_lab.errors import LabError, SelectionError, suggest
from chpce_lab.report.display import Display
from chpce_lab.shipped import shipped
from chpce_lab.store import Store, open_store
from chpce_lab.store.folder import is_store
from chpce_lab.store.reads import recorded, recorded_property, unrecorded
from chpce_lab.store.records import Cell

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from chpce_lab.plots import Style

STORE_VARIABLE = "CHPCE_STORE"
_SUMMARIES = ("median", "iqr", "mean")
StoreLike = Store | str | os.PathLike[str]


def default_store() -> Path:
    """Return the store that $CHPCE_STORE names, else ./results, else the sample data."""
    if named := os.environ.get(STORE_VARIABLE):
        return Path(named)
    usual = Path("results")
    sample = shipped("data") / "sample"
    return sample if is_store(sample) and not is_store(usual) else usual


class Scope:
    """A notebook's parameters, checked against its store. `Page` describes them.

    Datasets and tables are computed on first use, so that an empty page need not import pandas.
    A report rebuilds a page when the result of a recorded call changes. So a page on one topic
    avoids `tools`, `cells`, `verdicts` and `trials`, and private caches are read only inside
    recorded calls.
    """

    def __init__(
        self,
        store: StoreLike | None = None,
        baseline: object = None,
        envs: object = None,
        arch: object = None,
        threads: object = None,
        summary: str = "median",
        out: str | os.PathLike[str] | None = None,
    ) -> None:
        self.show = Display(out)
        self.store = store if isinstance(store, Store) else open_store(store or default_store())
        if summary not in _SUMMARIES:
            raise LabError(f"There is no summary {summary!r}. {suggest(str(summary), _SUMMARIES)}")
        self.summary = summary
        with unrecorded():
            self._every_cell = [
                cell for name in self.store.benchmarks() for cell in self._measured_cells(name)
            ]
        named = None if baseline is None else self._known("env", [baseline])
        self._named_baseline: str | None = named[0] if named else None
        wanted = {"env": envs, "arch": arch, "threads": threads}
        self.selection = {
            name: values for name, given in wanted.items() if (values := self._known(name, given))
        }
        chosen = [self.selection.get(name) for name in wanted]
        self.opened_with = [str(self.store.path.absolute()), self._named_baseline, *chosen, summary]
        self._datasets: dict[str, list[xr.Dataset]] = {}
        self._baselines: dict[str, str] = {}

    @recorded_property
    def tools(self) -> dict[str, str]:
        """The tool of each selected benchmark."""
        return {cell.benchmark: cell.tool for cell in self._chosen(self.selection)}

    @recorded_property
    def baseline(self) -> str:
        """The baseline that was asked for, else the latest study's, else what `compare` takes."""
        measured = [cell.env for cell in self._every_cell]
        for name in (self._named_baseline, self.store.baseline):
            if name in measured:
                return str(name)
        return str(next(iter([*self.verdicts["against"], *measured]))) if measured else ""

    @recorded
    def baseline_of(self, benchmark: str) -> str:
        """Return a benchmark's baseline. Studies that share a store may each have their own.

        Parameters
        ----------
        benchmark : str
            The benchmark's name in the store.

        Returns
        -------
        str
            The environment.
        """
        if benchmark not in self._baselines:
            self._baselines[benchmark] = self._named_baseline or self._own_baseline(benchmark)
        return self._baselines[benchmark]

    @recorded_property
    def cells(self) -> list[Cell]:
        """The chosen cells, with their baselines'."""
        baselines = self.verdicts["against"].tolist() if "env" in self.selection else []
        chosen = self._chosen(self._with_envs(baselines or [self.baseline]))
        return [cell for cell in chosen if cell.benchmark in self.tools]

    @recorded
    def cells_of(self, *benchmarks: str) -> list[Cell]:
        """Return the chosen cells of some benchmarks, with their baselines'.

        Parameters
        ----------
        *benchmarks : str
            Their names in the store.

        Returns
        -------
        list of Cell
            Each benchmark's cells, oldest first.
        """
        return [
            cell
            for benchmark in benchmarks
            for cell in self._chosen(self._with_envs([self.baseline_of(benchmark)]))
            if cell.benchmark == benchmark
        ]

    @recorded
    def datasets(self, benchmark: str) -> list[xr.Dataset]:
        """Return the selected part of a benchmark's newest results.

        Parameters
        ----------
        benchmark : str
            The benchmark's name in the store.

        Returns
        -------
        list of xarray.Dataset
            Usually one. Results that are too large for one dataset are split.
        """
        if benchmark not in self._datasets:
            parts = [self.narrowed(dataset) for dataset in self.store.datasets(benchmark)]
            self._datasets[benchmark] = [part for part in parts if all(part.sizes.values())]
        return self._datasets[benchmark]

    def narrowed(self, dataset: xr.Dataset) -> xr.Dataset:
        """Apply the selection of `env`, `arch` and `threads` to any dataset.

        Parameters
        ----------
        dataset : xarray.Dataset
            It need not have all of these dimensions.

        Returns
        -------
        xarray.Dataset
            The selected part, with the baseline.
        """
        wanted = self._with_envs([self._baseline_in(dataset)] if "env" in self.selection else [])
        chosen = {name: values for name, values in wanted.items() if name in dataset.dims}
        return dataset.isel({n: dataset[n].isin(values).to_numpy() for n, values in chosen.items()})

    def _comparable(self, benchmark: str) -> list[xr.Dataset]:
        """Return datasets of which `compare` gives any part the verdicts that the store has."""
        datasets = self.datasets(benchmark)
        runs = self.store.latest_runs()
        studies = [run for run in runs if any(want.benchmark == benchmark for want in run.wants)]
        if len({(run.baseline, run.margin) for run in studies}) > 1:
            judged = self.store.by_study(self.store.datasets(benchmark, all_variants=True))
            parts = (self.narrowed(ds) for ds in judged if not ds.attrs["variant_number"])
            datasets = [part for part in parts if all(part.sizes.values())]
        return [
            dataset.assign_attrs(
                baseline=self._baseline_in(dataset),
                margin=dataset.attrs.get("margin") or self.store.margin or 0,
            )
            for dataset in datasets
        ]

    def _baseline_in(self, dataset: xr.Dataset) -> str:
        benchmark = dataset.attrs.get("benchmark")
        if not self._named_baseline and "tool" in dataset.attrs and dataset.attrs.get("baseline"):
            return str(dataset.attrs["baseline"])
        return self.baseline_of(benchmark) if benchmark else self.baseline

    def _own_baseline(self, benchmark: str) -> str:
        for run in reversed(self.store.study_runs()):
            if any(want.benchmark == benchmark for want in run.wants):
                return run.baseline
        table = self.verdicts
        return str(next(iter(table.loc[table["benchmark"] == benchmark, "against"]), self.baseline))

    @cached_property
    def _all_verdicts(self) -> pd.DataFrame:
        from chpce_lab.analysis import compare

        if not self.tools:
            return compare(self.store).iloc[:0]
        return compare(
            self.store, self._named_baseline, select=self.selection, summary=self.summary
        )

    @recorded_property
    def sweep_verdicts(self) -> pd.DataFrame:
        """The rows of `compare` for the studies that had one environment and a sweep."""
        table = self._all_verdicts
        return table[table["benchmark"].isin(table.attrs["swept"])]

    @recorded_property
    def verdicts(self) -> pd.DataFrame:
        """The rows of `compare` between environments, for the whole selection, so pages agree."""
        table = self._all_verdicts.drop(self.sweep_verdicts.index).reset_index(drop=True)
        table.attrs |= {"along": "env", "swept": {}}
        baselines = set(table["against"])
        emulated = {cell.emulated for cell in self._every_cell if cell.env in baselines}
        table.attrs["emulated_baseline"] = emulated == {True}
        return table

    @recorded_property
    def trials(self) -> pd.DataFrame:
        """The trials of the chosen cells."""
        trials = self.store.trials()
        return trials[trials["cell"].isin([cell.id for cell in self.cells])]

    @recorded_property
    def styles(self) -> dict[str, Style]:
        """A colour and marker for every env of the store, whatever is selected."""
        from chpce_lab.plots import env_styles

        measured = sorted({cell.env for cell in self._every_cell})
        first = self._named_baseline or ("baremetal" if "baremetal" in measured else self.baseline)
        planned = [want.env for run in self.store.latest_runs() for want in run.wants]
        in_order = [first, *planned, *measured]
        together: dict[str, set[str]] = {}
        for cell in self._every_cell:
            together.setdefault(cell.benchmark, set()).add(cell.env)
        return env_styles((env for env in in_order if env in measured), together.values())

    def _measured_cells(self, benchmark: str) -> list[Cell]:
        """Return a benchmark's cells oldest first, so that later settings replace earlier ones."""
        results = self.store.results(benchmark)
        by_age = sorted(results.counted, key=lambda cell: results.counted[cell][-1]["started"])
        return [results.cells[cell] for cell in by_age]

    def _with_envs(self, envs: Iterable[str]) -> dict[str, list[Any]]:
        if "env" not in self.selection:
            return self.selection
        return self.selection | {"env": [*dict.fromkeys(envs), *self.selection["env"]]}

    def _chosen(self, selection: Mapping[str, list[Any]]) -> list[Cell]:
        return [
            cell
            for cell in self._every_cell
            if all(getattr(cell, name) in values for name, values in selection.items())
        ]

    def _known(self, name: str, given: object) -> list[Any]:
        """Parse one value, a list or text with commas. Refuse a value that the store lacks."""
        known = {str(getattr(cell, name)): getattr(cell, name) for cell in self._every_cell}
        if given is None or not known:
            return []
        if isinstance(given, str) and given not in known:
            given = [part.strip() for part in given.split(",") if part.strip()]
        several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        texts = list(map(str, several))
        for text in texts:
            if text not in known:
                remedy = suggest(text, known)
                raise SelectionError(f"{self.store.path} has no {name} {text!r}. {remedy}")
        return [known[text] for text in texts]
