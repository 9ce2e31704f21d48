"""The figures and tables of a store's profiles."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chpce_lab import plots
from chpce_lab.errors import SelectionError
from chpce_lab.profiles.functions import library_column
from chpce_lab.report.instrumented import (
    WHOLE_RUN,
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

_ENTRY = "instruments: [tau]  # or perf-record, where TAU is not installed"
_FUNCTIONS, _SMALLEST_SHARE = 8, 0.001
_NO_MPI = "These profiles have no time in MPI."
_WHY = "`chpce why STUDY --store DIR` finds the cause of a slowdown by experiment."
_LEFT_OUT = "Without MPI's start and end, and the profiler's own time."


class Profiles(InstrumentData):
    """The figures and tables of a page's profiles.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """

    def __init__(self, page: Page) -> None:
        super().__init__(page, "profile", _ENTRY)

    def time_shares(self, *phases: str) -> None:
        """Draw the shares of computation, communication and synchronisation, by threads.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        for title, table in self.tables(_time_shares, phases):
            panels = [name for name in settings_in(table) if name != "threads"]
            rows = marked_envs(table.sort_values("threads", kind="stable"))
            plot = plots.stacked(
                rows.rename(columns={"value": "seconds", "share": "value"}),
                ["env", "threads"],
                "category",
                title=f"{title}: where the time goes",
                panels=panels,
                notes=[provenance(table), _LEFT_OUT],
            )
            self.page.show.figure(plot, _name(title, "time-shares"))
            self.page.show.sentences(_share_sentences(rows, panels))

    def gaps(self, *phases: str) -> None:
        """Tabulate the functions that add most to each gap to the baseline, at the most threads.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        from chpce_lab.analysis.explain import explain

        for benchmark, dataset in self.datasets.items():
            known = dataset["phase"].to_numpy().tolist()
            for phase in [name for name in phases if name in known] or [WHOLE_RUN]:
                title = benchmark if phase == WHOLE_RUN else f"{benchmark} {phase}"
                try:
                    baseline = self.page.baseline_of(benchmark)
                    ranking = explain(self.page.store, benchmark, None, baseline, phase=phase)
                except SelectionError as reason:
                    self.page.show.note(str(reason), kind="absent")
                else:
                    self._show_gaps(title, ranking, dataset)
        if self.datasets:
            self.page.show.note(_WHY)

    def _show_gaps(self, title: str, ranking: pd.DataFrame, dataset: xr.Dataset) -> None:
        from chpce_lab.analysis.explain import labels
        from chpce_lab.plots.labels import position_text

        keys, baseline = ["env", *settings_in(ranking)], ranking.attrs["baseline"]
        numbers = ranking.groupby(keys, sort=False).ngroup()
        rows = ranking.assign(name=labels(ranking), _number=numbers)
        for name in keys:
            rows = rows[rows[name].isin(dataset[name].to_numpy())]
        rows = at_most_threads(rows[rows["kind"].isin(["function", "scheduler"])])
        varied = [name for name in keys[1:] if rows[name].nunique() > 1]
        sentences = []
        for row in rows.drop_duplicates("_number").to_dict("records"):
            place = position_text({name: row[name] for name in varied})
            sentence = ranking.attrs["summary"][row["_number"]]
            sentences.append(f"{' '.join(filter(None, [title, place]))}: {sentence}")
        self.page.show.sentences(sentences)
        if len(rows := rows.dropna(subset="share").groupby("_number").head(_FUNCTIONS)):
            rows["env"] += rows["emulated"].map({True: " (emulated)", False: ""})
            columns = [*keys, "name", "baseline", "value", "gap", "share"]
            data = rows[columns].rename(columns={"name": "function", "value": "seconds"})
            note = f"Seconds per rank. A share is of the time that is added to {baseline}'s."
            shown = plots.Table(data, f"{title}: what adds to the gap", note, shares=("share",))
            self.page.show.table(shown, _name(title, "gaps"))

    def functions(self, *phases: str) -> None:
        """Tabulate the exclusive time of the costliest functions, at the most threads.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        for title, table in self.tables(_exclusive_time, phases):
            rows = marked_envs(at_most_threads(table))
            places = settings_in(rows)
            # A function that is costly in any env is listed for all, which shows what moved.
            top = rows.groupby([*places, "env"])["value"].rank(ascending=False) <= _FUNCTIONS
            top &= rows["share"] >= _SMALLEST_SHARE
            listed = top.groupby([rows[name] for name in (*places, "function")]).transform("any")
            wide = rows[listed].pivot_table("value", [*places, "function"], "env", sort=False)
            wide = _with_libraries(wide.reset_index(), rows, library_column(places))
            note = f"Seconds, summed over ranks, of the costliest functions. {provenance(rows)}"
            shown = plots.Table(wide, f"{title}: exclusive time", note)
            self.page.show.table(shown, _name(title, "functions"))

    def mpi_calls(self, *phases: str) -> None:
        """Draw each environment's time in each MPI call, at the most threads.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        for title, table in self.tables(_mpi_time, phases, _NO_MPI):
            self._draw_mpi(table, f"{title}: time in MPI", "env", _name(title, "mpi-calls"))

    def mpi_ranks(self, *phases: str) -> None:
        """Draw each rank's time in each MPI call, at the most threads.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        for title, table in self.tables(_mpi_time, phases, _NO_MPI):
            self._draw_mpi(
                table, f"{title}: time in MPI by rank", "rank", _name(title, "mpi-ranks")
            )

    def _draw_mpi(self, table: pd.DataFrame, title: str, bars: str, name: str) -> None:
        rows = marked_envs(at_most_threads(table))
        by_rank = bars == "rank"
        plot = plots.stacked(
            rows,
            [bars],
            "call",
            title=title,
            unit="s" if by_rank else "s, summed over ranks",
            panels=[*(["env"] if by_rank else []), *settings_in(rows)],
            notes=[provenance(rows)],
        )
        self.page.show.figure(plot, name)


def _with_libraries(wide: pd.DataFrame, rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Add the column of each function's library, with the envs that have it if these differ."""

    def describe(function: str) -> str:
        own = rows[(rows["function"] == function) & (rows[column] != "")]
        envs = own.groupby(column, sort=False)["env"].unique()
        named = (f"{library} in {', '.join(names)}" for library, names in envs.items())
        return "; ".join(named if len(envs) > 1 else envs.index)

    libraries = wide["function"].map(describe)
    if (libraries != "").any():
        wide.insert(list(wide).index("function") + 1, column, libraries, allow_duplicates=True)
    return wide


