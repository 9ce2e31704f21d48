"""Pairing the values of a sweep in shared rounds, in a study that has only one environment."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from statistics import fmean, median

from chpce_lab.campaign.planning.comparisons import Comparison, ResultsLookup
from chpce_lab.campaign.planning.rounds import RoundPlan
from chpce_lab.campaign.planning.run_plan import RunPlan
from chpce_lab.store.results import BenchmarkResults

# A round that is interrupted is redone whole, so it must not grow without limit.
MOST_PAIRED_VALUES = 100

log = logging.getLogger(__name__)


def pair_sweeps(run_plan: RunPlan, earlier: ResultsLookup, wall_time: float) -> None:
    """Join the comparisons that differ only in their first swept parameter, or else in threads."""
    by_benchmark: dict[str, list[Comparison]] = defaultdict(list)
    for comparison in run_plan.comparisons:
        by_benchmark[comparison.workload.name].append(comparison)
    run_plan.comparisons = []
    for name, comparisons in by_benchmark.items():
        along = _first_sweep(comparisons)
        groups: dict[Hashable, list[Comparison]] = defaultdict(list)
        for comparison in comparisons:
            groups[_position(comparison, along)].append(comparison)
        for group in groups.values():
            if not 1 < len(group) <= MOST_PAIRED_VALUES or _ran_unpaired(group, earlier(name)):
                run_plan.comparisons += group
            elif wall_time < math.inf and _first_round_seconds(group, earlier(name)) > wall_time:
                run_plan.comparisons += group
                run_plan.notes.append(
                    f"A round with every {along} of {name} may not fit the wall time, so they run "
                    "unpaired. To pair them, raise `walltime` or lower `timeout`."
                )
            else:
                log.info("%s: %d values of %s share rounds.", name, len(group), along)
                run_plan.comparisons.append(_joined(group, along, earlier(name)))
    baselines = {
        c.id: each.baseline_cell.id for each in run_plan.comparisons for c in each.cells.values()
    }
    run_plan.wants = [
        replace(planned, baseline_cell=baselines.get(planned.cell, ""))
        for planned in run_plan.wants
    ]


def _first_sweep(comparisons: Sequence[Comparison]) -> str:
    first = comparisons[0]
    for key, value in first.workload.sweep.items():
        if any(each.workload.sweep[key] != value for each in comparisons):
            return key
    # `exclusive: false` asks for the thread counts to run side by side.
    return "threads" if first.study.config.cluster.exclusive else ""


def _position(comparison: Comparison, along: str) -> Hashable:
    """Return what must be equal for comparisons to share rounds."""
    cell = comparison.baseline_cell
    fixed = {"arch": cell.arch, "threads": cell.threads, **comparison.workload.sweep}
    fixed.pop(along, None)
    # A coordinated block has one scratch folder for all of its trials.
    workdir = comparison.benchmark.parameters.workdir if comparison.coordinated else None
    return repr(fixed), cell.nodes, comparison.coordinated, workdir


def _ran_unpaired(group: Sequence[Comparison], earlier: BenchmarkResults | None) -> bool:
    """Tell whether the store holds the sweep without shared rounds. Resuming keeps that design."""
    rounds = [earlier.good_rounds(each.baseline_cell.id) for each in group] if earlier else []
    cells_in_round = Counter(key for of_cell in rounds for key in of_cell)
    return sum(map(bool, rounds)) > 1 and max(cells_in_round.values()) == 1


def _first_round_seconds(group: Sequence[Comparison], earlier: BenchmarkResults | None) -> float:
    """Estimate a round and its warm-up from any stored trials, or else from a `timeout` given."""
    seconds = defaultdict(list)
    for trial in earlier.trials if earlier else ():
        seconds[trial["cell"]].append(trial["seconds"])
    known = []
    for each in group:
        if measured := seconds.get(each.baseline_cell.id):
            known.append(median(measured))
        elif "timeout" in each.benchmark.parameters.model_fields_set:
            known.append(each.benchmark.parameters.timeout)
    return fmean(known or [0]) * len(group) * (1 + group[0].study.config.warmup)


def _joined(
    group: Sequence[Comparison], along: str, earlier: BenchmarkResults | None
) -> Comparison:
    named = {
        f"{along}={each.workload.sweep.get(along, each.layout.threads)}": each for each in group
    }
    treatments = {name: each.treatments[each.baseline] for name, each in named.items()}
    cells = {name: each.baseline_cell for name, each in named.items()}
    plan = RoundPlan(group[0].study, cells, earlier)
    return replace(group[0], treatments=treatments, cells=cells, plan=plan, along=along)
