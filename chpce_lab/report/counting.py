"""The figures and tables of a store's counters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from chpce_lab import plots
from chpce_lab.report.instrumented import (
    InstrumentData,
    at_most_threads,
    marked_envs,
    provenance,
    settings_in,
)
from chpce_lab.report.page import Page

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_ENTRY = "instruments: [papi]  # or perf; cachegrind simulates the caches where neither can count"
_CACHE_MISSES = r"l\d[di]?_misses"
_DATA_MISSES = r"l\dd?_misses"
_NO_CACHE_EVENTS = "No cache event was counted here. The instrument cachegrind simulates them."
_BARS = "Bars: the lowest and highest run."


class Counts(InstrumentData):
    """The figures and tables of a page's event counts.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """

    def __init__(self, page: Page) -> None:
        super().__init__(page, "counters", _ENTRY)

    def misses_by_level(self, *phases: str) -> None:
        """Draw the data and instruction misses of each cache level, at the most threads.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        for title, table in self.tables(_totals(_CACHE_MISSES), phases, _NO_CACHE_EVENTS):
            rows = at_most_threads(table).rename(columns={"event": "cache"})
            rows["cache"] = rows["cache"].map(_cache_name)
            self._draw(rows, "cache", settings_in(rows), f"{title}: cache misses", "misses")

    def misses_by_threads(self, *phases: str) -> None:
        """Draw each cache level's data misses against threads.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """

        def scaling(dataset: xr.Dataset) -> pd.DataFrame:
            table = _totals(_DATA_MISSES)(dataset)
            return table if table["threads"].nunique() > 1 else table.iloc[:0]

        lacking = "This takes cache events at several thread counts, as from threads: [1, 2, 4]."
        for title, table in self.tables(scaling, phases, lacking):
            panels = ["event", *(name for name in settings_in(table) if name != "threads")]
            table["event"] = table["event"].map(_cache_name)
            self._draw(table, "threads", panels, f"{title}: misses by threads", "misses")

    def events(self, *phases: str) -> None:
        """Draw the other counts, such as context switches and page faults.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        others = _totals(rf"(?!{_CACHE_MISSES}|l\d[di]?_accesses|instructions|.*cycles).*")
        lacking = "Only cache events were counted here. The instruments papi and perf count more."
        for title, table in self.tables(others, phases, lacking):
            rows = at_most_threads(table)
            rows = rows.assign(event=rows["event"].str.replace("_", " "))
            self._draw(rows, "event", settings_in(rows), f"{title}: events", "events")

    def rates(self, *phases: str) -> None:
        """Tabulate misses per thousand instructions, miss rates and instructions per cycle.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        lacking = "Rates take a count of instructions, from hardware counters or cachegrind."
        for title, table in self.tables(_analysis("counter_rates"), phases, lacking):
            rows = marked_envs(at_most_threads(table))
            keys = [*settings_in(rows), "quantity"]
            wide = rows.pivot_table("value", keys, "env", sort=False).reset_index()
            note = f"mpki: misses per thousand instructions. {provenance(rows)}"
            self.page.show.table(plots.Table(wide, f"{title}: rates", note), f"{title}-rates")

    def contention(self, *phases: str) -> None:
        """Draw the stall cycles that more threads add, relative to the fewest threads' cycles.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        lacking = "This takes hardware counts of cycles and instructions, which this store lacks."
        for title, table in self.tables(_analysis("memory_contention"), phases, lacking):
            panels = [name for name in settings_in(table) if name != "threads"]
            rows = table.rename(columns={"ratio": "value"})
            self._draw(rows, "threads", panels, f"{title}: memory contention", "contention ratio")

    def _draw(
        self, table: pd.DataFrame, along: str, panels: Sequence[str], title: str, unit: str
    ) -> None:
        bars = "low" in table and table["n"].max() > 1
        summed = "Summed over ranks." if "per_rank" in table else ""
        words = plots.Words(
            title, f"{unit} (lower is better)", [provenance(table), summed, _BARS if bars else ""]
        )
        plot = plots.table_lines(table, along, panels, words, self.page.styles)
        self.page.show.figure(plot, "-".join(title.replace(":", "").split()))


def _analysis(name: str) -> Callable[[xr.Dataset], pd.DataFrame]:
    def analyse(dataset: xr.Dataset) -> pd.DataFrame:
        from chpce_lab.analysis import counters

        table: pd.DataFrame = getattr(counters, name)(dataset)
        return table

    return analyse


def _totals(events: str) -> Callable[[xr.Dataset], pd.DataFrame]:
    def totals(dataset: xr.Dataset) -> pd.DataFrame:
        table = _analysis("counter_totals")(dataset)
        matching = table["event"].astype(object).str.fullmatch(events).astype(bool)
        return table[matching & (table["unit"] == "count")]

    return totals


def _cache_name(event: str) -> str:
    """Return `L1 data` for `l1d_misses`."""
    return f"L{event[1]}" + {"d": " data", "i": " instr."}.get(event[2], "")
