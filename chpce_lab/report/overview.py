"""The overview of a whole store: its findings and its testbed."""

from dataclasses import replace

from chpce_lab import plots
from chpce_lab.plots.subsystems import START_UP, in_display_order, subsystems
from chpce_lab.report.page import Page

_SOME_BENCHMARKS = ("micro-stream", "micro-dgemm")
_ROWS_IN_ONE_FIGURE = 40


def show_findings(page: Page) -> None:
    """Show the verdict map, and how each environment compares with the baseline.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """
    if not page.tools:
        page.absent(_SOME_BENCHMARKS)
        page.show.sentences(page.store.damage, "warning")
        return
    from chpce_lab.plots.figures.verdict_map import notable_rows
    from chpce_lab.report.content.sentences import about_envs, about_sweeps

    table = page.verdicts
    page.show.note(_extent(page))
    page.warn_of_sample()
    if len(notable_rows(table)):
        page.show.figure(plots.verdict_map(table, tools=page.tools), "verdicts")
        page.show.sentences(about_envs(table, page.tools), "lead")
    page.show.sentences(about_sweeps(page.sweep_verdicts), "lead")
    page.show.sentences(table.attrs["warnings"], "warning")


def show_overheads(page: Page) -> None:
    """Draw the headline and confirmed overheads, and tabulate every verdict.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """
    if not page.tools or (page.verdicts.empty and page.sweep_verdicts.empty):
        page.absent([], "environments:\n  baremetal: {}\n  chpce: {image: host}", "environments")
        return
    import numpy as np

    from chpce_lab.analysis.table.sentences import design_sentences
    from chpce_lab.plots.figures.verdict_map import notable_rows
    from chpce_lab.report.content.result_tables import verdict_table

    if len(sweeps := page.sweep_verdicts):
        shown = replace(
            verdict_table(sweeps, page.tools), title="Each value of a sweep against the first"
        )
        page.show.table(shown, "sweep-verdicts")
    if (table := page.verdicts).empty:
        page.show.note(table.attrs["method"])
        return
    rows = notable_rows(table)
    parts = np.array(subsystems(rows["benchmark"], rows["metric"], page.tools), dtype=str)
    # Start-up is left out: its percentages would dwarf the others, and it has its own page.
    groups = {"overheads": rows[parts != START_UP]}
    if len(groups["overheads"]) > _ROWS_IN_ONE_FIGURE:
        groups = {name: rows[parts == name] for name in in_display_order(parts) if name != START_UP}
    for name, group in groups.items():
        if len(group):
            title = "Overhead" if name == "overheads" else f"{name.capitalize()}: overhead"
            plot = plots.forest(group, styles=page.styles, tools=page.tools, title=title)
            page.show.figure(plot, name)
    facts = [table.attrs["method"], *design_sentences(table), table.attrs["noise_floor"]]
    page.show.note(" ".join(facts))
    page.show.table(verdict_table(table, page.tools), "all-verdicts", folded=True)


def show_systems(page: Page) -> None:
    """Tabulate the nodes' processors, caches, memory and software.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """
    if page.tools:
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
    if not page.tools:
        page.absent(_SOME_BENCHMARKS)
        return
    from chpce_lab.report.content.testbed_tables import runtime_table

    if table := runtime_table(page):
        page.show.table(table, "environments")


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
