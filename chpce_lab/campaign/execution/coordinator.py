"""Coordinating trials that span several nodes or containers. This runs in the driver."""

import secrets
import time
from collections import Counter
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import fields, replace
from functools import partial

from chpce_lab.campaign.execution.node_group import NodeFailure, NodeGroup, NodeStream
from chpce_runners.errors import Unavailable
from chpce_runners.execution.multinode.arrangement import launcher_of
from chpce_runners.execution.multinode.instance_group import InstanceGroup
from chpce_runners.execution.multinode.node import BlockPart, NodeBlock
from chpce_runners.execution.multinode.reports import StepResult
from chpce_runners.execution.observing import run_observed
from chpce_runners.execution.scratch import generalise, trial_name
from chpce_runners.execution.trial import outcome_of
from chpce_runners.jobs import Job, Outcome, Step
from chpce_runners.system.capture import Capture
from chpce_runners.system.conditions import Conditions

# Polling backs off: most failures come at the start, and polling disturbs the trial.
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 2.0, 20.0
# After the launcher has ended or a daemon has failed, the others get this long to exit.
_GRACE_SECONDS = 5.0


def coordinate(
    streams: Sequence[NodeStream], first: BlockPart, order: Iterable[str], observer_key: str = ""
) -> Generator[Outcome, None, None]:
    """Yield each trial's outcome. The next trial starts only when the caller asks for it.

    With an `observer_key`, each treatment's first trial is observed.
    """
    unobserved = set(first.jobs) if observer_key else set()
    with ExitStack() as stack:
        nodes = NodeGroup(streams, stack)
        coordinators = {name: _Coordinator(nodes, name) for name in first.jobs}
        for number, name in enumerate(order, start=1):
            try:
                nodes.ask(name, NodeBlock.check_program)
            except NodeFailure as failure:
                raise Unavailable(str(failure), "") from failure
            run, job = partial(coordinators[name].run, trial=trial_name(number)), first.jobs[name]
            outcome = run_observed(run, job, observer_key) if name in unobserved else run(job)
            unobserved.discard(name)
            argv = generalise(outcome.argv, first.name)
            yield replace(outcome, argv=argv, filesystem=nodes.handshakes[0].filesystem)


