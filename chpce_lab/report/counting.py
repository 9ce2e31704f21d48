"""The figures and tables of a store's counters."""

import math
import re
from collections.abc import Callable, Mapping
from typing import ClassVar

import pandas as pd
import xarray as xr

from chpce_lab import plots
from chpce_lab.analysis.counters import counter_rates, counter_totals, memory_contention
from chpce_lab.analysis.explain import counter_gaps
from chpce_lab.analysis.table.wording import Row, counted, number
from chpce_lab.plots.labels import position_text
from chpce_lab.report.content.conclusions import Finding
from chpce_lab.report.instrumented import (
    WHOLE_RUN,
    InstrumentData,
    Topic,
    at_most_threads,
    marked_envs,
    provenance,
    settings_in,
)
from chpce_lab.report.page import Page

_ENTRY = "instruments: [papi]  # or perf; cachegrind simulates the caches where neither can count"
_CACHE_MISSES = r"l\d[di]?_misses"
_DATA_MISSES = r"l\dd?_misses"
_OTHER_EVENTS = rf"(?!{_CACHE_MISSES}|l\d[di]?_accesses|instructions|.*cycles).*"
_BARS = "Bars: the lowest and highest run."
_MOST_NAMED = 3

Styles = Mapping[str, plots.Style]


def cache_misses(counts: xr.Dataset) -> pd.DataFrame:
    """Return `counter_totals` of the misses of each `cache`, at the most threads."""
    rows = at_most_threads(_totals(counts, _CACHE_MISSES))
    return rows.assign(event=rows["event"].map(_cache_name)).rename(columns={"event": "cache"})


def data_misses(counts: xr.Dataset) -> pd.DataFrame:
    """Return `counter_totals` of the data misses, if they were counted at several thread counts."""
    rows = _totals(counts, _DATA_MISSES)
    rows = rows.assign(event=rows["event"].map(_cache_name))
    return rows if rows["threads"].nunique() > 1 else rows.iloc[:0]


def other_events(counts: xr.Dataset) -> pd.DataFrame:
    """Return `counter_totals` of the events of the kernel, TLB and others, at the most threads."""
    rows = at_most_threads(_totals(counts, _OTHER_EVENTS))
    return rows.assign(event=rows["event"].map(event_name))


def event_name(event: str) -> str:
    """Return an event in words.

    >>> event_name("l1d_misses"), event_name("page_faults")
    ('L1 data misses', 'page faults')
    """
    cache, _, what = event.partition("_")
    return (
        f"{_cache_name(event)} {what}"
        if re.fullmatch(r"l\d[di]?", cache)
        else event.replace("_", " ")
    )


def count_words(table: pd.DataFrame, title: str, unit: str) -> plots.Words:
    """Return the texts for `plots.table_lines`, with a footnote on where the counts come from."""
    bars = "bar low" in table and table["n"].max() > 1
    summed = "Summed over ranks." if "per_rank" in table else ""
    notes = [provenance(table), summed, _BARS if bars else ""]
    return plots.Words(title, f"{unit} (lower is better)", notes)


def rate_table(rates: pd.DataFrame, title: str, _styles: Styles | None = None) -> plots.Table:
    """Return `counter_rates` at the most threads, with a column for each environment."""
    rows = marked_envs(at_most_threads(rates))
    keys = [*settings_in(rows), "quantity"]
    wide = rows.pivot_table("value", keys, "env", sort=False).reset_index()
    note = f"mpki: misses per thousand instructions. {provenance(rows)}"
    return plots.Table(wide, f"{title}: rates", note)


def _lines(
    along: str, heading: str, unit: str, *panels: str
) -> Callable[[pd.DataFrame, str, Styles], plots.Plot]:
    def render(table: pd.DataFrame, title: str, styles: Styles) -> plots.Plot:
        rows = table if "value" in table else table.rename(columns={"ratio": "value"})
        words = count_words(rows, f"{title}: {heading}", unit)
        return plots.table_lines(rows, along, [*panels, *settings_in(rows, along)], words, styles)

    return render


