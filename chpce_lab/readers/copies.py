"""Copies of a program that ran at the same time. Together they count as one run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from chpce_lab.model import Key, Value
from chpce_lab.readers.precision import mean_of
from chpce_lab.readers.runs import Run


def split_copies(runs: Sequence[Run]) -> list[Run]:
    """Return the runs, with each combined run replaced by its copies."""
    return [copy for run in runs for copy in run.copies or [run]]


def combine(copies: Sequence[Run], started: int = 0) -> Run:
    """Return one run with the mean over the copies, as HPCC's Star tests report it.

    Each copy's own values become details. The run is invalid if fewer than `started` reported.
    """
    copies = split_copies(copies)
    started = max(started, len(copies))
    if started == 1:
        return copies[0]
    by_position: dict[tuple[str, str, tuple[tuple[str, Key], ...]], list[Value]] = defaultdict(list)
    details = []
    for number, run in enumerate(copies):
        for one in run.values:
            by_position[one.metric, one.unit, tuple(one.keys.items())].append(one)
            keys = {**one.keys, "process": number}
            details.append(Value(f"{one.metric}_of_process", one.value, one.unit, keys))
    problem = next((f"one of {started} copies: {run.problem}" for run in copies if run.problem), "")
    if len(copies) < started:
        problem = f"the run was cut short: only {len(copies)} of {started} copies reported"
    elif len({(run.benchmark, str(run.parameters), run.threads) for run in copies}) > 1:
        problem = problem or "the simultaneous copies differ in their benchmark or settings"
    return replace(
        copies[0],
        values=list(map(mean_of, by_position.values())),
        metrics={name: metric for run in copies for name, metric in run.metrics.items()},
        details=details,
        copies=copies,
        problem=problem,
        ranks=started * (copies[0].ranks or 1),
        parameters={**copies[0].parameters, "copies": started},
    )
