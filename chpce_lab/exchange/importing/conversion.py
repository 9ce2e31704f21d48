"""Converting a labelled run to the store's cell and trial records."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from chpce_lab.errors import LabError
from chpce_lab.exchange.labels import COUNT_LABELS, RESERVED, UNKNOWN, Labels
from chpce_lab.exchange.runs import LabelledRun
from chpce_lab.model import Key, Metric, Value
from chpce_lab.readers import Run
from chpce_lab.store.journal import Record
from chpce_lab.store.records import Cell, Trial
from chpce_lab.store.values import long_form
from chpce_runners.system.cache import digest

MetricSpecs = Mapping[str, Mapping[str, Any]]


def cell_of(found: LabelledRun, stored: MetricSpecs) -> tuple[Cell, list[str]]:
    """Return a run's cell, and a warning for each label that its output contradicts.

    `stored` holds the benchmark's metrics as the store has them already.
    """
    run, labels = found.run, found.labels
    if labels.ignore:
        run, labels = _without_ignored(run, labels)
    stated, ranks, threads = run.parameters, run.ranks or labels.ranks, _threads(run, labels)
    taken: dict[str, Key] = {**stated, "threads": threads, "ranks": ranks}
    given: dict[str, Key] = {**labels.parameters, "threads": labels.threads, "ranks": labels.ranks}
    warnings = [
        f"its output says {name}={taken[name]}, which overrules the label {label}"
        for name, label in given.items()
        if label and taken.get(name, label) != label
    ]
    parameters = {**labels.parameters, **stated}
    metrics = {name: run.metrics[name] for name in dict.fromkeys(v.metric for v in run.values)}
    keys = {key for one in run.values for key in one.keys}
    if clash := (keys | metrics.keys()) & parameters.keys() or (keys | RESERVED) & metrics.keys():
        raise LabError(f"{min(clash)!r} would name two things in its dataset; rename one of them")
    benchmark, arch, env = found.benchmark, labels.arch or UNKNOWN, labels.env or UNKNOWN
    workload = digest(benchmark, run.benchmark, arch, threads, ranks, labels.nodes, parameters)
    cell = Cell(
        id=digest(workload, env),
        workload=workload,
        request=workload,
        benchmark=benchmark,
        tool=run.benchmark,
        env=env,
        arch=arch,
        threads=threads,
        ranks=ranks,
        nodes=labels.nodes,
        parameters=parameters,
        emulated=found.emulated,
        metrics={name: _as_stored(name, metric, stored) for name, metric in metrics.items()},
    )
    return cell, [*found.warnings, *warnings]


def record_of(found: LabelledRun, cell: Cell) -> Record:
    """Return a run's trial record. It belongs to no round, and so is never paired."""
    run = found.run
    measured = () if run.problem else run.values
    values = [_in_unit(one, cell.metrics[one.metric]["unit"]) for one in measured]
    trial = Trial(
        id=digest(found.content, found.position, cell.id, found.labels.rep),
        started=found.started,
        status="invalid" if run.problem else "ok",
        reason=run.problem or run.note,
        values=values,
    )
    origin: dict[str, object] = {
        "content": found.content,
        "position": found.position,
        "format": found.format,
    }
    ignored_ranks = "ranks" in found.labels.ignore and (run.ranks or found.labels.ranks)
    optional = {"rules": found.rules, "subject": run.subject, "open_ended": run.open_ended}
    origin |= {k: v for k, v in (*optional.items(), ("ignored_ranks", ignored_ranks)) if v}
    return {
        **vars(trial),
        "cell": cell.id,
        "source": found.source,
        "origin": {**origin, "labels": found.labels.given()},
    }


def _without_ignored(run: Run, labels: Labels) -> tuple[Run, Labels]:
    ignore = labels.ignore
    parameters = dict(run.parameters)
    if "ranks" in ignore and (run.ranks or labels.ranks):
        # The total is unknown without the ranks, but the threads of each still keep runs apart.
        if (run.threads_per_rank or 1) > 1 and "threads" not in ignore:
            parameters["threads_per_rank"] = run.threads_per_rank or 1
        run = replace(run, ranks=None, threads_per_rank=None)
    counts: dict[str, Any] = {name: 0 for name in COUNT_LABELS if name in ignore}
    stated, given = (
        {name: value for name, value in side.items() if name not in ignore}
        for side in (parameters, labels.parameters)
    )
    return replace(run, parameters=stated), replace(labels, parameters=given, **counts)


def _threads(run: Run, labels: Labels) -> int:
    """Return the total thread count. The label is used if it is a multiple of the ranks."""
    if "threads" in labels.ignore:
        return 0
    if run.threads_per_rank:
        return (run.ranks or labels.ranks or 1) * run.threads_per_rank
    ranks = run.ranks or labels.ranks
    return labels.threads if labels.threads and labels.threads % (ranks or 1) == 0 else ranks


def describe(metric: Metric) -> dict[str, Any]:
    """Return a metric as a cell records it."""
    at = {key: list(positions) for key, positions in metric.headline_at.items()}
    return {
        "unit": metric.unit,
        "better": metric.better,
        "headline": metric.headline,
        "headline_at": at,
    }


def _as_stored(name: str, metric: Metric, stored: MetricSpecs) -> dict[str, Any]:
    """Describe a metric in the unit that the store already uses for it, if there is one."""
    earlier = stored.get(name, {})
    if earlier.get("better", metric.better) != metric.better:
        raise LabError(f"a {earlier['better']} {name} is better in the store, and here it is not")
    return describe(metric) | {"unit": earlier.get("unit", metric.unit)}


def _in_unit(found: Value, wanted: str) -> list[Any]:
    metric, unit = found.metric, found.unit
    try:
        entry = long_form(found, wanted)
    except Exception as error:  # pint raises many types of error for a bad unit.
        raise LabError(
            f"{metric} is in {unit or 'no unit'!r} here and in {wanted or 'no unit'!r} elsewhere, "
            "and one cannot be converted to the other"
        ) from error
    if not math.isfinite(entry[1]):
        raise LabError(f"{metric} is {entry[1]}")
    return entry
