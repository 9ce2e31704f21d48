"""The gaps to explain: one for each environment in each of a study's comparisons."""

import ast
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from chpce_lab.analysis.stats.arrays import Floats
from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.campaign.planning.rounds import headlines, headlines_with_steps
from chpce_lab.diagnosis.search.estimates import shift
from chpce_lab.model import Metric
from chpce_lab.store.records import Cell
from chpce_lab.store.results import BenchmarkResults


@dataclass(frozen=True)
class Question:
    """Why an environment is slower than the baseline, in one headline value of one workload."""

    comparison: Comparison
    env: str
    row: str
    """The value's name, as `headlines` gives it."""
    fast: Floats
    slow: Floats
    """The costs in the study's own rounds."""
    trial_seconds: float
    """How long the longest of those trials took."""
    first_round: str
    sliced: bool
    """Whether those rounds were sliced."""
    rounding: float
    """How far the printed digits may have moved a log ratio."""

    @property
    def baseline(self) -> str:
        """The fast side's name."""
        return self.comparison.baseline

    @property
    def metric_name(self) -> str:
        """The metric that `row` is a value of."""
        return self.row.partition("/")[0]

    @property
    def row_label(self) -> str:
        """The value's name for a reader, like `latency at size=8`."""
        keys = ", ".join(f"{k}={v}" for k, v in ast.literal_eval(self.row.partition("/")[2]))
        return f"{self.metric_name} at {keys}" if keys else self.metric_name

    @property
    def metric(self) -> Metric:
        """Its unit and direction."""
        return self.comparison.benchmark.metrics()[self.metric_name]

    @property
    def slowdown(self) -> float:
        """The log ratio of the costs, or the lower end of its interval if it has one."""
        found = shift(np.log(self.slow / self.fast))
        return found.value if math.isnan(found.low) else found.low


def question_about(comparison: Comparison, env: str, results: BenchmarkResults) -> Question | None:
    """Return the question about the clearest slowdown. None without a round that both finished."""
    cells = comparison.baseline_cell, comparison.cells[env]
    fast, slow = (results.good_rounds(cell.id) for cell in cells)
    rounds = [key for key in slow if key in fast]
    pairs = [(costs_of(cells[0], fast[key]), costs_of(cells[1], slow[key])) for key in rounds]
    seconds = max((side[key]["seconds"] for key in rounds for side in (fast, slow)), default=0)
    questions, sliced = [], results.design(cells[1].id) == "slices"
    for row in sorted({row for first, second in pairs for row in first.keys() & second.keys()}):
        costs = np.array([(a[row], b[row]) for a, b in pairs if row in a and row in b])
        rounding = sum(
            _rounding(cell, side[rounds[0]], row)
            for cell, side in zip(cells, (fast, slow), strict=True)
        )
        questions.append(
            Question(
                comparison, env, row, costs[:, 0], costs[:, 1], seconds, rounds[0], sliced, rounding
            )
        )
    return max(questions, key=lambda question: question.slowdown, default=None)


def _rounding(cell: Cell, trial: Mapping[str, Any], row: str) -> float:
    """Return the log ratio by which a value may be off, which is half of its last digit."""
    value, step = headlines_with_steps(cell, trial["values"]).get(row, (0, math.nan))
    return -math.log1p(-step / value / 2) if 0 < step <= value else 0.0


def costs_of(cell: Cell, trial: Mapping[str, Any]) -> dict[str, float]:
    """Return a trial's headline values as costs: a time as it is, and a rate inverted."""
    values = headlines(cell, trial["values"]) if trial["status"] == "ok" else {}
    return {
        row: value if cell.metrics[row.partition("/")[0]]["better"] == "lower" else 1 / value
        for row, value in values.items()
        if 0 < value < math.inf
    }
