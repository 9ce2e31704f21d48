"""Probing a layout's ranks before its first trial, and refusing or flagging its trials."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from chpce_lab.campaign.execution.coordinator import coordinate
from chpce_lab.campaign.nodes.prepared_node import PreparedNode
from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.campaign.planning.rounds import Round
from chpce_runners.environments import RUNTIMES, EnvSpec
from chpce_runners.errors import Unavailable
from chpce_runners.execution.block import Block, run_block
from chpce_runners.execution.multinode.arrangement import launcher_of
from chpce_runners.execution.multinode.node import BlockPart, serve_part
from chpce_runners.execution.probe.findings import (
    Finding,
    core_findings,
    may_be_misplaced,
    place_findings,
    transport_findings,
)
from chpce_runners.execution.probe.job import NodePlan, plan_probe, without_launcher
from chpce_runners.execution.probe.reports import read_reports
from chpce_runners.jobs import Job, Outcome

_SECONDS, _SECONDS_PER_RANK = 120, 0.25

log = logging.getLogger(__name__)


def probe_ranks(
    comparison: Comparison,
    name: str,
    nodes: Sequence[PreparedNode],
    jobs: Sequence[Job],
) -> Sequence[Finding]:
    """Return what is amiss with a treatment's ranks. Equal layouts and launchers share a probe."""
    job, spec = jobs[0], comparison.spec(name)
    if not launcher_of(job) or job.procedure or comparison.cells[name].emulated:
        return ()
    assert job.program
    # `changes` are made on purpose, and act after the launcher.
    plain = replace(spec, settings=replace(spec.settings, changes=()))
    modules, program = nodes[0].modules(comparison.workload), job.program
    how = comparison.coordinated, job.layout, job.bind, modules
    key = repr((plain, *how, program.launcher, program.origin, bool(program.mpi_program)))
    if key not in nodes[0].probed:
        try:
            plans = [
                node.remote.call(plan_probe, plain, own, comparison.coordinated, modules=modules)
                for node, own in zip(nodes, jobs, strict=True)
            ]
        except Unavailable as refusal:
            nodes[0].probed[key] = [_unchecked(str(refusal))]
        else:
            run = partial(_run_once, comparison, nodes, plain)
            nodes[0].probed[key] = _findings(plain, plans, run)
        said = " ".join(finding.text for finding in nodes[0].probed[key]) or "all is as asked."
        log.info("%s: the probe of the ranks in %s: %s", comparison.label, name, said)
    return [each for each in nodes[0].probed[key] if each.refuses or not spec.settings.changes]


def without_refused(
    rounds: Sequence[Round], findings: Mapping[str, Sequence[Finding]]
) -> list[Round]:
    """Return the rounds with only those treatments that may run."""
    refused = {name for name, found in findings.items() if any(each.refuses for each in found)}
    kept = (replace(r, order=tuple(n for n in r.order if n not in refused)) for r in rounds)
    return [planned for planned in kept if planned.order]


def next_outcome(name: str, findings: Sequence[Finding], outcomes: Iterator[Outcome]) -> Outcome:
    """Run a treatment's trial and add its flags, or return its refusal without running it."""
    if refusals := [each.text for each in findings if each.refuses]:
        return Outcome("failed", time.time(), f"refused, since {refusals[0]}")
    outcome = next(outcomes)
    flags = " ".join(f"in {name}, {each.text}" for each in findings)
    return replace(outcome, reason=flags) if flags and outcome.status == "ok" else outcome


def _run_once(
    comparison: Comparison, nodes: Sequence[PreparedNode], spec: EnvSpec, jobs: Sequence[Job]
) -> Outcome:
    """Run each node's job as one trial, started in the same way as the comparison's own."""
    modules, specs = nodes[0].modules(comparison.workload), {"probe": spec}
    if comparison.coordinated:
        name = f"chpce-{secrets.token_hex(4)}"
        parts = [BlockPart(name, n, {"probe": job}, specs) for n, job in enumerate(jobs)]
        streams = [
            node.remote.stream(serve_part, part, modules=modules)
            for node, part in zip(nodes, parts, strict=True)
        ]
        outcomes = coordinate(streams, parts[0], specs)
    else:
        block = Block(jobs[0], specs, (("probe",),))
        outcomes = nodes[0].remote.stream(run_block, block, modules=modules)
    with closing(outcomes):
        return next(outcomes)


def _findings(
    spec: EnvSpec, plans: Sequence[NodePlan], run: Callable[[Sequence[Job]], Outcome]
) -> list[Finding]:
    job, ranks = plans[0].job, plans[0].job.layout.ranks
    limit = _SECONDS + _SECONDS_PER_RANK * ranks
    jobs = [replace(plan.job, timeout=min(limit, job.timeout)) for plan in plans]
    outcome = run(jobs)
    output = outcome.outputs.get("stdout", b"")
    placed, started = read_reports(output, "place"), read_reports(output, "mpi")
    findings: list[Finding] = []
    if (kind := RUNTIMES[spec.runtime].kind) == "bare metal":
        findings += place_findings(placed, plans, plans[0].position)
    elif kind != "vm" and may_be_misplaced(placed, plans):
        # A wrapper such as numactl leaves a process on the node, and rightly so.
        alone = run([without_launcher(each) for each in jobs]).outputs.get("stdout", b"")
        for own in read_reports(alone, "place"):
            findings += place_findings(placed, plans, own.position)
    if outcome.status == "timeout" and limit < job.timeout:
        return [*findings, _stuck(len(placed), ranks, limit)]
    if len(placed) != ranks:
        return [*findings, _unchecked(outcome.reason or f"{len(placed)} of {ranks} reported")]
    findings += core_findings(started if len(started) == ranks else placed, plans)
    findings += transport_findings(started, plans, spec.settings)
    if outcome.status != "ok" and len(started) != ranks:
        findings.append(_unchecked(outcome.reason))
    elif job.program and job.program.mpi_program and not any(r.after_init for r in started):
        findings.append(_unchecked(f"it cannot start the MPI of {job.program.mpi_program}"))
    elif plans[0].link.kind and all(each.tcp_between is None for each in started):
        findings.append(
            Finding(
                "`fabric` is not checked. That needs a program that links Open MPI or a kind of "
                "MPICH, and a kernel that counts a socket's bytes."
            )
        )
    return findings


def _stuck(started: int, ranks: int, seconds: float) -> Finding:
    if started < ranks:
        problem = f"the launcher started {started} of {ranks} ranks in {seconds:.0f} s"
        remedy = "Try it by hand in such a job, and look for its settings under `env:`."
    else:
        problem = f"the ranks could not start MPI and exchange a message in {seconds:.0f} s"
        remedy = "Set `fabric:` to an interface by which they reach each other, past any firewall."
    return Finding(f"{problem}. {remedy}", refuses=True)


def _unchecked(reason: str) -> Finding:
    return Finding(f"the probe of the ranks failed, so they are not checked: {reason}")
