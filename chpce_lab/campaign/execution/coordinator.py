"""Leading the nodes through a block's trials. This runs in the driver."""

import secrets
import time
from collections import Counter
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import fields, replace

from chpce_lab.campaign.execution.node_group import NodeFailure, NodeGroup, NodeStream
from chpce_runners.errors import Unavailable
from chpce_runners.execution.multinode.arrangement import launcher_of
from chpce_runners.execution.multinode.instance_group import InstanceGroup
from chpce_runners.execution.multinode.node import BlockPart, NodeBlock
from chpce_runners.execution.multinode.reports import StepResult
from chpce_runners.execution.scratch import generalise, trial_name
from chpce_runners.execution.trial import outcome_of
from chpce_runners.jobs import Job, Outcome, Step
from chpce_runners.system.capture import Capture
from chpce_runners.system.conditions import Conditions

# Nodes are asked ever less often: most failures come at the start, and asking disturbs.
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 2.0, 20.0
# Once the launcher has ended or a daemon has failed, the rest get this long to follow.
_GRACE_SECONDS = 5.0


def coordinate(
    streams: Sequence[NodeStream], first: BlockPart, order: Iterable[str]
) -> Generator[Outcome, None, None]:
    """Yield each trial's outcome. The next trial starts only when the caller asks for it."""
    with ExitStack() as held:
        nodes = NodeGroup(streams, held)
        coordinators = {env: _Coordinator(nodes, env, job) for env, job in first.jobs.items()}
        for number, env in enumerate(order, start=1):
            try:
                nodes.ask(env, NodeBlock.check_program)
            except NodeFailure as refusal:
                raise Unavailable(str(refusal), "") from refusal
            outcome = coordinators[env].run(trial_name(number))
            argv = generalise(outcome.argv, first.name)
            yield replace(outcome, argv=argv, filesystem=nodes.handshakes[0].filesystem)


