"""What the pages on counters and on profiles share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import ClassVar, NamedTuple

import pandas as pd
import xarray as xr

from chpce_lab import plots, profiles
from chpce_lab.errors import SelectionError, suggest
from chpce_lab.profiles.datasets.trials import PROFILERS, failures
from chpce_lab.report import metric_selection
from chpce_lab.report.content.conclusions import Finding, conclusion
from chpce_lab.report.content.hints import how_to_measure
from chpce_lab.report.page import Page
from chpce_lab.store.reads import recorded

WHOLE_RUN = "all"
_SOURCES = {
    "hardware": "hardware counters",
    "software": "software timers and events",
    "multiplexed": "multiplexed hardware counters, scaled up from a share of the run",
    "simulated": "a cache simulator",
}


Shown = plots.Plot | plots.Table


class Topic(NamedTuple):
    """One figure or table of each benchmark and phase."""

    make: Callable[[xr.Dataset], pd.DataFrame]
    """Turns the dataset of one phase into a table."""
    render: Callable[[pd.DataFrame, str, Mapping[str, plots.Style]], Shown]
    """Takes that table, a title and the environments' styles."""
    name: str
    """The end of its files' name."""
    lacking: str = ""
    """What to say if there are datasets, but no table has a row."""


class InstrumentData:
    """A page's datasets of counters or of profiles, by benchmark."""

    topics: ClassVar[Mapping[str, Topic]] = {}

    def __init__(self, page: Page, kind: str, entry: str) -> None:
        self.page, self._kind, self._entry = page, kind, entry
        page.warn_in_notebook()
        self.datasets, notes, self._failed, self._is_left_out = _load(page, kind)
        page.show.sentences(dict.fromkeys([*notes, *self._failed]), "warning")

    def build(self, topic: str, *phases: str) -> dict[str, Shown]:
        """Make the figures or tables that a method would show.

        Parameters
        ----------
        topic : str
            The method's name, such as `events` or `functions`.
        *phases : str
            The phases to use, such as HPCC's `HPL`. A benchmark with none of them is used whole.

        Returns
        -------
        dict
            Each figure or table, by the name of its files.
        """
        if topic not in self.topics:
            raise SelectionError(f"There is no topic {topic!r}. {suggest(topic, self.topics)}")
        make, render, name, _ = self.topics[topic]
        return {
            files_of(title, name): render(table, title, self.page.styles)
            for title, table in self.tables(make, phases)
        }

    def first(self) -> xr.Dataset | None:
        """Return one benchmark's whole run at one position, for a figure in plain seaborn.

        Returns
        -------
        xarray.Dataset or None
            Over `env`, `rep`, `rank`, and `event` or `function`, with the baseline first. Like
            `MetricSelection.first`, it has the attrs `title` and `palette`. A benchmark with a
            proved cause is preferred.
        """
        from chpce_lab.report.content.causes import selected_causes
        from chpce_lab.report.selection.simple import simplified_run

        if not self.datasets:
            return None
        causes = selected_causes(self.page)
        explained = causes.loc[causes["status"] == "proved", "benchmark"]
        benchmark = next(name for name in [*explained, *self.datasets] if name in self.datasets)
        run = self._for_figure(benchmark).sel(phase=WHOLE_RUN, drop=True)
        return simplified_run(run, self.page.baseline_of(benchmark), self.page.styles)

    def conclusion(self) -> list[str]:
        """Say what differs in each benchmark, which causes are proved, and what is not known.

        Returns
        -------
        list of str
            Sentences. They also name the slower environments that were not instrumented.
        """
        measured = {
            benchmark: [env for env in dataset["env"].to_numpy().tolist() if _has(dataset, env)]
            for benchmark, dataset in self.datasets.items()
        }
        return conclusion(self.page, self._kind, measured, self._findings)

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
        made = (
            (title, self._with_flags(benchmark, table))
            for benchmark, phase, title in self._parts(phases)
            if len(table := make(self.datasets[benchmark].sel(phase=[phase])))
        )
        found = list(islice(made, most := metric_selection.MOST_FIGURES))
        usual = (topic.lacking for topic in self.topics.values() if topic.make is make)
        if next(made, None):
            self.page.show.note(f"Only the first {most} are shown. The explorer has the others.")
        elif not found:
            self._note_absent(lacking or next(usual, ""))
        yield from found

    def _for_figure(self, benchmark: str) -> xr.Dataset:
        return self.datasets[benchmark]

    def _findings(self, benchmark: str) -> list[Finding]:
        raise NotImplementedError

    def _show(self, things: Mapping[str, Shown]) -> None:
        for name, thing in things.items():
            if isinstance(thing, plots.Table):
                self.page.show.table(thing, name)
            else:
                self.page.show.figure(thing, name)

    def _parts(self, phases: Sequence[str]) -> Iterator[tuple[str, str, str]]:
        """Yield each benchmark and phase, with its title."""
        for benchmark, dataset in self.datasets.items():
            known = dataset["phase"].to_numpy().tolist()
            for phase in [name for name in phases if name in known] or [WHOLE_RUN]:
                yield benchmark, phase, benchmark if phase == WHOLE_RUN else f"{benchmark} {phase}"

    def _note_absent(self, lacking: str) -> None:
        if self.datasets and lacking:
            narrowed = " The selection may leave them out." if self.page.selection else ""
            self.page.show.note(lacking + narrowed, kind="absent")
        elif not self.datasets and self._is_left_out:
            self.page.note_left_out()
        elif not self._failed:
            instrument = "tau" if self._kind == "profile" else "papi"
            self.page.show.note(*how_to_measure([], self._entry, instrument), kind="absent")

    def _with_flags(self, benchmark: str, table: pd.DataFrame) -> pd.DataFrame:
        cells = self.page.cells_of(benchmark)
        crowded = {(cell.env, cell.arch, cell.threads) for cell in cells if cell.oversubscribed}
        places = zip(table["env"], table["arch"], table["threads"], strict=True)
        order = {env: rank for rank, env in enumerate(self.page.styles)}
        flagged = table.assign(
            simulated=table["source"] == "simulated",
            oversubscribed=[place in crowded for place in places],
            n=table["source"].map(_runs_by_source(self.datasets[benchmark])),
        )
        return flagged.sort_values("env", key=lambda envs: envs.map(order), kind="stable")


