"""Reading a store."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from chpce_lab.errors import SelectionError, suggest
from chpce_lab.paths import expanded
from chpce_lab.store.folder import open_folder
from chpce_lab.store.journal import segment_sizes, without_collection
from chpce_lab.store.raw import read_outputs
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.store.studies import Studies
from chpce_runners.system.cache import digest

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

# Raise it when datasets are built differently, so that older NetCDF files count as stale.
_DATASET_LAYOUT = 2
# A smaller journal is read sooner than its NetCDF copy, which takes about 0.2 s at any size.
_COPIES_PAY_FROM_BYTES = 2_000_000


class Store:
    """The results in a folder. Reading changes nothing, and sees what a running study adds."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = expanded(path)
        self._folder = open_folder(self.path.absolute())
        self._results: dict[str, tuple[object, BenchmarkResults]] = {}
        self._studies_read: tuple[object, Studies] | None = None

    def __repr__(self) -> str:
        return f"<Store {self.path}: {', '.join(self.benchmarks()) or 'no results'}>"

    def benchmarks(self) -> list[str]:
        """Return the names of the benchmarks that have trials."""
        return self._folder.benchmarks()

    @property
    def baseline(self) -> str | None:
        """The baseline of the latest study."""
        runs = self._studies().runs
        return runs[-1].baseline if runs else None

    @property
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

    def dataset(self, benchmark: str, /, **select: Any) -> xr.Dataset:
        """Return one variable per metric over env, arch, threads, rep and the swept parameters.

        `select` keeps the given values of a dimension or parameter, or of `binary`. Where a changed
        binary, parameter or setting left several variants, `variant=0` takes the newest.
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

    def datasets(
        self, benchmark: str | None = None, /, *, all_variants: bool = False, **select: Any
    ) -> list[xr.Dataset]:
        """Return the newest dataset of one benchmark or of each, or all of their variants.

        A benchmark that is too large for one dataset comes in parts. Over all benchmarks, those
        that have nothing for `select` are passed over.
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

    def trials(self) -> pd.DataFrame:
        """Return one row per trial, with its status and provenance. Only timed ones have a rep."""
        from chpce_lab.store.tables import trial_table

        with without_collection():
            return trial_table(map(self.results, self.benchmarks()))

    def progress(self) -> pd.DataFrame:
        """Return how far each cell of each study has come: done, incomplete or skipped."""
        from chpce_lab.store.tables import progress_table

        return progress_table(self._studies(), self.results)

    def dropped_environments(self) -> set[str]:
        """Return the envs that a study once had, and that no study's latest run has."""
        studies = self._studies()
        now = {want.env for run in studies.current() for want in run.wants}
        return {want.env for run in studies.runs for want in run.wants} - now

    def output(self, trial: str) -> dict[str, str]:
        """Return a trial's `stdout`, `stderr` and collected files, by its id in `trials()`."""
        for name in self.benchmarks():
            for record in self.results(name).trials:
                if record["id"] == trial:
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
        """Return a benchmark's journal as it is now."""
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
        if select or size < _COPIES_PAY_FROM_BYTES:
            return self._build(benchmark, select)
        from chpce_lab.store.datasets.netcdf import read_copies

        copies = read_copies(self._folder, benchmark, self._state(benchmark))
        return copies or self._build(benchmark, select)

    def _build(self, benchmark: str, select: dict[str, Any]) -> list[xr.Dataset]:
        from chpce_lab.store.datasets.build import build_datasets

        runs = self._studies().of_benchmark(benchmark)
        with without_collection():
            return build_datasets(self.results(benchmark), runs, select)


def open_store(path: str | os.PathLike[str]) -> Store:
    """Open the results in a folder for reading."""
    return Store(path)
