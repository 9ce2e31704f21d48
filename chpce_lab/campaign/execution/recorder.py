"""Turning what a node reports into the store's records."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from chpce_lab import __version__
from chpce_lab.campaign.nodes.prepared_node import PreparedNode
from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.store.records import Context, Trial
from chpce_lab.store.results import BenchmarkResults
from chpce_lab.store.values import read_values
from chpce_lab.store.writer import Writer
from chpce_runners.environments import Runtime
from chpce_runners.jobs import Outcome


class TrialRecorder:
    """Records trials from any thread. A trial is finished once `add` has returned."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._lock = threading.Lock()

    def add(
        self,
        comparison: Comparison,
        prepared_node: PreparedNode,
        env: str,
        outcome: Outcome,
        trial: Trial,
        peers: Sequence[PreparedNode] = (),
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
            treatment = comparison.treatments[env]
            values, remark = read_values(treatment.benchmark, outcome, treatment.layout.ranks)
            trial = replace(
                trial, values=values, status="ok" if values else "invalid", reason=remark
            )
        context = _context(comparison, prepared_node, env, outcome, peers)
        with self._lock:
            self._writer.add_trial(comparison.cells[env], context, trial, outcome.outputs)
        return trial

    def update_cells(self, comparison: Comparison, earlier: BenchmarkResults | None) -> None:
        """Record that a study now says whose program runs, even if no trial has to run again."""
        for cell in comparison.cells.values():
            stored = earlier.cells.get(cell.id) if earlier else None
            if stored and stored.also_in_image != cell.also_in_image:
                self._writer.stage_cell(cell)
                self._writer.flush()

    def settle(self, cell: str, reason: str) -> None:
        """Record that a cell gets no more rounds."""
        with self._lock:
            self._writer.add_settled(self._writer.id, cell, reason)


def _context(
    comparison: Comparison,
    prepared_node: PreparedNode,
    env: str,
    outcome: Outcome,
    peers: Sequence[PreparedNode],
) -> Context:
    runtime = prepared_node.runtime(comparison.treatments[env].env)
    program = comparison.program(prepared_node, env)
    assert isinstance(runtime, Runtime)
    repeats = comparison.study.config.repeats
    node: Mapping[str, Any] = asdict(prepared_node.node.facts)
    hosts = " ".join(each.node.facts.host for each in (prepared_node, *peers))
    return Context(
        node=node,
        runtime_version=runtime.version,
        runtime_details={**runtime.details, **({"hosts": hosts} if peers else {})},
        mpi=str(program.launcher or ""),
        build=program.recipe,
        argv=outcome.argv,
        variables=outcome.variables,
        filesystem=outcome.filesystem,
        job=getattr(prepared_node.node, "job", ""),
        modules=" ".join(prepared_node.modules(comparison.workload)),
        shared=not comparison.study.config.cluster.exclusive,
        lab_version=__version__,
        min_rounds=repeats.min,
        max_rounds=repeats.max,
    )