@recorded
def _load(page: Page, kind: str) -> tuple[dict[str, xr.Dataset], list[str], list[str], bool]:
    """Return the datasets, their notes, the failures, and whether the selection left one out."""
    datasets, notes, table = {}, [], profiles.available(page.store)
    for benchmark in table.loc[table[kind] & table["benchmark"].isin(page.tools), "benchmark"]:
        try:
            dataset = page.narrowed(getattr(profiles, kind)(page.store, benchmark))
        except SelectionError as reason:
            notes.append(str(reason))
            continue
        if all(dataset.sizes.values()) and next(iter(dataset.data_vars.values())).count():
            datasets[benchmark] = dataset
            notes += dataset.attrs.get("notes", "").splitlines()

    def of_kind(instrument: str) -> bool:
        return (instrument in PROFILERS) == (kind == "profile")

    failed = [line for name in page.tools for line in failures(page.store, name, wanted=of_kind)]
    return datasets, notes, failed, bool(page.selection and table[kind].sum() > len(datasets))


def _has(dataset: xr.Dataset, env: str) -> bool:
    return bool(next(iter(dataset.data_vars.values())).sel(env=env).count())


def files_of(title: str, name: str) -> str:
    """Return the name of a figure's files, like `hpcc-HPL-time-shares`."""
    return "-".join([*title.split(), name])


def _runs_by_source(dataset: xr.Dataset) -> dict[str, int]:
    """Count the runs of each source. A simulator runs once, and real counters several times."""
    present = next(iter(dataset.data_vars.values())).notnull()
    runs = present.any([dim for dim in present.dims if dim not in (*dataset["source"].dims, "rep")])
    sources = set(dataset["source"].to_numpy().flat)
    return {s: int(runs.sum("rep").where(dataset["source"] == s, 0).max()) for s in sources}


def settings_in(table: pd.DataFrame, *besides: str) -> list[str]:
    """Return the columns that say where a row was measured, other than `env` and `besides`."""
    columns = list(table.columns)
    return [name for name in columns[: columns.index("phase")] if name not in ("env", *besides)]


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