class _Coordinator:
    """One environment's trials."""

    def __init__(self, nodes: NodeGroup, env: str, job: Job) -> None:
        self._nodes, self._env, self._job = nodes, env, job
        self._open = False
        self._instance_id = ""

    def run(self, trial: str) -> Outcome:
        started, ask, env = time.time(), self._nodes.ask, self._env
        try:
            self._make_ready()
            ask(env, NodeBlock.begin_trial, trial)
            outcome = replace(self._run_steps(trial), instance=self._instance_id)
            # A failed trial may have damaged an instance, so the next one gets new ones.
            self._open = outcome.status == "ok" and all(ask(env, InstanceGroup.pause, trial))
        except NodeFailure as refusal:
            outcome, self._open = Outcome("failed", started, reason=str(refusal)), False
        if not self._open:
            ask(env, NodeBlock.stop)
        ask(env, NodeBlock.end_trial, trial)
        return outcome

    def _make_ready(self) -> None:
        ask, env = self._nodes.ask, self._env
        if self._open:
            ask(env, InstanceGroup.resume)
            return
        job_id, addresses = secrets.token_hex(4), tuple(ask(env, InstanceGroup.address))
        said = [each for node in ask(env, InstanceGroup.spawn, job_id, addresses) for each in node]
        own = Counter(address for node in ask(env, InstanceGroup.open, said) for address in node)
        if twice := [address for address, count in own.items() if count > 1]:
            remedy = "Give each node its own range of addresses, or use an overlay network."
            raise NodeFailure(f"two containers have the address {twice[0]}. {remedy}")
        replicate = any(ask(env, InstanceGroup.serves_several_trials))
        self._instance_id = secrets.token_hex(8) if replicate else ""

    def _run_steps(self, trial: str) -> Outcome:
        job, started = self._job, time.time()
        deadline = time.monotonic() + job.timeout
        reported: tuple[Step, StepResult] | None = None
        for number, step in enumerate(job.steps):
            seconds = max(deadline - time.monotonic(), 0.001)
            if step.mpi:
                ended = self._run_across(step, trial, seconds)
            else:
                prepares = not step.measured and any(s.mpi for s in job.steps[number:])
                ended = self._run_alone(step, trial, seconds, everywhere=prepares)
            if step.measured or not ended.finished.ok:
                reported = step, ended
            if not ended.finished.ok:
                break
        assert reported, "a job needs a measured step"
        files: dict[str, Capture] = {}
        for found in reversed(self._nodes.ask(self._env, NodeBlock.collect, trial)):
            files |= found
        step, ended = reported
        outcome = outcome_of(job, step, ended.finished, ended.explanation, files, started)
        return replace(
            outcome, argv=ended.argv, variables=ended.variables, conditions=ended.conditions
        )

    def _run_alone(self, step: Step, trial: str, seconds: float, everywhere: bool) -> StepResult:
        """Nodes without a shared folder each need their own copy of what a step prepares."""
        owners = [n for n, handshake in enumerate(self._nodes.handshakes) if handshake.owns_work]
        only = owners if everywhere else [0]
        self._nodes.ask(self._env, InstanceGroup.start_alone, step, trial, seconds, only=only)
        ended: dict[int, StepResult] = {}
        while len(ended) < len(only):
            ended |= self._wait(_LONGEST_WAIT_SECONDS)
        return next((each for each in ended.values() if not each.finished.ok), ended[0])

    def _run_across(self, step: Step, trial: str, seconds: float) -> StepResult:
        ask, env = self._nodes.ask, self._env
        rank_hosts = [
            rank_host
            for found in ask(env, InstanceGroup.rank_hosts, step, trial)
            for rank_host in found
        ]
        (commands,) = ask(
            env, InstanceGroup.start_launcher, step, trial, seconds, rank_hosts, only=[0]
        )
        if commands:
            ask(env, InstanceGroup.start_daemons, step, trial, seconds, commands)
            self._release_shells()
        ended: dict[int, StepResult] = {}
        patience = _FIRST_WAIT_SECONDS
        while 0 not in ended and all(each.finished.ok for each in ended.values()):
            ended |= self._wait(patience)
            patience = min(2 * patience, _LONGEST_WAIT_SECONDS)
        grace = time.monotonic() + _GRACE_SECONDS
        while len(ended) <= len(commands) and (left := grace - time.monotonic()) > 0:
            ended |= self._wait(left)
        each = len(rank_hosts) // len(self._nodes.handshakes)
        return _combine(ended, {index: self._nodes.where(index // each) for index in ended})

    def _release_shells(self) -> None:
        launcher = launcher_of(self._job)
        if launcher and launcher.watches_shell:
            started = [False]
            while False in started and None not in started:
                started = self._nodes.ask(self._env, InstanceGroup.await_ranks, _FIRST_WAIT_SECONDS)
            self._nodes.ask(self._env, InstanceGroup.release_shells, only=[0])

    def _wait(self, seconds: float) -> dict[int, StepResult]:
        answers = self._nodes.ask(self._env, InstanceGroup.wait, seconds)
        return {index: ended for found in answers for index, ended in found.items()}


def _combine(ended: Mapping[int, StepResult], places: Mapping[int, str]) -> StepResult:
    """Return the launcher's ending, or that of the daemon which left it waiting."""
    failed = [n for n, each in ended.items() if n and not each.finished.ok]
    own = ended[0] if 0 in ended else ended[failed[0]]
    if not own.finished.ok and not own.finished.timed_out:
        for index in [n for n in failed if ended[n].finished.complaint][:1]:
            other = ended[index]
            said = [] if other is own else [own.explanation]
            said += [f"The launcher's daemon failed {places[index]}{other.finished.complaint}"]
            own = replace(own, explanation=". ".join(filter(None, [*said, other.explanation])))
    worst = {
        field.name: max(known) if known else None
        for field in fields(Conditions)
        for values in [[getattr(each.conditions, field.name) for each in ended.values()]]
        for known in [[value for value in values if value is not None]]
    }
    return replace(own, conditions=Conditions(**worst))
