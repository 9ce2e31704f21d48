"""The first page: every benchmark in words, with its largest cost."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets
import pandas as pd

from chpce_lab.analysis.table import phrases
from chpce_lab.analysis.table.wording import Row, dimensions, label, number, some_of
from chpce_lab.explorer import copied_code, markup, ranking
from chpce_lab.explorer.views import Snapshot
from chpce_lab.explorer.widgets import Choice, errors_in
from chpce_lab.report.content.sentences import about_sweeps

_TEMPLATE = markup.TEMPLATES.get_template("overview.html")
_TITLE = "The largest cost in each benchmark"
_ALONE = 3
_HEADINGS = {
    ranking.MEASURED: "",
    ranking.STARTS: "Start-up, which a job pays once",
    ranking.EMULATED: "Emulated only: these measure the emulator, not the hardware",
    _ALONE: "Not compared between these environments",
}


class Overview:
    """The benchmarks, ranked by the largest cost that the chosen environments have in each."""

    def __init__(self, snapshot: Snapshot, first_envs: Sequence[str]) -> None:
        self._first_envs = tuple(first_envs)
        self.envs = Choice("cost of", self.show)
        self.pane = widgets.HTML()
        self.box = widgets.VBox([self.envs.box, self.pane])
        self.load(snapshot)

    def load(self, snapshot: Snapshot) -> None:
        """Use a new snapshot of the store."""
        self._snapshot = snapshot
        compared = set(ranking.telling_rows(snapshot.page.verdicts)["env"])
        envs = [env for env in snapshot.environments if env in compared]
        options = [(snapshot.env_text(env), (env,)) for env in envs]
        first = tuple(env for env in self._first_envs if env in compared)
        options = [(some_of(first), first), *options] if len(first) > 1 else options
        before = self.envs.value if self.envs.widget.options else first
        self.envs.offer([("every environment", ()), *options] if len(envs) > 1 else [], before)

    def show(self) -> None:
        """Show the ranking."""
        with errors_in(self.pane):
            self.pane.value = _content(self._snapshot, self.envs.value or ())


def _content(snapshot: Snapshot, envs: Sequence[str]) -> str:
    page = snapshot.page
    rows = page.verdicts[~page.verdicts["control"]]
    rows = rows[rows["env"].isin(envs)] if envs else rows
    best = ranking.costliest(rows, tools=page.tools)
    best = best[best["rounds"] > 0]
    by_benchmark, groups = dict(list(rows.groupby("benchmark"))), dict[int, list[Any]]()
    for row in best.to_dict("records"):
        line = _line(snapshot, row, by_benchmark[row["benchmark"]])
        groups.setdefault(ranking.group_of(row, page.tools), []).append(line)
    if alone := [name for name in page.tools if name not in set(best["benchmark"])]:
        groups[_ALONE] = [_line_alone(snapshot, name) for name in alone]
    table = _TEMPLATE.render(
        groups=[(_HEADINGS[group], lines) for group, lines in groups.items()],
        # The bars are logarithmic, and the longest stands for at least twice the cost.
        longest=max(math.log(2), *(line.get("bar", 0) for ls in groups.values() for line in ls)),
        baselines=some_of(best["against"]),
    )
    return "".join([table, markup.warnings(snapshot.warnings), _code(snapshot, best, envs)])


def _line_alone(snapshot: Snapshot, name: str) -> dict[str, Any]:
    sweeps = snapshot.page.sweep_verdicts
    return {
        "benchmark": name,
        "about": snapshot.benchmark_text(name),
        "click": {"go to": "figure", "benchmark": name},
        "sweep": about_sweeps(ranking.costliest(sweeps[sweeps["benchmark"] == name])),
    }


def _line(snapshot: Snapshot, row: Row, rows: pd.DataFrame) -> dict[str, Any]:
    name, tools, causes = row["benchmark"], snapshot.page.tools, snapshot.causes
    factor = phrases.cost_factor(row["overhead"], row["better"])
    group, slower = ranking.group_of(row, tools), rows[rows["verdict"] == phrases.SLOWER]
    at = {d: row[d] for d in ("benchmark", "metric", *dimensions(rows)) if label(row[d])}
    alike = rows[rows["emulated"] == row["emulated"]]
    counts = Counter(map(phrases.verdict, ranking.telling_rows(alike).to_dict("records")))
    worse = phrases.worse_than(
        row, slower[slower["emulated"] == row["emulated"]].to_dict("records")
    )
    emulated = ranking.costliest(slower[slower["emulated"]]).to_dict("records")
    own = causes[(causes["benchmark"] == name) & causes["env"].isin(rows["env"])]
    proved = own[own["status"] == "proved"]
    causes_found = [
        cause if env == row["env"] else f"{cause} (in {env})"
        for cause, env in zip(proved["cause"], proved["env"], strict=True)
    ]
    amount = _added if group == ranking.STARTS else phrases.amount
    has_bar = group == ranking.MEASURED and 1 < factor < math.inf
    return {
        "benchmark": name,
        "about": snapshot.benchmark_text(name),
        "click": {"go to": "figure", **at},
        "cost": amount(row),
        "interval": "" if group == ranking.STARTS else phrases.interval(row),
        "verdict": ", ".join([phrases.verdict(row), *phrases.caveats(row)]),
        "is_confirmed": phrases.verdict(row) == phrases.SLOWER,
        "bar": math.log(factor) if has_bar else 0,
        "env": snapshot.env_text(row["env"]),
        "where": snapshot.row_text(row),
        "counts": "; ".join(f"{counts[word]} {word}" for word in phrases.VERDICTS if counts[word]),
        "emulated": amount(emulated[0]) if emulated and not row["emulated"] else "",
        "worse": phrases.amount(worse) if worse and group != ranking.STARTS else "",
        "cause": some_of(causes_found),
        "why": {"go to": "why", **at} if len(own) or row["verdict"] == phrases.SLOWER else None,
    }


def _added(row: Row) -> str:
    """State a start-up cost as an amount: against a baseline near 0, a percentage misleads."""
    added = row["value"] - row["baseline"]
    size = number(float(f"{abs(added):.3g}"))
    return f"{'adds' if added >= 0 else 'saves'} {size} {row['units']}"


def _code(snapshot: Snapshot, best: pd.DataFrame, envs: Sequence[str]) -> str:
    if best["overhead"].isna().all():
        return ""
    tools = {name: tool for name, tool in snapshot.page.tools.items() if name != tool}
    wanted = {"benchmark": sorted(best["benchmark"])} | ({"env": list(envs)} if envs else {})
    call = f"plots.forest(rows, styles=styles, tools=tools, title={_TITLE!r})"
    lines = [
        f"tools = {tools!r}",
        copied_code.all_verdicts(snapshot),
        *copied_code.chosen_rows(wanted),
        "rows = costliest(rows, tools=tools)",
        *copied_code.saved_figure(call, "overview"),
    ]
    imports = ["from chpce_lab.explorer.ranking import costliest"]
    drawn = [*best["env"], *best["against"]]
    return markup.python(copied_code.program(snapshot, lines, drawn, imports))
