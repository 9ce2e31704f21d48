"""The first page: every benchmark in words, with its largest cost."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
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
        self._content = lru_cache(None)(partial(_content, snapshot))
        compared = set(ranking.telling_rows(snapshot.table)["env"])
        envs = [env for env in snapshot.environments if env in compared]
        options: list[tuple[str, Sequence[str]]] = [(snapshot.env_text(e), (e,)) for e in envs]
        first = tuple(env for env in self._first_envs if env in compared)
        options = [(some_of(first), first), *options] if len(first) > 1 else options
        before = self.envs.value if self.envs.widget.options else first
        self.envs.offer([("every environment", ()), *options] if len(envs) > 1 else [], before)

    def show(self) -> None:
        """Show the ranking."""
        with errors_in(self.pane):
            self.pane.value = self._content(self.envs.value or ())


def _content(snapshot: Snapshot, envs: Sequence[str]) -> str:
    page = snapshot.page
    rows = snapshot.table[~snapshot.table["control"]]
    rows = rows[rows["env"].isin(envs)] if envs else rows
    best = ranking.costliest(rows)
    best = best[best["rounds"] > 0]
    # As plain rows, since selecting from a table for each benchmark would take a second.
    by_benchmark, groups = defaultdict(list), dict[int, list[Any]]()
    for row in rows.to_dict("records"):
        by_benchmark[row["benchmark"]].append(row)
    causes, place = snapshot.causes.to_dict("records"), ["benchmark", "metric", *dimensions(rows)]
    for row in best.to_dict("records"):
        own, at = by_benchmark[row["benchmark"]], {d: row[d] for d in place if label(row[d])}
        line = {
            **_largest_cost(snapshot, row),
            **_other_results(row, own, page.tools),
            **_cause(row, own, causes),
            "at": at,
        }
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
    sweep = snapshot.sweeps[snapshot.sweeps["benchmark"] == name]
    return {
        "benchmark": name,
        "about": snapshot.benchmark_text(name),
        "at": {"benchmark": name},
        "sweep": about_sweeps(ranking.costliest(sweep)) if len(sweep) else [],
    }


def _largest_cost(snapshot: Snapshot, row: Row) -> dict[str, Any]:
    tools, factor = snapshot.page.tools, phrases.cost_factor(row["overhead"], row["better"])
    group = ranking.group_of(row, tools)
    has_bar = group == ranking.MEASURED and row["verdict"] == phrases.SLOWER
    return {
        "benchmark": row["benchmark"],
        "about": snapshot.benchmark_text(row["benchmark"]),
        "cost": _amount(row, tools),
        "interval": "" if ranking.is_start_up(row, tools) else phrases.interval(row),
        "verdict": _verdict(row),
        "is_confirmed": phrases.verdict(row) == phrases.SLOWER,
        "bar": math.log(factor) if has_bar and 1 < factor < math.inf else 0,
        "env": snapshot.env_text(row["env"]),
        "where": snapshot.row_text(row),
    }


def _other_results(row: Row, rows: Sequence[Row], tools: Mapping[str, str]) -> dict[str, str]:
    """Count a benchmark's verdicts, and name larger costs that are emulated or not confirmed."""
    alike = [each for each in rows if each["emulated"] == row["emulated"]]
    counts = Counter(phrases.verdict(r) for r in alike if r["headline"] or r["confirmed"])
    worse = None if ranking.is_start_up(row, tools) else phrases.worse_than(row, alike)
    apart = (r for r in rows if r["emulated"] > row["emulated"] and r["verdict"] == phrases.SLOWER)
    emulated = min(apart, key=lambda each: ranking.rank(each, tools), default=None)
    return {
        "counts": "; ".join(f"{counts[word]} {word}" for word in phrases.VERDICTS if counts[word]),
        "worse": phrases.amount(worse) if worse else "",
        "emulated": _amount(emulated, tools) if emulated else "",
    }


def _cause(row: Row, rows: Sequence[Row], causes: Sequence[Row]) -> dict[str, str]:
    """Return the text of the link to the tab Why, or none if that has nothing to say."""
    envs = {each["env"] for each in rows}
    own = [c for c in causes if c["benchmark"] == row["benchmark"] and c["env"] in envs]
    proved = some_of(
        each["cause"] if each["env"] == row["env"] else f"{each['cause']} (in {each['env']})"
        for each in own
        if each["status"] == "proved"
    )
    return {"cause": proved or ("why?" if own or row["verdict"] == phrases.SLOWER else "")}


def _verdict(row: Row) -> str:
    """Return a row's verdict and caveats, without a "slower" that would follow "times as slow"."""
    word = phrases.verdict(row)
    is_said = word == phrases.SLOWER and phrases.amount(row).endswith("as slow")
    words = ["" if is_said else word, "" if row["paired"] else "unpaired", *phrases.caveats(row)]
    return ", ".join(filter(None, words))


def _amount(row: Row, tools: Mapping[str, str]) -> str:
    """Return a cost. For start-up it is a difference: against a baseline near 0, ratios mislead."""
    if not ranking.is_start_up(row, tools):
        return phrases.amount(row)
    added = row["value"] - row["baseline"]
    size = number(float(f"{abs(added):.3g}"))
    return f"{'adds' if added >= 0 else 'saves'} {size} {row['units']}"


def _code(snapshot: Snapshot, best: pd.DataFrame, envs: Sequence[str]) -> str:
    if best["overhead"].isna().all():
        return ""
    wanted = {"benchmark": sorted(best["benchmark"])} | ({"env": list(envs)} if envs else {})
    call = f"plots.forest(rows, styles=styles, title={_TITLE!r})"
    lines = [
        copied_code.all_verdicts(snapshot),
        *copied_code.chosen_rows(wanted),
        "rows = costliest(rows)",
        *copied_code.saved_figure(call, "overview"),
    ]
    imports = ["from chpce_lab.explorer.ranking import costliest"]
    drawn = [*best["env"], *best["against"]]
    return markup.python(copied_code.program(snapshot, lines, drawn, imports))
