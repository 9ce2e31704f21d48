"""The measurements in a store: each cell that a study planned, beside its baseline's cell."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from chpce_lab.analysis.history.provenance import Facts, differences, facts_of
from chpce_lab.store.datasets.dense import as_label
from chpce_lab.store.journal import Record
from chpce_lab.store.records import Cell, PlannedCell, StudyRun
from chpce_lab.store.results import BenchmarkResults


@dataclass(frozen=True)
class Measurement:
    """One dated comparison of two cells.

    Attributes
    ----------
    run : StudyRun
        The last run that asked for it.
    is_newest : bool
        Whether the latest run of its study asks for it.
    differs : str
        What is different from the measurement before it, of the same environment and workload.
    """

    cell: Cell
    baseline: Cell
    run: StudyRun
    started: float
    is_newest: bool
    differs: str

    def position(self, swept: Sequence[str]) -> dict[str, Any]:
        """Return its coordinates, and as `against` the one in which its baseline differs."""
        names = ("env", "arch", "threads", *swept)
        own, base = ([_label(c.value_of(n)) for n in names] for c in (self.cell, self.baseline))
        against = next((b for a, b in zip(own, base, strict=True) if a != b), self.baseline.env)
        return dict(zip(names, own, strict=True)) | {"against": against}


Requests = Mapping[tuple[str, str, str], tuple[StudyRun, PlannedCell]]


def requests_by_benchmark(runs: Sequence[StudyRun]) -> dict[str, Requests]:
    """Return each study's pairs of cells, in the order in which they were last asked for."""
    found: dict[str, dict[tuple[str, str, str], Any]] = defaultdict(dict)
    for run in runs:
        for planned in run.wants:
            if planned.baseline_cell and planned.cell != planned.baseline_cell:
                key = run.name, planned.cell, planned.baseline_cell
                found[planned.benchmark].pop(key, None)
                found[planned.benchmark][key] = run, planned
    return dict(found)


def measurements_of(
    results: BenchmarkResults, requests: Requests, latest: Sequence[StudyRun]
) -> Iterator[Measurement]:
    """Yield those of a benchmark's requests that have trials. `latest` is `latest_runs`."""
    current = {run.id for run in latest}
    previous: dict[tuple[object, ...], tuple[Facts, Facts]] = {}
    for run, planned in requests.values():
        own, base = (results.counted.get(key) for key in (planned.cell, planned.baseline_cell))
        if not own or not base:
            continue
        own, base = _in_shared_rounds(own, base), _in_shared_rounds(base, own)
        cell, baseline = results.cells[planned.cell], results.cells[planned.baseline_cell]
        facts = facts_of(cell, own, results), facts_of(baseline, base, results)
        series = run.name, planned.env, planned.arch, planned.threads, planned.sweep
        differs = differences(previous.get(series, facts), facts)
        previous[series] = facts
        yield Measurement(cell, baseline, run, own[0]["started"], run.id in current, differs)


def _in_shared_rounds(trials: list[Record], others: list[Record]) -> list[Record]:
    """Return the trials that are paired with one of the others, or all if none is."""
    rounds = {trial["round"] for trial in others}
    return [trial for trial in trials if trial["round"] in rounds] or trials


def _label(value: Any) -> Any:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return value if is_number else as_label(value)
