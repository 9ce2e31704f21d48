"""The summary page: best results, what was covered, and the papers' claims."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from chpce_lab import plots
from chpce_lab.plots.subsystems import START_UP, SUBSYSTEMS, in_display_order, subsystem
from chpce_lab.report.page import Page
from chpce_lab.report.selection.arrays import at_headline

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_SOME_BENCHMARKS = ("hpcc", "iozone")
_MOST_METRICS = 24
_SAVED = ["outcome", "claim", "published", "measured", "why", "source"]
_MEASURED = (
    "Measured: the effect and its 95% interval, then the median of the reference and of the other "
    "side. A cost, or the rise or fall that a claim names, is positive. The effect is the typical "
    "ratio of two runs, which in noisy data differs from the ratio of the medians."
)


def show_best(page: Page) -> None:
    """Tabulate each headline metric's best value in the baseline and the best and worst envs.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """
    tools = [tool for tool in dict.fromkeys(page.tools.values()) if subsystem(tool) != START_UP]
    by_benchmark = defaultdict(list)
    for each in page.metrics(*tools):
        by_benchmark[each.attrs["benchmark"]].append(each)
    if not (
        metrics := [at_headline(m) for own in by_benchmark.values() for m in own[:_MOST_METRICS]]
    ):
        page.absent(_SOME_BENCHMARKS)
        return
    import pandas as pd

    from chpce_lab.analysis.names import in_display_unit
    from chpce_lab.report.content.result_tables import peak_table

    every = peak_table(metrics, "Best results of every environment", page.summary)
    about = {(m.attrs["benchmark"], in_display_unit(m).long_name): m for m in metrics}
    rows = [
        _ends(own, about[benchmark, metric])
        for (benchmark, metric, _), own in every.data.groupby(["benchmark", "metric", "arch"])
    ]
    order = in_display_order(row["subsystem"] for row in rows)
    rows.sort(key=lambda row: order.index(row["subsystem"]))
    note = f"{every.note} Coming first or last is not a verdict."
    if any(len(own) > _MOST_METRICS for own in by_benchmark.values()):
        note += f" Only each benchmark's first {_MOST_METRICS} headline metrics are listed."
    best = plots.Table(pd.DataFrame(rows), "Best results", note, advice=every.advice)
    page.show.table(best, "best-results")
    page.show.table(every, "best-results-by-environment", folded=True)


def _ends(own: pd.DataFrame, metric: xr.DataArray) -> dict[str, Any]:
    from chpce_lab.analysis.table.wording import number

    about = metric.attrs
    ranked = own.sort_values("best", ascending=about["better"] == "lower").to_dict("records")

    def text(row: Mapping[Any, Any]) -> str:
        remark = f" ({row['remark']})" if isinstance(row.get("remark"), str) else ""
        return f"{number(row['best'])} {row['env']}{remark}"

    first = ranked[0]
    return {
        "subsystem": subsystem(about["tool"], str(metric.name)),
        **{name: first[name] for name in ("benchmark", "metric", "arch", "units")},
        "baseline": next((text(row) for row in ranked if row["env"] == about["baseline"]), ""),
        "first": text(first),
        "last": text(ranked[-1]),
    }


def show_coverage(page: Page) -> None:
    """Tabulate the tools that stressed each subsystem in each runtime.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """
    if not page.cells:
        page.absent(_SOME_BENCHMARKS)
        return
    import pandas as pd

    tools: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for cell in page.cells:
        runtime = (cell.runtime or cell.env) + (" (emulated)" if cell.emulated else "")
        for metric in cell.metrics:
            tools[runtime, cell.arch][subsystem(cell.tool, metric)].add(cell.tool)
    columns = in_display_order([*SUBSYSTEMS, *(name for own in tools.values() for name in own)])
    rows = [
        {"runtime": runtime, "arch": arch}
        | {name: ", ".join(sorted(own[name])) or "none" for name in columns}
        for (runtime, arch), own in sorted(tools.items(), key=lambda item: item[0][::-1])
    ]
    page.show.table(plots.Table(pd.DataFrame(rows), "Subsystems covered"), "coverage")


def show_verdict_map(page: Page) -> None:
    """Draw each environment's worst verdict in each subsystem.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    """
    from chpce_lab.plots.figures.verdict_map import notable_rows

    if page.tools and len(notable_rows(page.verdicts)):
        page.show.figure(plots.verdict_map(page.verdicts, tools=page.tools), "verdicts")
    else:
        page.absent([], "environments:\n  baremetal: {}\n  chpce: {image: host}", "environments")


def show_claims(page: Page, claims: pd.DataFrame, name: str) -> None:
    """List claims with their outcomes, and tabulate those that the results can test.

    Parameters
    ----------
    page : Page
        Where to show them.
    claims : pandas.DataFrame
        Rows of `check_claims`.
    name : str
        The name of the paper's study, such as `paper-a`, and of the table's files.
    """
    from chpce_lab.analysis.claims import papers
    from chpce_lab.analysis.claims.rules import NO_DATA
    from chpce_lab.report.answer import ClaimList

    for paper in map(papers().__getitem__, claims["paper"].unique()):
        page.show.note(f"{paper.citation} Its machines: {paper.testbed}")
    advice = f"data/studies/{name}.yml repeats the paper's experiments."
    page.show.panel(ClaimList(claims, advice))
    if len(tested := claims.loc[claims["outcome"] != NO_DATA, _SAVED]):
        title = f"The claims of paper {', '.join(claims['paper'].unique())} as a table"
        table = plots.Table(tested, title, _MEASURED, shown=tested[_SAVED[:4]])
        page.show.table(table, name, folded=True)


class Claims:
    """The papers' claims, tested on a page's selection.

    Parameters
    ----------
    page : Page
        The results, and where to show them.
    described : mapping, optional
        The runtime and settings of environments that record none, as in `check_claims`.
    """

    def __init__(self, page: Page, described: Mapping[str, Mapping[str, Any]] | None = None):
        self.page, self._described = page, described

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of `check_claims`."""
        from chpce_lab.analysis.claims import check_claims

        select = dict(self.page.selection)
        if "env" in select:
            select["env"] = [cell.env for cell in self.page.cells]
        return check_claims(self.page.store, select=select, described=self._described)

    def tally(self) -> None:
        """Tabulate how many of each paper's claims have each outcome."""
        import pandas as pd

        from chpce_lab.analysis.claims import OUTCOMES

        self.page.warn_of_sample()
        counts = pd.crosstab(self.table["paper"], self.table["outcome"])
        counts = counts.reindex(columns=OUTCOMES, fill_value=0).reset_index()
        self.page.show.table(plots.Table(counts, "Claims by outcome"), "claims-by-outcome")

    def of_paper(self, letter: str) -> None:
        """List a paper's claims with their outcomes.

        Parameters
        ----------
        letter : str
            The paper, from `A` to `E`.
        """
        show_claims(self.page, self.table[self.table["paper"] == letter], f"paper-{letter.lower()}")

    def numbers(self) -> None:
        """Tabulate every number that the papers state."""
        from chpce_lab.analysis.claims import published_numbers

        table = plots.Table(published_numbers().drop(columns="key"), "Every published number")
        self.page.show.table(table, "published-numbers", folded=True)
