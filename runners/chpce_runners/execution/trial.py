"""One execution of a job in an open environment."""

import signal
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from chpce_runners.changes import rank_prefix, trial_prefix
from chpce_runners.environments import Environment, Launch
from chpce_runners.execution.observing import (
    install_observer,
    observer_words,
    take_observation,
    watching,
)
from chpce_runners.execution.scratch import (
    Scratch,
    collect_files,
    generalise,
    open_scratch,
    specialise,
)
from chpce_runners.jobs import Job, Outcome, Step
from chpce_runners.programs import Prepared
from chpce_runners.system.capture import Capture
from chpce_runners.system.conditions import ConditionMonitor, Conditions
from chpce_runners.system.facts import node_facts
from chpce_runners.system.interruption import uninterrupted
from chpce_runners.system.processes import Finished
from chpce_runners.system.variables import storable, trial_variables

_NO_PROGRAM = Prepared("", "")
_CHANGE_FOLDER = ("/bin/sh", "-c", 'cd "$0" && exec "$@"')


def plan_launch(environment: Environment[Any], job: Job, step: Step, scratch: Scratch) -> Launch:
    """Return a step with its launcher, environment variables and binding."""
    layout, cores = job.layout, node_facts().cores
    bind = job.bind and layout.threads <= len(cores)
    launch = rank_launch(environment, job, step, scratch, bind)
    argv, variables, cpus = launch.argv, launch.variables, tuple[int, ...]()
    if step.mpi:
        assert job.program
        assert job.program.launcher
        cores_per_rank = layout.threads_per_rank if bind else None
        argv = (*job.program.launcher.command(layout.ranks, cores_per_rank), *argv)
        variables = job.program.launcher.launch_variables(variables, cores_per_rank)
        variables |= environment.settings.env
    elif bind:
        cpus = tuple(cpu for core in cores[: layout.threads] for cpu in core)
    argv = (*trial_prefix(environment.settings.changes), *argv)
    return replace(launch, argv=argv, variables=variables, cpus=cpus)


def rank_launch(
    environment: Environment[Any], job: Job, step: Step, scratch: Scratch, bind: bool
) -> Launch:
    """Return what one rank runs, where, and with which environment variables."""
    program, cwd = job.program or _NO_PROGRAM, scratch.work
    argv = (*program.prefix, *step.argv) if step.argv[0] == program.executable else step.argv
    # An instrument's wrapper keeps its files in the scratch folder, and so must start there.
    if program.run_in and environment.starts_anywhere and not step.wrapper:
        cwd = Path(program.run_in)
    elif program.run_in:
        argv = (*_CHANGE_FOLDER, program.run_in, *argv)
    users = environment.usable_variables(trial_variables(job.layout.threads_per_rank, bind))
    variables = {
        **{name: value for name, value in users.items() if name not in program.unset},
        "PWD": str(cwd),
        "TMPDIR": str(scratch.temporary),
        **program.variables,
        **job.variables,
        **environment.settings.env,
    }
    changing = specialise(rank_prefix(environment.settings.changes), scratch)
    limits = job.timeout, job.output_limit
    argv = (*changing, *observer_words(step, scratch.work), *step.wrapper, *argv)
    return Launch(argv, cwd, variables, (), *limits, scratch.temporary)


def explain_failure(environment: Environment[Any], job: Job, finished: Finished) -> str:
    """Return what the runtime, and the choice of the program, may have to do with a failure."""
    if finished.ok:
        return ""
    # Instrumented trials follow timed ones that worked, so there the program is not at fault.
    is_instrumented = any(step.wrapper for step in job.steps)
    hint = job.program.failure_hint if job.program else ""
    hint = "" if finished.timed_out or is_instrumented else hint
    return " ".join(filter(None, [environment.explain(finished), hint]))


def execute(environment: Environment[Any], job: Job, launch: Launch) -> Finished:
    """Run a launch. If it fails, remove the files that its MPI launcher left."""
    started, ok = time.time(), False
    try:
        finished = environment.execute(launch)
        ok = finished.ok
        return finished
    finally:
        if not ok and job.program and job.program.launcher:
            with uninterrupted():
                job.program.launcher.tidy(started)


def run_trial(environment: Environment[Any], job: Job, number: int) -> Outcome:
    """Run a job's steps in a fresh scratch folder, up to the first that fails."""
    with open_scratch(environment.site, job, number) as scratch:
        install_observer(scratch.work, job.steps)
        started, deadline = time.time(), time.monotonic() + job.timeout
        reported: tuple[Step, Launch, Finished, Conditions] | None = None
        for step in job.steps:
            launch = plan_launch(environment, job, step, scratch)
            launch = replace(launch, timeout=max(deadline - time.monotonic(), 0.001))
            monitor = ConditionMonitor()
            with watching(environment, step, scratch.work) as watch:
                finished = execute(environment, job, launch)
                watch.succeeded = finished.ok
            if step.measured or not finished.ok:
                conditions = monitor.conditions(environment.runs_as_child, watch.throttled)
                reported = step, launch, finished, conditions
            if not finished.ok:
                break
        assert reported, "a job needs a measured step"
        observation = take_observation(scratch.work, job.steps)
        files = collect_files(scratch, job) | observation
    step, launch, finished, conditions = reported
    outcome = report(environment, job, step, launch, finished, files, started)
    return replace(outcome, conditions=conditions)


def report(
    environment: Environment[Any],
    job: Job,
    step: Step,
    launch: Launch,
    finished: Finished,
    files: Mapping[str, Capture],
    started: float,
) -> Outcome:
    """Return a trial's outcome, with the command line and variables of the reported step."""
    explanation = explain_failure(environment, job, finished)
    return replace(
        outcome_of(job, step, finished, explanation, files, started),
        argv=generalise(environment.command(launch), environment.site.name),
        variables=storable(launch.variables),
    )


def outcome_of(
    job: Job,
    step: Step,
    finished: Finished,
    explanation: str,
    files: Mapping[str, Capture],
    started: float,
) -> Outcome:
    """Return how a trial ended, given the step that is reported."""
    reason = _reason(step, finished, job.timeout)
    return Outcome(
        status="ok" if finished.ok else "timeout" if finished.timed_out else "failed",
        reason=f"{reason.rstrip('.')}. {explanation}" if explanation else reason,
        started=started,
        exit_code=finished.exit_code,
        seconds=finished.seconds,
        outputs={name: file.content() for name, file in files.items()}
        | {"stdout": finished.stdout, "stderr": finished.stderr},
        truncated=finished.truncated or any(file.truncated for file in files.values()),
    )


def _reason(step: Step, finished: Finished, timeout: float) -> str:
    if finished.ok:
        return ""
    if finished.timed_out:
        return f"ended at the time limit of {timeout:g} s; raise `timeout:` if it needs longer"
    if finished.exit_code < 0:
        ending = f"ended by signal {-finished.exit_code} ({signal.strsignal(-finished.exit_code)})"
    else:
        ending = f"exit status {finished.exit_code}"
    where = "" if step.measured else f" in the step {step.argv[0]}"
    return ": ".join(filter(None, [ending + where, finished.complaint]))
