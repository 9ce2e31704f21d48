"""The overview of a whole store: its findings and its testbed."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from chpce_lab import plots
from chpce_lab.plots.subsystems import START_UP, in_display_order, subsystems
from chpce_lab.report.page import Page
from chpce_lab.shipped import shipped
from chpce_lab.store.reads import recorded

if TYPE_CHECKING:
    import pandas as pd

_SOME_BENCHMARKS = ("micro-stream", "micro-dgemm")
_TWO_ENVIRONMENTS = "environments:\n  baremetal: {}\n  chpce: {image: host}"
_CLUSTER = (
    "Sochat, Fox and Milroy measured these values on up to 32 cloud nodes (arXiv:2406.06995). "
    "Their bare-metal is a virtual machine. data/cluster/README.md has the source and licence."
)
_ROWS_IN_ONE_FIGURE = 40


def show_findings(page: Page) -> None:
    """Show the answer in sentences, the verdict map, and the warnings.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """
    from chpce_lab.analysis.causes import stored_causes
    from chpce_lab.analysis.table.environments import describe_environments
    from chpce_lab.report.answer import Answer, VerdictMap

    show_extent(page)
    environments = describe_environments(page.store)
    tiles = VerdictMap(page.verdicts, environments, page.tools, selected_progress(page))
    page.show.panel(Answer(tiles, stored_causes(page.store)), kind="lead")
    show_sweeps(page)
    page.show.panel(tiles, "verdicts")
    page.show.sentences(page.verdicts.attrs["warnings"], "warning")


def show_extent(page: Page) -> None:
    """Say how much was measured, or else what to run.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """
    if page.tools:
        page.show.note(_extent(page))
        page.warn_of_sample()
        if page.store.path.resolve() == (shipped("data") / "cluster").resolve():
            page.show.note(_CLUSTER)
    else:
        page.absent(_SOME_BENCHMARKS)


@recorded
def selected_progress(page: Page) -> pd.DataFrame:
    """Return the rows of `Store.progress` that a page's parameters keep.

    Parameters
    ----------
    page : Page
        The results.

    Returns
    -------
    pandas.DataFrame
        A row for each planned cell, the skipped ones included.
    """
    progress = page.store.progress()
    for name, values in page.selection.items():
        progress = progress[progress[name].isin(values)]
    return progress


def show_sweeps(page: Page) -> None:
    """Say how each value of a sweep compares with the first, where a study had one environment.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """
    from chpce_lab.report.content.sentences import about_sweeps

    page.show.sentences(about_sweeps(page.sweep_verdicts), "lead")


def overhead_figures(page: Page) -> dict[str, plots.Plot]:
    """Draw the headline and confirmed overheads, by subsystem if they are many.

    Parameters
    ----------
    page : Page
        The results.

    Returns
    -------
    dict of str to Plot
        The figures, by the name of their files.
    """
    if page.verdicts.empty:
        return {}
    import numpy as np

    from chpce_lab.plots.figures.verdict_map import notable_rows

    rows = notable_rows(page.verdicts)
    parts = np.array(subsystems(rows["benchmark"], rows["metric"], page.tools), dtype=str)
    # Start-up is left out: its percentages would dwarf the others, and it has its own page.
    groups = {"overheads": rows[parts != START_UP]}
    if len(groups["overheads"]) > _ROWS_IN_ONE_FIGURE:
        groups = {name: rows[parts == name] for name in in_display_order(parts) if name != START_UP}
    return {
        name: plots.forest(
            group,
            styles=page.styles,
            tools=page.tools,
            title="Overhead" if name == "overheads" else f"{name.capitalize()}: overhead",
        )
        for name, group in groups.items()
        if len(group)
    }


def show_overheads(page: Page) -> None:
    """Draw the headline and confirmed overheads, and tabulate every verdict.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """
    for name, figure in overhead_figures(page).items():
        page.show.figure(figure, name)
    show_every_verdict(page)


def show_every_verdict(page: Page) -> None:
    """Say how the verdicts were reached, and tabulate them all, the worst first.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """
    table, sweeps = page.verdicts, page.sweep_verdicts
    if table.empty and sweeps.empty:
        page.absent([], _TWO_ENVIRONMENTS, "environments")
        return
    from chpce_lab.analysis.table.environments import describe_environments
    from chpce_lab.analysis.table.sentences import design_sentences
    from chpce_lab.report.answer import verdict_table

    environments = describe_environments(page.store)
    if len(sweeps):
        shown = verdict_table(sweeps, page.tools, environments)
        title = "Each value of a sweep against the first"
        page.show.table(replace(shown, title=title), "sweep-verdicts")
    facts = [table.attrs["method"], *design_sentences(table), table.attrs["noise_floor"]]
    page.show.note(" ".join(facts))
    if len(table):
        page.show.table(verdict_table(table, page.tools, environments), "all-verdicts", folded=True)


def show_systems(page: Page) -> None:
    """Tabulate the nodes' processors, caches, memory and software.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """
    page.warn_of_sample()
    if _has_results(page):
        from chpce_lab.report.content.testbed_tables import system_table

        if table := system_table(page):
            page.show.table(table, "systems")
            return
        page.show.note("Imported results do not record the nodes that they ran on.")
    page.absent(_SOME_BENCHMARKS)


def show_environments(page: Page) -> None:
    """Tabulate each environment's runtime, version and settings.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """
    if not _has_results(page):
        page.absent(_SOME_BENCHMARKS)
        return
    from chpce_lab.report.content.testbed_tables import runtime_table

    if table := runtime_table(page):
        page.show.table(table, "environments")


@recorded
def _has_results(page: Page) -> bool:
    return bool(page.tools)


@recorded
def _extent(page: Page) -> str:
    from chpce_lab.analysis.table.wording import counted, some_of

    timed = page.trials[page.trials["rep"].notna()]
    archs = timed["arch"].replace("unknown", "an unknown arch")
    failed = int((timed["status"] != "ok").sum())
    return (
        f"{counted(len(timed), 'timed trial')} of {counted(len(page.tools), 'benchmark')} in "
        f"{counted(timed['env'].nunique(), 'environment')} on {some_of(archs)}"
        + (f"; {failed:,} failed, and chpce status says why." if failed else ".")
    )
