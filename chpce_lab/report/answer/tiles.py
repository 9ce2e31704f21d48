"""A verdict table's rows, grouped by environment and by the part of the machine they stress."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from chpce_lab.analysis.table import phrases, wording
from chpce_lab.analysis.table.environments import in_a_sentence
from chpce_lab.analysis.table.wording import Row
from chpce_lab.plots.subsystems import START_UP, subsystem
from chpce_lab.report.answer.naming import Names

SKIPPED = "skipped"


@dataclass
class Tile:
    """One environment's results in one subsystem, and why any that were planned did not run."""

    subsystem: str
    rows: list[Row] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    @cached_property
    def judged(self) -> list[Row]:
        """The rows that decide the verdict. Of the many others, one in 20 differs by chance."""
        # A start-up tile shows an amount, so its rows must share the headline metric's unit.
        also_confirmed = self.subsystem != START_UP
        notable = [r for r in self.rows if r["headline"] or (also_confirmed and r["confirmed"])]
        return notable or self.rows

    @cached_property
    def leading(self) -> list[Row]:
        """The judged rows that have the tile's verdict, the largest difference first."""
        alike = phrases.leading_rows(self.judged)
        if self.subsystem == START_UP:
            return sorted(alike, key=lambda row: -abs(row["value"] - row["baseline"]))
        return alike

    @property
    def verdict(self) -> str:
        """One of `phrases.VERDICTS`, or `skipped`."""
        return phrases.verdict(self.leading[0]) if self.rows else SKIPPED

    @property
    def worse(self) -> Row | None:
        """A slowdown that is larger than the leading row's, among all of the rows."""
        if not self.rows or self.subsystem == START_UP:
            return None
        worse = phrases.worse_than(self.leading[0], self.rows)
        if worse and self.verdict == phrases.UNDECIDED:  # Its range may already cover that.
            ends = (phrases.cost_factor(row["high"], row["better"]) for row in self.leading)
            cost = phrases.cost_factor(worse["overhead"], worse["better"])
            return None if any(end >= cost for end in ends) else worse
        return worse

    @property
    def amount(self) -> str:
        """The size that goes with the verdict."""
        if self.verdict in (SKIPPED, phrases.NO_DATA):
            return ""
        if self.verdict == phrases.EQUIVALENT:
            return f"within {margins(self.leading)}"
        if self.verdict == phrases.UNDECIDED:
            is_open = any(map(phrases.is_open_ended, self.leading))
            return phrases.widest(self.leading) or ("no ratio" if is_open else "too few runs")
        # Against a baseline of about nothing, a factor would say little.
        return (added if self.subsystem == START_UP else phrases.amount)(self.leading[0])


@dataclass
class Subject:
    """An environment on one arch, against one baseline: a row of the verdict map."""

    env: str
    arch: str
    against: str
    runtime: str
    description: str
    tiles: dict[str, Tile] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The description as it reads in a list, like `cHPCe (bridge network)`."""
        return in_a_sentence(self.runtime, self.description)

    @property
    def running(self) -> list[Tile]:
        """The tiles with results, but for start-up."""
        return [tile for tile in self.tiles.values() if tile.rows and tile.subsystem != START_UP]

    @property
    def start(self) -> Row | None:
        """The result for the time to start a program."""
        rows = self.tiles[START_UP].rows if START_UP in self.tiles else []
        return next((row for row in rows if row["metric"] == "start" and row["rounds"]), None)

    def every_row_is(self, flag: str) -> bool:
        """Tell whether all its results are `emulated`, or all are a `control`'s."""
        rows = [row for tile in self.tiles.values() for row in tile.rows]
        return bool(rows) and all(row[flag] for row in rows)


def subjects_of(table: pd.DataFrame, names: Names, skipped: pd.DataFrame | None) -> list[Subject]:
    """Group the rows of `compare`, and the skipped rows of `Store.progress`, into tiles."""
    rows: Sequence[Row] = table.to_dict("records")
    groups: dict[tuple[bool, str, str, str], list[Row]] = defaultdict(list)
    for row in rows:
        groups[row["emulated"], row["env"], row.get("arch", ""), row["against"]].append(row)
    real_archs = {arch for emulated, _, arch, _ in groups if not emulated}
    several_baselines = table["against"].nunique() > 1
    subjects = []
    for emulated, env, arch, against in sorted(groups, key=lambda k: (k[0], names.place(k[1]), k)):
        parts = [names.description(env)]
        parts += [f"on {wording.label(arch)}"] if real_archs and real_archs != {arch} else []
        if emulated and not any("emulated" in part for part in parts):
            parts.append(
                "emulated baseline" if table.attrs.get("emulated_baseline") else "emulated"
            )
        parts += [f"against {wording.label(against)}"] if several_baselines else []
        subject = Subject(env, arch, against, names.runtime(env), ", ".join(parts))
        for row in groups[emulated, env, arch, against]:
            _tile(subject, names, row["benchmark"], row["metric"]).rows.append(row)
        subjects.append(subject)
    for plan in [] if skipped is None else skipped.to_dict("records"):
        env, arch = plan["env"], plan["arch"]
        if env in set(table["against"]):
            continue
        of_env = [each for each in subjects if each.env == env]
        if not of_env:
            subjects += (
                of_env := [Subject(env, arch, "", names.runtime(env), names.description(env))]
            )
        subject = next((each for each in of_env if each.arch == arch), of_env[0])
        where = plan["benchmark"] + ("" if subject.arch == arch else f" on {arch}")
        _tile(subject, names, plan["benchmark"], "").skipped.append(f"{where}: {plan['note']}")
    return subjects


def added(row: Row) -> str:
    """Return how much a row's value lies above the baseline's, in its own unit."""
    amount = float(f"{row['value'] - row['baseline']:.3g}")
    return f"{amount:+,g} {wording.label(row['units'])}"


def margins(rows: Sequence[Row]) -> str:
    """Return the margins within which these rows count as equivalent."""
    return wording.some_of(f"±{100 * row['margin']:.3g}%" for row in rows)


def _tile(subject: Subject, names: Names, benchmark: str, metric: str) -> Tile:
    part = subsystem(names.tools.get(benchmark, benchmark), metric)
    return subject.tiles.setdefault(part, Tile(part))
