"""The figures and tables of a store's profiles."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import ClassVar

import pandas as pd
import xarray as xr

from chpce_lab import plots, profiles
from chpce_lab.analysis.explain import explain, labels
from chpce_lab.analysis.profiles import exclusive_time, mpi_time, time_shares
from chpce_lab.errors import SelectionError
from chpce_lab.plots.labels import position_text
from chpce_lab.profiles.datasets.trials import SAMPLERS, instrumented
from chpce_lab.profiles.functions import library_column
from chpce_lab.report.content.conclusions import Finding
from chpce_lab.report.instrumented import (
    WHOLE_RUN,
    InstrumentData,
    Shown,
    Topic,
    at_most_threads,
    files_of,
    marked_envs,
    provenance,
    settings_in,
)
from chpce_lab.report.page import Page
from chpce_lab.store.reads import recorded

_ENTRY = "instruments: [tau]  # or perf-record, where TAU is not installed"
_FUNCTIONS, _SMALLEST_SHARE = 8, 0.001
_NO_MPI = "These profiles have no time in MPI."
_WHY = "`chpce why STUDY --store DIR` finds the cause of a slowdown by experiment."
LEFT_OUT = "Without MPI's start and end, and the profiler's own time."
_SENTENCE = "the sentence"

Styles = Mapping[str, plots.Style]


def shares_of_time(profile: xr.Dataset) -> pd.DataFrame:
    """Return `time_shares` for `plots.stacked`: `value` is the share, and `seconds` the time."""
    table = time_shares(profile).dropna(subset="share").sort_values("threads", kind="stable")
    return table.rename(columns={"value": "seconds", "share": "value"})


def function_times(profile: xr.Dataset) -> pd.DataFrame:
    """Return `exclusive_time` of every function."""
    return exclusive_time(profile, top=None)


def function_table(times: pd.DataFrame, title: str, _styles: Styles | None = None) -> plots.Table:
    """Return the costliest functions at the most threads, with a column for each environment."""
    rows = marked_envs(at_most_threads(times))
    places = settings_in(rows)
    # A function that is costly in any env is listed for all, which shows what moved.
    top = rows.groupby([*places, "env"])["value"].rank(ascending=False) <= _FUNCTIONS
    top &= rows["share"] >= _SMALLEST_SHARE
    listed = top.groupby([rows[name] for name in (*places, "function")]).transform("any")
    wide = rows[listed].pivot_table("value", [*places, "function"], "env", sort=False)
    wide = _with_libraries(wide.reset_index(), rows, library_column(places))
    note = f"Seconds, summed over ranks, of the costliest functions. {provenance(rows)}"
    return plots.Table(wide, f"{title}: exclusive time", note)


def gap_table(ranking: pd.DataFrame, title: str) -> plots.Table | None:
    """Return the functions that add most to each gap of `explain`, or None if none does."""
    keys = ["env", *settings_in(ranking)]
    rows = ranking.dropna(subset="share").groupby(keys, sort=False).head(_FUNCTIONS)
    if rows.empty:
        return None
    rows = rows.assign(env=rows["env"] + rows["emulated"].map({True: " (emulated)", False: ""}))
    data = rows[[*keys, "name", "baseline", "value", "gap", "share"]]
    data = data.rename(columns={"name": "function", "value": "seconds"})
    note = (
        f"Seconds per rank. A share is of the time that is added to {ranking.attrs['baseline']}'s."
    )
    return plots.Table(data, f"{title}: what adds to the gap", note, shares=("share",))


def share_sentences(shares: pd.DataFrame) -> list[str]:
    """Say what part of each environment's time is not computation. The envs must be marked."""
    waiting = shares[shares["category"] != "compute"]
    keys = ["env", *(name for name in settings_in(shares, "threads") if shares[name].nunique() > 1)]
    sentences = []
    for place, rows in waiting.groupby(keys, sort=False):
        sums = rows.groupby("threads")["value"].sum()
        ends = dict.fromkeys(
            f"{sums[threads]:.1%} of the time at {position_text({'threads': threads})}"
            for threads in sums.index[[0, -1]]
        )
        name = position_text(dict(zip(keys, place, strict=True)))
        sentences.append(f"{name}: communication and synchronisation take {', and '.join(ends)}.")
    return sentences


def _share_figure(shares: pd.DataFrame, title: str, _styles: Styles) -> plots.Plot:
    return plots.stacked(
        marked_envs(shares.sort_values("threads", kind="stable")),
        ["env", "threads"],
        "category",
        title=f"{title}: where the time goes",
        panels=settings_in(shares, "threads"),
        notes=[provenance(shares), LEFT_OUT],
    )


def _mpi_figure(by_rank: bool, calls: pd.DataFrame, title: str, _styles: Styles) -> plots.Plot:
    rows = marked_envs(at_most_threads(calls))
    return plots.stacked(
        rows,
        ["rank" if by_rank else "env"],
        "call",
        title=f"{title}: time in MPI{' by rank' if by_rank else ''}",
        unit="s" if by_rank else "s, summed over ranks",
        panels=[*(["env"] if by_rank else []), *settings_in(rows)],
        notes=[provenance(rows)],
    )


