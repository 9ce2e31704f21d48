"""Turning what a node reports into the store's records."""

import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from chpce_lab import __version__
from chpce_lab.benchmarks.base import Benchmark
from chpce_lab.campaign.comparisons import Comparison
from chpce_lab.campaign.stations import Station
from chpce_lab.store.records import Context, Trial
from chpce_lab.store.units import convert
from chpce_lab.store.writer import Writer
from chpce_runners.environments import Runtime
from chpce_runners.jobs import Outcome


class Logbook:
    """Records trials from any thread. A trial is finished once `add` has returned."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._lock = threading.Lock()

    def add(
        self,
        comparison: Comparison,
        station: Station,
        env: str,
        outcome: Outcome,
        trial: Trial,
        peers: Sequence[Station] = (),
    ) -> Trial:
        """Complete a trial, which so far says only where in its round it stands, and store it."""
        trial = replace(
            trial,
            instance=outcome.instance,
            started=outcome.started,
            seconds=outcome.seconds,
            status=outcome.status,
            reason=outcome.reason,
            exit_code=outcome.exit_code,
            truncated=outcome.truncated,
            conditions=vars(outcome.conditions),
        )
        if outcome.status == "ok" and trial.kind != "instrumented":
            values, remark = read_values(comparison.benchmark, outcome, comparison.layout.ranks)
            trial = replace(
                trial, values=values, status="ok" if values else "invalid", reason=remark
            )
        context = _context(comparison, station, env, outcome, peers)
        with self._lock:
            self._writer.add_trial(comparison.cells[env], context, trial, outcome.outputs)
        return trial

    def settle(self, cell: str, reason: str) -> None:
        """Record that a cell gets no more rounds."""
        with self._lock:
            self._writer.add_settled(self._writer.id, cell, reason)


def read_values(benchmark: Benchmark[Any], outcome: Outcome, ranks: int) -> tuple[list[Any], str]:
    """Return a trial's values in long form and in the stored units, and any warning.

    An invalid trial has no values, and the reason in place of the warning.
    """
    texts = {name: content.decode(errors="replace") for name, content in outcome.outputs.items()}
    reading, metrics = benchmark.read(texts), benchmark.metrics()
    if reading.ranks not in (None, ranks):
        return [], (
            f"it reports {reading.ranks} ranks and was started with {ranks}, as happens under "
            "the launcher of another MPI; set `launcher:` to the right one"
        )
    if reading.problem:
        cut = "; the middle of its long output was not kept" if outcome.truncated else ""
        return [], reading.problem + cut
    values: list[Any] = [[name, outcome.seconds] for name, m in metrics.items() if m.wall_clock]
    for found in reading.values:
        if not math.isfinite(found.value):
            return [], f"{found.metric} is {found.value}"
        number = convert(found.value, found.unit, metrics[found.metric].unit)
        values.append([found.metric, number, *([dict(found.keys)] if found.keys else [])])
    return values, reading.note if values else "its output holds no value"


def _context(
    comparison: Comparison, station: Station, env: str, outcome: Outcome, peers: Sequence[Station]
) -> Context:
    runtime, program = station.runtime(env), comparison.program(station, env)
    assert isinstance(runtime, Runtime)
    repeats = comparison.study.outline.repeats
    node: Mapping[str, Any] = asdict(station.node.facts)
    hosts = " ".join(each.node.facts.host for each in (station, *peers))
    return Context(
        node=node,
        runtime_version=runtime.version,
        runtime_details={**runtime.details, **({"hosts": hosts} if peers else {})},
        mpi=str(program.launcher or ""),
        build=program.recipe,
        argv=outcome.argv,
        variables=outcome.variables,
        filesystem=outcome.filesystem,
        job=getattr(station.node, "job", ""),
        modules=" ".join(station.modules(comparison.workload)),
        shared=not comparison.study.outline.cluster.exclusive,
        lab_version=__version__,
        min_rounds=repeats.min,
        max_rounds=repeats.max,
    )