def _share_sentences(table: pd.DataFrame, panels: list[str]) -> list[str]:
    from chpce_lab.plots.labels import position_text

    waiting = table[table["category"] != "compute"]
    keys = ["env", *(name for name in panels if table[name].nunique() > 1)]
    sentences = []
    for place, rows in waiting.groupby(keys, sort=False):
        shares = rows.groupby("threads")["share"].sum()
        ends = dict.fromkeys(
            f"{shares[threads]:.1%} of the time at {position_text({'threads': threads})}"
            for threads in shares.index[[0, -1]]
        )
        name = position_text(dict(zip(keys, place, strict=True)))
        sentences.append(f"{name}: communication and synchronisation take {', and '.join(ends)}.")
    return sentences


def _name(title: str, what: str) -> str:
    return "-".join([*title.split(), what])


def _time_shares(dataset: xr.Dataset) -> pd.DataFrame:
    from chpce_lab.analysis.profiles import time_shares

    return time_shares(dataset).dropna(subset="share")


def _exclusive_time(dataset: xr.Dataset) -> pd.DataFrame:
    from chpce_lab.analysis.profiles import exclusive_time

    return exclusive_time(dataset, top=None)


def _mpi_time(dataset: xr.Dataset) -> pd.DataFrame:
    from chpce_lab.analysis.profiles import mpi_time

    return mpi_time(dataset)