class Counts(InstrumentData):
    """The figures and tables of a page's event counts.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """

    topics: ClassVar[Mapping[str, Topic]] = {
        "misses_by_level": Topic(
            cache_misses,
            _lines("cache", "cache misses", "misses"),
            "cache-misses",
            "No cache level's misses were counted here. The instrument cachegrind simulates them.",
        ),
        "misses_by_threads": Topic(
            data_misses,
            _lines("threads", "misses by threads", "misses", "event"),
            "misses-by-threads",
            "This takes cache events at several thread counts, as from threads: [1, 2, 4].",
        ),
        "events": Topic(
            other_events,
            _lines("event", "events", "events"),
            "events",
            "No such event was counted here. The instruments papi and perf count them.",
        ),
        "rates": Topic(
            counter_rates,
            rate_table,
            "rates",
            "Rates take a count of instructions, from hardware counters or cachegrind.",
        ),
        "contention": Topic(
            memory_contention,
            _lines("threads", "memory contention", "contention ratio"),
            "memory-contention",
            "This takes hardware counts of cycles and instructions, which these results lack.",
        ),
    }

    def __init__(self, page: Page) -> None:
        super().__init__(page, "counters", _ENTRY)

    def misses_by_level(self, *phases: str) -> None:
        """Draw the data and instruction misses of each cache level, at the most threads.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        self._show(self.build("misses_by_level", *phases))

    def misses_by_threads(self, *phases: str) -> None:
        """Draw each cache level's data misses against threads.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        self._show(self.build("misses_by_threads", *phases))

    def events(self, *phases: str) -> None:
        """Draw the other counts, such as context switches and page faults.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        self._show(self.build("events", *phases))

    def rates(self, *phases: str) -> None:
        """Tabulate misses per thousand instructions, miss rates and instructions per cycle.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        self._show(self.build("rates", *phases))

    def contention(self, *phases: str) -> None:
        """Draw the stall cycles that more threads add, relative to the fewest threads' cycles.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        self._show(self.build("contention", *phases))

    def _findings(self, benchmark: str) -> list[Finding]:
        baseline = self.page.baseline_of(benchmark)
        gaps = counter_gaps(self.datasets[benchmark].sel(phase=[WHOLE_RUN]), baseline)
        places = [name for name in settings_in(gaps) if gaps[name].nunique() > 1]
        findings = []
        for env, own in gaps.groupby("env", sort=False):
            differing = own[own["clearly differs"] & (own["unit"] == "count")].to_dict("records")
            differing.sort(
                key=lambda row: abs(math.log((row["value"] + 1) / (row["baseline"] + 1)))
            )
            largest = list({row["name"]: row for row in differing}.values())
            largest.sort(key=differing.index, reverse=True)
            if named := [_difference(row, places) for row in largest[:_MOST_NAMED]]:
                more = len(largest) - len(named)
                named += [f"and differences in {counted(more, 'more event')}"] if more else []
                text = f"Against {baseline}, {env} has {'; '.join(named)}."
            else:
                runs = "in one run of each" if own["reps"].max() == 1 else "beyond the runs' spread"
                kind = "simulated count" if (own["source"] == "simulated").all() else "count"
                text = f"No {kind} differs between {env} and {baseline} {runs}."
            findings.append(Finding(str(env), text, bool(named)))
        return findings


def _difference(row: Row, places: list[str]) -> str:
    """Return `3.1 times as many L1 data misses (simulated, 2 threads)`."""
    name, ratio = event_name(row["name"]), row["value"] / row["baseline"] if row["baseline"] else 0
    if ratio >= 2:
        amount = f"{float(f'{ratio:.2g}'):,g} times as many {name}"
    elif ratio > 0.01:
        amount = f"{abs(ratio - 1):.0%} {'more' if ratio > 1 else 'fewer'} {name}"
    else:
        amount = f"{number(row['value'])} {name} for its {number(row['baseline'])}"
    marks = [row["source"] if row["source"] in ("simulated", "multiplexed") else ""]
    marks += ["emulated" if row["emulated"] else "", position_text({p: row[p] for p in places})]
    return f"{amount} ({', '.join(filter(None, marks))})" if any(marks) else amount


def _totals(counts: xr.Dataset, events: str) -> pd.DataFrame:
    # In a figure's data, `low` and `high` are always a 95% interval.
    table = counter_totals(counts).rename(columns={"low": "bar low", "high": "bar high"})
    matching = table["event"].astype(object).str.fullmatch(events).astype(bool)
    return table[matching & (table["unit"] == "count")]


def _cache_name(event: str) -> str:
    """Return `L1 data` for `l1d_misses`."""
    return f"L{event[1]}" + {"d": " data", "i": " instr."}.get(event[2], "")
