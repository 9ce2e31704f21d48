"""Reading a store."""

from __future__ import annotations

import logging
import os
from itertools import groupby
from typing import TYPE_CHECKING, Any

from chpce_lab.errors import SelectionError, StoreError, suggest
from chpce_lab.paths import expanded
from chpce_lab.store.folder import open_folder
from chpce_lab.store.journal import segment_sizes, without_collection
from chpce_lab.store.lost_output import lost_output
from chpce_lab.store.raw import read_outputs
from chpce_lab.store.reads import recorded
from chpce_lab.store.records import StudyRun
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.store.studies import Studies
from chpce_runners.system.cache import digest

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

# Increase this when datasets are built differently, so that older NetCDF files count as stale.
_DATASET_LAYOUT = 3
_ORIGIN = ("benchmark", "tool")
# A smaller journal is quicker to read than its NetCDF copy, which takes at least 0.2 s.
_COPIES_PAY_FROM_BYTES = 2_000_000

log = logging.getLogger(__name__)


class Store:
    """The results in a folder.

    Reading changes nothing, and sees what a running study adds.

    Parameters
    ----------
    path : path
        The store's folder.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = expanded(path)
        self._folder = open_folder(self.path.absolute())
        self.opened_with = [str(self._folder.root)]
        self._results: dict[str, tuple[object, BenchmarkResults]] = {}
        self._studies_read: tuple[object, Studies] | None = None

    def __repr__(self) -> str:
        return f"<Store {self.path}: {', '.join(self.benchmarks()) or 'no results'}>"

    @recorded
    def benchmarks(self) -> list[str]:
        """List the benchmarks that have trials.

        Returns
        -------
        list of str
            Their names, sorted.
        """
        return self._folder.benchmarks()

    @property
    @recorded
    def baseline(self) -> str | None:
        """The baseline of the latest study."""
        runs = self._studies().runs
        return runs[-1].baseline if runs else None

    @property
    @recorded
    def margin(self) -> float | None:
        """The margin of the latest study."""
        runs = self._studies().runs
        return runs[-1].margin if runs else None

    @property
    def damage(self) -> list[str]:
        """A message for each record that cannot be read. Everything else is still used."""
        found = [line for name in self.benchmarks() for line in self.results(name).damage]
        return self._studies().damage + found

    @property
    def unfinished(self) -> list[str]:
        """A message for each file that ends within a record, as a kill or a full disk leaves it."""
        found = [line for name in self.benchmarks() for line in self.results(name).unfinished]
        return self._studies().unfinished + found

    @property
    @recorded
    def lost_output(self) -> list[str]:
        """A message for each cause of missing raw output. The trials' values are not affected."""
        trials = (trial for name in self.benchmarks() for trial in self.results(name).trials)
        return lost_output(self._folder, trials)

    def dataset(self, benchmark: str, /, **select: Any) -> xr.Dataset:
        """Return one benchmark's results as a dataset.

        Parameters
        ----------
        benchmark : str
            Its name in the study.
        **select
            A value, or a list of values, to keep of a dimension, a parameter or `binary`. If a
            changed binary, parameter or setting left several variants, `variant=0` is the newest.

        Returns
        -------
        xarray.Dataset
            One variable for each metric, over env, arch, threads, the swept parameters and rep.

        Raises
        ------
        SelectionError
            If nothing matches, several variants do, or the dataset would be too large.

        Examples
        --------
        >>> from chpce_lab.shipped import shipped
        >>> store = open_store(shipped("data") / "sample")
        >>> triad = store.dataset("micro-stream", threads=1)["triad"]
        >>> triad.dims, triad.attrs["better"]
        (('env', 'arch', 'threads', 'rep'), 'higher')
        """
        found = self.datasets(benchmark, all_variants=True, **select)
        if len(found) == 1:
            return found[0]
        variants = {ds.attrs["variant_number"]: ds.attrs["variant"] for ds in found}
        if len(variants) > 1:
            listing = "; ".join(f"variant={number} ({label})" for number, label in variants.items())
            raise SelectionError(
                f"{benchmark} has results that must not be pooled: {listing}. "
                f"Select one, as in dataset({benchmark!r}, variant=0), which is the newest."
            )
        if found:
            raise SelectionError(
                f"{benchmark} is too large for one dataset. Select values of "
                f"{', '.join(map(str, found[0].dims))}, or take it in parts from datasets()."
            )
        raise SelectionError(f"{benchmark} has no finished round yet. See `chpce status`.")

    @recorded
    def datasets(
        self, benchmark: str | None = None, /, *, all_variants: bool = False, **select: Any
    ) -> list[xr.Dataset]:
        """Return the datasets of one benchmark, or of all.

        Parameters
        ----------
        benchmark : str, optional
            By default, every benchmark that has results for `select`.
        all_variants : bool
            Also return the variants that a changed binary, parameter or setting has replaced.
        **select
            As for `dataset`.

        Returns
        -------
        list of xarray.Dataset
            A benchmark that is too large for one dataset comes in several parts.
        """
        names = self.benchmarks()
        if benchmark is not None:
            if benchmark not in names:
                remedy = suggest(benchmark, names)
                raise SelectionError(f"{self.path} has no benchmark {benchmark!r}. {remedy}")
            names = [benchmark]
        found, refusals = [], []
        for name in names:
            try:
                found += self._datasets_of(name, select)
            except SelectionError as refusal:
                refusals.append(refusal)
        if refusals and not found:
            raise refusals[0]
        if all_variants or "variant" in select:
            return found
        return [dataset for dataset in found if dataset.attrs["variant_number"] == 0]

    def by_study(self, datasets: list[xr.Dataset], /, **select: Any) -> list[xr.Dataset]:
        """Return the datasets that `compare` judges: each study's cells under its own settings.

        Parameters
        ----------
        datasets : list of xarray.Dataset
            From `datasets` with `all_variants`.
        **select
            What they were selected by.

        Returns
        -------
        list of xarray.Dataset
            A benchmark's datasets stay as they are if its newest variant suits every study.
            Otherwise each study has its own, which also counts as variant 0.
        """
        from chpce_lab.store.datasets.by_study import by_study

        studies, found = self._studies(), []
        for name, of_one in groupby(datasets, lambda dataset: dataset.attrs["benchmark"]):
            runs, current = studies.of_benchmark(name), studies.current()
            found += by_study(list(of_one), self.results(name), runs, current, select)
        return found

    def trials(self) -> pd.DataFrame:
        """List every trial with its status and provenance.

        Returns
        -------
        pandas.DataFrame
            One row for each trial, in the order in which they started. Only timed trials have a
            `rep`.
        """
        from chpce_lab.store.tables import trial_table

        with without_collection():
            return trial_table(map(self.results, self.benchmarks()))

    def progress(self) -> pd.DataFrame:
        """Tell how far the latest run of each study has come.

        Returns
        -------
        pandas.DataFrame
            One row for each cell. Its `state` is `done`, `incomplete` or `skipped`, and `note`
            gives the reason.
        """
        from chpce_lab.store.tables import progress_table

        return progress_table(self._studies(), self.results)

    def latest_runs(self) -> list[StudyRun]:
        """Return the record of each study's latest start.

        Returns
        -------
        list of StudyRun
        """
        return self._studies().current()

    def study_runs(self) -> list[StudyRun]:
        """Return the record of every start of a study, oldest first.

        Returns
        -------
        list of StudyRun
        """
        return list(self._studies().runs)

    def dropped_environments(self) -> set[str]:
        """Return the envs that a study once had, and that no study's latest run has.

        Returns
        -------
        set of str
        """
        studies = self._studies()
        now = {planned.env for run in studies.current() for planned in run.wants}
        return {planned.env for run in studies.runs for planned in run.wants} - now

    @recorded
    def output(self, trial: str) -> dict[str, str]:
        """Return the raw output of a trial.

        Parameters
        ----------
        trial : str
            Its id, from the column `trial` of `trials()`.

        Returns
        -------
        dict of str to str
            The text of `stdout`, `stderr` and each collected file.
        """
        for name in self.benchmarks():
            for record in self.results(name).trials:
                if record["id"] == trial:
                    if record.get("output_lost"):
                        raise StoreError(
                            f"The raw output of {trial} was missing from the store that it was "
                            "merged from. Merge a whole copy of that store to get it back."
                        )
                    return read_outputs(self._folder.raw_file(record["raw"]), record["outputs"])
        raise SelectionError(
            f"{self.path} has no trial {trial!r}. `chpce status` lists failed ones."
        )

    def write_netcdf(self) -> None:
        """Bring the NetCDF files in `datasets/` up to date with the journal."""
        from chpce_lab.store.datasets.netcdf import read_copies, write_copies

        for name in self.benchmarks():
            state = self._state(name)
            if read_copies(self._folder, name, state) is None:
                write_copies(self._folder, name, self._build(name, {}), state)

    def results(self, benchmark: str) -> BenchmarkResults:
        """Return a benchmark's journal, which is read again whenever it has grown.

        Parameters
        ----------
        benchmark : str
            Its name in the study.

        Returns
        -------
        BenchmarkResults
        """
        sizes = segment_sizes(self._folder.journal(benchmark))
        if benchmark not in self._results or self._results[benchmark][0] != sizes:
            with without_collection():
                self._results[benchmark] = sizes, BenchmarkResults(self._folder, benchmark)
        return self._results[benchmark][1]

    def _studies(self) -> Studies:
        sizes = segment_sizes(self._folder.studies)
        if not self._studies_read or self._studies_read[0] != sizes:
            self._studies_read = sizes, Studies(self._folder)
        return self._studies_read[1]

    def _state(self, benchmark: str) -> str:
        runs = [run.id for run in self._studies().of_benchmark(benchmark)]
        return digest(_DATASET_LAYOUT, segment_sizes(self._folder.journal(benchmark)), runs)

    def _datasets_of(self, benchmark: str, select: dict[str, Any]) -> list[xr.Dataset]:
        size = sum(size for _, size in segment_sizes(self._folder.journal(benchmark)))
        copies = None
        if not select and size >= _COPIES_PAY_FROM_BYTES:
            from chpce_lab.store.datasets.netcdf import read_copies

            copies = read_copies(self._folder, benchmark, self._state(benchmark))
        datasets = copies or self._build(benchmark, select)
        # A metric that is taken out of its dataset must still know what names it in a figure.
        for dataset in datasets:
            for name in dataset.data_vars:
                dataset.variables[name].attrs |= {key: dataset.attrs[key] for key in _ORIGIN}
        return datasets

    def _build(self, benchmark: str, select: dict[str, Any]) -> list[xr.Dataset]:
        from chpce_lab.store.datasets.build import build_datasets

        runs = self._studies().of_benchmark(benchmark)
        with without_collection():
            return build_datasets(self.results(benchmark), runs, select)


def open_store(path: str | os.PathLike[str]) -> Store:
    """Open the results in a folder for reading.

    Parameters
    ----------
    path : path
        The folder that was given to `chpce run` or `chpce import` as `--store`.

    Returns
    -------
    Store

    Raises
    ------
    StoreError
        If the folder is not a store that this version can read.

    Examples
    --------
    >>> from chpce_lab.shipped import shipped
    >>> open_store(shipped("data") / "sample").baseline
    'baremetal'
    """
    store = Store(path)
    log.info("Opened the store %s.", store.path.absolute())
    return store
