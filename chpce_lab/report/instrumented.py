"""What the pages on counters and on profiles share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from chpce_lab.errors import SelectionError
from chpce_lab.report.page import Page

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

WHOLE_RUN = "all"
_SOURCES = {
    "hardware": "hardware counters",
    "software": "software timers and events",
    "multiplexed": "multiplexed hardware counters, scaled up from a share of the run",
    "simulated": "a cache simulator",
}


class InstrumentData:
    """A page's datasets of counters or of profiles, by benchmark."""

    def __init__(self, page: Page, kind: str, entry: str) -> None:
        self.page, self._entry = page, entry
        self.datasets: dict[str, xr.Dataset] = {}
        self._failed: list[str] = []
        if not page.tools:
            return
        from chpce_lab import profiles
        from chpce_lab.profiles.datasets.trials import PROFILERS, failures

        table = profiles.available(page.store)
        for benchmark in table.loc[table[kind] & table["benchmark"].isin(page.tools), "benchmark"]:
            try:
                dataset = page.narrowed(getattr(profiles, kind)(page.store, benchmark))
            except SelectionError as reason:
                page.show.sentences([str(reason)], "warning")
                continue
            if all(dataset.sizes.values()):
                self.datasets[benchmark] = dataset
        notes = (ds.attrs.get("notes", "").splitlines() for ds in self.datasets.values())

        def of_kind(instrument: str) -> bool:
            return (instrument in PROFILERS) == (kind == "profile")

        self._failed = [f for b in page.tools for f in failures(page.store, b, wanted=of_kind)]
        lines = (line for lines in (*notes, self._failed) for line in lines)
        page.show.sentences(dict.fromkeys(lines), "warning")

    def tables(
        self, make: Callable[[xr.Dataset], pd.DataFrame], phases: Sequence[str], lacking: str = ""
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        """Make a table for each benchmark and phase. If all are empty, show why.

        Parameters
        ----------
        make : callable
            Turns the dataset of one phase into a table.
        phases : sequence of str
            The phases to use. A benchmark with none of them gives its whole run.
        lacking : str
            The note to show if there are datasets, but no table has a row.

        Yields
        ------
        tuple of str and pandas.DataFrame
            A title and a table.
        """
        shown = False
        for benchmark, dataset in self.datasets.items():
            known = dataset["phase"].to_numpy().tolist()
            for phase in [name for name in phases if name in known] or [WHOLE_RUN]:
                if len(table := make(dataset.sel(phase=[phase]))):
                    shown = True
                    title = benchmark if phase == WHOLE_RUN else f"{benchmark} {phase}"
                    yield title, self._with_flags(benchmark, table)
        if self.datasets and lacking and not shown:
            self.page.show.note(lacking, kind="absent")
        elif not shown and not self._failed:
            self.page.absent([], self._entry, "instruments")

    def _with_flags(self, benchmark: str, table: pd.DataFrame) -> pd.DataFrame:
        cells = (cell for cell in self.page.cells if cell.benchmark == benchmark)
        crowded = {(cell.env, cell.arch, cell.threads) for cell in cells if cell.oversubscribed}
        places = zip(table["env"], table["arch"], table["threads"], strict=True)
        order = {env: rank for rank, env in enumerate(self.page.styles)}
        flagged = table.assign(
            simulated=table["source"] == "simulated",
            oversubscribed=[place in crowded for place in places],
            n=table["source"].map(_runs_by_source(self.datasets[benchmark])),
        )
        return flagged.sort_values("env", key=lambda envs: envs.map(order), kind="stable")


def _runs_by_source(dataset: xr.Dataset) -> dict[str, int]:
    """Count the runs of each source. A simulator runs once, and real counters several times."""
    present = next(iter(dataset.data_vars.values())).notnull()
    runs = present.any([dim for dim in present.dims if dim not in (*dataset["source"].dims, "rep")])
    sources = set(dataset["source"].to_numpy().flat)
    return {s: int(runs.sum("rep").where(dataset["source"] == s, 0).max()) for s in sources}


def settings_in(table: pd.DataFrame) -> list[str]:
    """Return the columns that say where a row was measured, other than `env`."""
    columns = list(table.columns)
    return [name for name in columns[: columns.index("phase")] if name != "env"]


def at_most_threads(table: pd.DataFrame) -> pd.DataFrame:
    """Keep each arch's rows of the most threads."""
    return table[table["threads"] == table.groupby("arch")["threads"].transform("max")]


def provenance(table: pd.DataFrame) -> str:
    """Say where a table's values come from, and from how many runs."""
    sources = [_SOURCES.get(source, source) for source in table["source"].unique()]
    runs = int(table["n"].max())
    count = "One run (n = 1)" if runs == 1 else f"Median of up to n = {runs} runs"
    return f"Source: {'; '.join(sources)}. {count}, apart from the timed ones."


def marked_envs(table: pd.DataFrame) -> pd.DataFrame:
    """Append flags such as `(emulated)` to the envs' names, for output that has no other marks."""
    flags = ("emulated", "simulated", "oversubscribed")
    marks = [", ".join(flag for flag in flags if row[flag]) for row in table.to_dict("records")]
    names = zip(table["env"], marks, strict=True)
    return table.assign(env=[f"{env} ({mark})" if mark else env for env, mark in names])
