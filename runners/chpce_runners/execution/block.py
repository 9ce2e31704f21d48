"""Running a block's trials on one node, in the given order."""

import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from chpce_runners.environments import Environment, EnvSpec, Runtime, Site
from chpce_runners.errors import Unavailable
from chpce_runners.execution.borrowing import borrow_libraries
from chpce_runners.execution.observing import observer_path, run_observed
from chpce_runners.execution.scratch import ANY_TRIAL, Scratch, open_folders, open_site, plan_site
from chpce_runners.execution.slices.probe import ProbedSide
from chpce_runners.execution.slices.round import run_together
from chpce_runners.execution.trial import plan_launch, run_trial
from chpce_runners.jobs import Design, Job, Outcome, Step
from chpce_runners.system.facts import filesystem_of
from chpce_runners.system.interruption import uninterrupted
from chpce_runners.system.preloading import preload_identity, refuse_ignored

_PROBE_WORD = "chpce-probe"


@dataclass(frozen=True)
class Block:
    """Rounds that run back to back on one node. Each lists its treatments' names in order.

    A treatment is an environment, or one value of a sweep.
    """

    job: Job
    environments: Mapping[str, EnvSpec]
    rounds: tuple[tuple[str, ...], ...]
    own_jobs: Mapping[str, Job] = field(default_factory=dict)
    """For the treatments that do not run `job`."""
    design: Design = "rounds"
    probe: bool = False
    """Its ordinary trials gather `Outcome.evidence`."""
    observer_key: str = field(default="", repr=False)
    """If set, the first round is observed, and secrets are hashed with this key."""


def run_block(block: Block) -> Iterator[Outcome]:
    """Yield each trial's outcome. The next trial starts only when the caller asks for it."""
    is_ordinary = block.design == "rounds" and not block.probe
    return _run_ordinary(block) if is_ordinary else _run_in_turns(block)


def _run_ordinary(block: Block) -> Iterator[Outcome]:
    with open_site(block.job) as site, ExitStack() as closing:
        filesystems = {site.work: filesystem_of(site.work)}
        holders = {name: _InstanceHolder(spec, site) for name, spec in block.environments.items()}
        for name, job in block.own_jobs.items():
            own = plan_site(job, site.name)
            if own.work not in filesystems:
                closing.enter_context(open_folders(own.work))
                filesystems[own.work] = filesystem_of(own.work)
            holders[name] = _InstanceHolder(block.environments[name], own)
        for holder in holders.values():
            closing.callback(holder.close)
        order = (name for names in block.rounds for name in names)
        for number, name in enumerate(order, start=1):
            job = block.own_jobs.get(name, block.job)
            if job.program:
                job.program.check_unchanged()
            holder = holders[name]
            if block.observer_key and number <= len(block.rounds[0]) and observer_path():
                outcome = run_observed(partial(holder.run, number=number), job, block.observer_key)
            else:
                outcome = holder.run(job, number)
            yield replace(outcome, filesystem=filesystems[holder.site.work])


def _run_in_turns(block: Block) -> Iterator[Outcome]:
    jobs = {name: block.own_jobs.get(name, block.job) for name in block.environments}
    with ExitStack() as closing:
        # A site names its container and holds its files, so those that are alive together need two.
        sites = {name: closing.enter_context(open_site(job)) for name, job in jobs.items()}
        filesystems = {name: filesystem_of(site.work) for name, site in sites.items()}
        alone = [(name,) for names in block.rounds for name in names]
        for number, names in enumerate(alone if block.probe else block.rounds, start=1):
            trials = [(block.environments[name].at(sites[name]), jobs[name]) for name in names]
            outcomes = _in_new_instances(trials, number, block.probe)
            for name, outcome in zip(names, outcomes, strict=True):
                yield replace(outcome, filesystem=filesystems[name])


def _in_new_instances(
    trials: list[tuple[Environment[Any], Job]], number: int, probe: bool
) -> list[Outcome]:
    for _, job in trials:
        if job.program:
            job.program.check_unchanged()
    started, closing = time.time(), ExitStack()
    try:
        for environment, _ in trials:
            closing.callback(environment.close)
            environment.open()
        return run_together(trials, number, ProbedSide if probe else None)
    except (Unavailable, OSError) as error:
        return [Outcome("failed", started, reason=str(error))] * len(trials)
    finally:
        with uninterrupted():
            closing.close()


def probe_environment(spec: EnvSpec) -> Runtime:
    """Describe an environment, after a command has really run in it."""
    argv: tuple[str, ...] = ("/bin/echo", _PROBE_WORD)
    borrow_libraries(spec, run_once)
    if "LD_PRELOAD" in spec.settings.env or spec.settings.changes:
        # The runtime's own binary may also print a preload error, so capture only that from inside.
        argv = ("/bin/sh", "-c", f"/bin/echo {_PROBE_WORD} 2>&1")
    job = Job((Step(argv),), timeout=120, bind=False)
    with open_site(job) as site:
        environment = spec.at(site)
        runtime = environment.inspect()
        outcome = _run_in_new_instance(environment, job)
    if outcome.status != "ok" or _PROBE_WORD.encode() not in outcome.outputs["stdout"]:
        complaint = outcome.reason or "it printed nothing"
        raise Unavailable(f"`echo` does not run in it: {complaint}", environment.remedy(complaint))
    refuse_ignored(outcome.outputs["stdout"])
    identities = runtime.identity, preload_identity(environment.settings.env)
    return replace(runtime, identity="+".join(filter(None, identities)))


def run_once(spec: EnvSpec, job: Job) -> Outcome:
    """Run a job once, in an instance of its own."""
    with open_site(job) as site:
        return _run_in_new_instance(spec.at(site), job)


def _run_in_new_instance(environment: Environment[Any], job: Job) -> Outcome:
    try:
        environment.open()
        return run_trial(environment, job, 0)
    finally:
        with uninterrupted():
            environment.close()


def planned_commands(spec: EnvSpec, job: Job) -> list[list[str]]:
    """Return the host's command line for each step, without running any."""
    environment = spec.at(plan_site(job))
    scratch = Scratch.at(environment.site, ANY_TRIAL)
    return [environment.command(plan_launch(environment, job, step, scratch)) for step in job.steps]


class _InstanceHolder:
    """Holds an environment's current instance, and replaces it when it is used up."""

    def __init__(self, spec: EnvSpec, site: Site) -> None:
        self._spec, self.site = spec, site
        self._instance: Environment[Any] | None = None
        self._instance_id = ""
        self._uses = 0

    def run(self, job: Job, number: int) -> Outcome:
        started = time.time()
        try:
            if job.procedure:
                return job.procedure(self._spec, self.site, job, number)
            instance = self._ready_instance()
            outcome = replace(run_trial(instance, job, number), instance=self._instance_id)
            self._uses += 1
            # A failed trial may have damaged the instance, so the next one gets a new one.
            if outcome.status == "ok" and self._uses < instance.rounds_per_instance:
                instance.pause()
                return outcome
        except (Unavailable, OSError) as error:
            outcome = Outcome("failed", started, reason=str(error))
        self.close()
        return outcome

    def _ready_instance(self) -> Environment[Any]:
        if self._instance:
            self._instance.resume()
            return self._instance
        self._instance, self._uses = self._spec.at(self.site), 0
        self._instance_id = secrets.token_hex(8) if self._instance.rounds_per_instance > 1 else ""
        self._instance.open()
        return self._instance

    def close(self) -> None:
        with uninterrupted():
            instance, self._instance = self._instance, None
            if instance:
                instance.close()