class Profiles(InstrumentData):
    """The figures and tables of a page's profiles.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """

    topics: ClassVar[Mapping[str, Topic]] = {
        "time_shares": Topic(shares_of_time, _share_figure, "time-shares"),
        "functions": Topic(function_times, function_table, "functions"),
        "mpi_calls": Topic(mpi_time, partial(_mpi_figure, False), "mpi-calls", _NO_MPI),
        "mpi_ranks": Topic(mpi_time, partial(_mpi_figure, True), "mpi-ranks", _NO_MPI),
    }

    def __init__(self, page: Page) -> None:
        super().__init__(page, "profile", _ENTRY)
        self._explained: dict[tuple[str, str], pd.DataFrame | str] = {}

    def build(self, topic: str, *phases: str) -> dict[str, Shown]:
        """Make the figures or tables that a method would show.

        Parameters
        ----------
        topic : str
            The method's name, such as `gaps` or `functions`.
        *phases : str
            The phases to use, such as HPCC's `HPL`. A benchmark with none of them is used whole.

        Returns
        -------
        dict
            Each figure or table, by the name of its files.
        """
        if topic != "gaps":
            return super().build(topic, *phases)
        tables = {title: gap_table(ranking, title) for title, ranking in self.rankings(*phases)}
        return {files_of(title, "gaps"): table for title, table in tables.items() if table}

    def rankings(self, *phases: str) -> Iterator[tuple[str, pd.DataFrame]]:
        """Rank the functions of each benchmark by what they add to its gaps, or show why not.

        Parameters
        ----------
        *phases : str
            The phases to use, such as HPCC's `HPL`. A benchmark with none of them is used whole.

        Yields
        ------
        tuple of str and pandas.DataFrame
            A title, and the rows of `explain` for the functions at the most threads.
        """
        for benchmark, phase, title in self._parts(phases):
            if isinstance(ranking := self._ranking(benchmark, phase), str):
                self.page.show.note(ranking, kind="absent")
            else:
                yield title, ranking

    def time_shares(self, *phases: str) -> None:
        """Draw the shares of computation, communication and synchronisation, by threads.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        for name, plot in self.build("time_shares", *phases).items():
            self._show({name: plot})
            self.page.show.sentences(share_sentences(plot.data))

    def gaps(self, *phases: str) -> None:
        """Tabulate the functions that add most to each gap to the baseline, at the most threads.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        for title, ranking in self.rankings(*phases):
            self.page.show.sentences(f"{title}: {each.text}" for each in _about(ranking))
            if table := gap_table(ranking, title):
                self.page.show.table(table, files_of(title, "gaps"))
        if self.datasets:
            self.page.show.note(_WHY)

    def functions(self, *phases: str) -> None:
        """Tabulate the exclusive time of the costliest functions, at the most threads.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        self._show(self.build("functions", *phases))

    def mpi_calls(self, *phases: str) -> None:
        """Draw each environment's time in each MPI call, at the most threads.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        self._show(self.build("mpi_calls", *phases))

    def mpi_ranks(self, *phases: str) -> None:
        """Draw each rank's time in each MPI call, at the most threads.

        Parameters
        ----------
        *phases : str
            The phases to show, such as HPCC's `HPL`. A benchmark with none of them is shown whole.
        """
        self._show(self.build("mpi_ranks", *phases))

    def _for_figure(self, benchmark: str) -> xr.Dataset:
        """Prefer a sampler, as `explain` does: TAU may be unable to name its samples."""
        usual, sampled = self.datasets[benchmark], _sampled(self.page, benchmark)
        return usual if sampled is None or sampled.sizes["env"] < usual.sizes["env"] else sampled

    def _findings(self, benchmark: str) -> list[Finding]:
        ranking = self._ranking(benchmark, WHOLE_RUN)
        return [] if isinstance(ranking, str) else _about(ranking)

    def _ranking(self, benchmark: str, phase: str) -> pd.DataFrame | str:
        if (benchmark, phase) not in self._explained:
            self._explained[benchmark, phase] = _explained(self.page, benchmark, phase)
        if isinstance(rows := self._explained[benchmark, phase], str):
            return rows
        for name in ("env", *settings_in(rows)):
            rows = rows[rows[name].isin(self.datasets[benchmark][name].to_numpy())]
        return at_most_threads(rows)


@recorded
def _sampled(page: Page, benchmark: str) -> xr.Dataset | None:
    used = {trial.instrument for trial in instrumented(page.store, benchmark)}
    if "tau" not in used or not (samplers := sorted(used & {*SAMPLERS})):
        return None
    try:
        sampled = page.narrowed(profiles.profile(page.store, benchmark, instrument=samplers))
    except SelectionError:
        return None
    return sampled if sampled["exclusive"].count() else None


@recorded
def _explained(page: Page, benchmark: str, phase: str) -> pd.DataFrame | str:
    """Return the functions of `explain`, each with its ranking's sentence, or the refusal."""
    try:
        ranking = explain(page.store, benchmark, None, page.baseline_of(benchmark), phase=phase)
    except SelectionError as reason:
        return str(reason)
    numbers = ranking.groupby(["env", *settings_in(ranking)], sort=False).ngroup()
    sentences = [ranking.attrs["summary"][number] for number in numbers]
    rows = ranking.assign(name=labels(ranking), **{_SENTENCE: sentences})
    return rows[rows["kind"].isin(["function", "scheduler"])]


def _about(ranking: pd.DataFrame) -> list[Finding]:
    places = settings_in(ranking)
    varied = [name for name in places if ranking[name].nunique() > 1]
    findings = []
    for _, own in ranking.groupby(["env", *places], sort=False):
        row = own.iloc[0]
        marks = [position_text({name: row[name] for name in varied})]
        marks += ["emulated" if own["emulated"].any() else ""]
        where = f" ({', '.join(filter(None, marks))})" if any(marks) else ""
        text = f"{row[_SENTENCE].removesuffix('.')}{where}."
        findings.append(Finding(row["env"], text, bool(own["share"].notna().any())))
    return findings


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
