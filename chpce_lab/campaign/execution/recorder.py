"""Turning what a node reports into the store's records."""

import threading
from collections.abc import Sequence
from dataclasses import asdict, replace

from chpce_lab import __version__
from chpce_lab.campaign.nodes.prepared_node import PreparedNode
from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.campaign.schedulers.eviction import check_jobs_go_on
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
        node: PreparedNode,
        name: str,
        outcome: Outcome,
        trial: Trial,
        peers: Sequence[PreparedNode] = (),
    ) -> Trial:
        """Fill in a trial from its outcome, and store it.

        `name` is the treatment's. On entry, `trial` has only its kind and its position in a round.
        """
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
            evidence=outcome.evidence,
        )
        if outcome.status == "ok" and trial.kind != "instrumented":
            treatment = comparison.treatments[name]
            values, reason = read_values(treatment.benchmark, outcome, treatment.layout.ranks)
            reason = " ".join(filter(None, [reason, outcome.reason]))
            trial = replace(
                trial, values=values, status="ok" if values else "invalid", reason=reason
            )
        if trial.status != "ok":
            nodes = [each.remote for each in (node, *peers)]
            check_jobs_go_on(comparison.study.config.cluster, nodes)
        if comparison.choice and trial.kind != "instrumented":
            # Before it is stored, so that no kill can part a fallback from its evidence.
            trial = comparison.choice.judged(name, trial, outcome.refusal)
        context = _context(comparison, node, name, outcome, peers)
        with self._lock:
            self._writer.add_trial(comparison.cells[name], context, trial, outcome.outputs)
        return trial

    def update_cells(self, comparison: Comparison, earlier: BenchmarkResults | None) -> None:
        """Rewrite the stored cells whose `also_in_image` has changed, even if no trial runs."""
        for cell in comparison.cells.values():
            stored = earlier.cells.get(cell.id) if earlier else None
            if stored and stored.also_in_image != cell.also_in_image:
                self._writer.stage_cell(cell)
                self._writer.flush()

    def check_store(self) -> None:
        """Raise StoreError if the store was deleted or moved."""
        self._writer.check_in_place()

    def record_stop(self, cell: str, reason: str) -> None:
        """Record that a cell gets no more rounds."""
        with self._lock:
            self._writer.add_settled(self._writer.id, cell, reason)

    def record_cut(self, cell: str, rounds: int) -> None:
        """Record that the budget ended a cell's run. Going on from there pays for an analysis."""
        with self._lock:
            self._writer.add_cut(cell, rounds)


def _context(
    comparison: Comparison,
    node: PreparedNode,
    name: str,
    outcome: Outcome,
    peers: Sequence[PreparedNode],
) -> Context:
    runtime = node.runtime(comparison.treatments[name].env)
    program = comparison.program(node, name)
    assert isinstance(runtime, Runtime)
    repeats = comparison.study.config.repeats
    hosts = " ".join(each.remote.facts.host for each in (node, *peers))
    return Context(
        node=asdict(node.remote.facts),
        runtime_version=runtime.version,
        runtime_details={**runtime.details, **({"hosts": hosts} if peers else {})},
        mpi=str(program.launcher or ""),
        build=program.recipe,
        argv=outcome.argv,
        variables=outcome.variables,
        filesystem=outcome.filesystem,
        job=node.remote.job,
        modules=" ".join(node.modules(comparison.workload)),
        shared=not comparison.study.config.cluster.exclusive,
        lab_version=__version__,
        min_rounds=repeats.min,
        max_rounds=repeats.max,
        rule=str(comparison.plan.rules[name]),
    )