class _Coordinator:
    """Runs one treatment's trials, and keeps its instances between them."""

    def __init__(self, nodes: NodeGroup, name: str) -> None:
        self._nodes, self._name = nodes, name
        self._open = False
        self._instance_id = ""

    def run(self, job: Job, trial: str) -> Outcome:
        started, ask, name = time.time(), self._nodes.ask, self._name
        try:
            self._make_ready()
            ask(name, NodeBlock.begin_trial, trial, job.steps)
            outcome = replace(self._run_steps(job, trial), instance=self._instance_id)
            # A failed trial may have damaged an instance, so the next one gets new ones.
            self._open = outcome.status == "ok" and all(ask(name, InstanceGroup.pause, trial))
        except NodeFailure as failure:
            outcome, self._open = Outcome("failed", started, reason=str(failure)), False
        if not self._open:
            ask(name, NodeBlock.stop)
        ask(name, NodeBlock.end_trial, trial)
        return outcome

    def _make_ready(self) -> None:
        ask, name = self._nodes.ask, self._name
        if self._open:
            ask(name, InstanceGroup.resume)
            return
        job_id, addresses = secrets.token_hex(4), tuple(ask(name, InstanceGroup.address))
        peers = [
            each for node in ask(name, InstanceGroup.spawn, job_id, addresses) for each in node
        ]
        in_use = Counter(
            address for node in ask(name, InstanceGroup.open, peers) for address in node
        )
        if duplicates := [address for address, count in in_use.items() if count > 1]:
            remedy = "Give each node its own range of addresses, or use an overlay network."
            raise NodeFailure(f"two containers have the address {duplicates[0]}. {remedy}")
        replicate = any(ask(name, InstanceGroup.serves_several_trials))
        self._instance_id = secrets.token_hex(8) if replicate else ""

    def _run_steps(self, job: Job, trial: str) -> Outcome:
        started = time.time()
        deadline = time.monotonic() + job.timeout
        reported: tuple[Step, StepResult] | None = None
        for number, step in enumerate(job.steps):
            seconds = max(deadline - time.monotonic(), 0.001)
            if step.mpi:
                ended = self._run_mpi(job, step, trial, seconds)
            else:
                prepares = not step.measured and any(s.mpi for s in job.steps[number:])
                ended = self._run_without_mpi(step, trial, seconds, everywhere=prepares)
            if step.measured or not ended.finished.ok:
                reported = step, ended
            if not ended.finished.ok:
                break
        assert reported, "a job needs a measured step"
        files: dict[str, Capture] = {}
        for found in reversed(self._nodes.ask(self._name, NodeBlock.collect, trial, job.steps)):
            files |= found
        step, ended = reported
        outcome = outcome_of(job, step, ended.finished, ended.explanation, files, started)
        return replace(
            outcome, argv=ended.argv, variables=ended.variables, conditions=ended.conditions
        )

    def _run_without_mpi(
        self, step: Step, trial: str, seconds: float, everywhere: bool
    ) -> StepResult:
        """Run a step without MPI: on the first node, or once in each separate work folder."""
        owners = [n for n, handshake in enumerate(self._nodes.handshakes) if handshake.owns_work]
        only = owners if everywhere else [0]
        self._nodes.ask(self._name, InstanceGroup.start_alone, step, trial, seconds, only=only)
        ended: dict[int, StepResult] = {}
        while len(ended) < len(only):
            ended |= self._wait(_LONGEST_WAIT_SECONDS)
        return next((each for each in ended.values() if not each.finished.ok), ended[0])

    def _run_mpi(self, job: Job, step: Step, trial: str, seconds: float) -> StepResult:
        ask, name = self._nodes.ask, self._name
        rank_hosts = [
            host for found in ask(name, InstanceGroup.rank_hosts, step, trial) for host in found
        ]
        (commands,) = ask(
            name, InstanceGroup.start_launcher, step, trial, seconds, rank_hosts, only=[0]
        )
        if commands:
            ask(name, InstanceGroup.start_daemons, step, trial, seconds, commands)
            self._release_shells(job)
        ended: dict[int, StepResult] = {}
        interval = _FIRST_WAIT_SECONDS
        while 0 not in ended and all(each.finished.ok for each in ended.values()):
            ended |= self._wait(interval)
            interval = min(2 * interval, _LONGEST_WAIT_SECONDS)
        grace = time.monotonic() + _GRACE_SECONDS
        while len(ended) <= len(commands) and (left := grace - time.monotonic()) > 0:
            ended |= self._wait(left)
        per_node = len(rank_hosts) // len(self._nodes.handshakes)
        return _combine(ended, {index: self._nodes.where(index // per_node) for index in ended})

    def _release_shells(self, job: Job) -> None:
        launcher = launcher_of(job)
        if launcher and launcher.watches_shell:
            started = [False]
            while False in started and None not in started:
                started = self._nodes.ask(
                    self._name, InstanceGroup.await_ranks, _FIRST_WAIT_SECONDS
                )
            self._nodes.ask(self._name, InstanceGroup.release_shells, only=[0])

    def _wait(self, seconds: float) -> dict[int, StepResult]:
        answers = self._nodes.ask(self._name, InstanceGroup.wait, seconds)
        return {index: ended for found in answers for index, ended in found.items()}


def _combine(ended: Mapping[int, StepResult], prefixes: Mapping[int, str]) -> StepResult:
    """Return the launcher's result, or a failed daemon's if the launcher has not ended."""
    failed = [n for n, each in ended.items() if n and not each.finished.ok]
    result = ended[0] if 0 in ended else ended[failed[0]]
    explained = [n for n in failed if ended[n].finished.complaint]
    if explained and not result.finished.ok and not result.finished.timed_out:
        daemon, prefix = ended[explained[0]], prefixes[explained[0]]
        where = f" {prefix}" if prefix else ": "
        sentences = [
            "" if daemon is result else result.explanation,
            f"The launcher's daemon failed{where}{daemon.finished.complaint}",
            daemon.explanation,
        ]
        result = replace(result, explanation=". ".join(filter(None, sentences)))
    worst = {}
    for field in fields(Conditions):
        values = (getattr(each.conditions, field.name) for each in ended.values())
        worst[field.name] = max((value for value in values if value is not None), default=None)
    return replace(result, conditions=Conditions(**worst))
