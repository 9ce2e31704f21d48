"""Running one sliced round."""

import random
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from chpce_runners.environments import Environment
from chpce_runners.execution.scratch import collect_files, open_scratch
from chpce_runners.execution.slices.on_command import OnCommand
from chpce_runners.execution.slices.side import Side
from chpce_runners.execution.slices.stopped import StoppedSide
from chpce_runners.execution.trial import plan_launch, report
from chpce_runners.jobs import Job, Outcome, Turns
from chpce_runners.system import orphans
from chpce_runners.system.conditions import ConditionMonitor
from chpce_runners.system.interruption import uninterrupted

_SIDES: Mapping[Turns, type[Side]] = {"stop and continue": StoppedSide, "on command": OnCommand}


def run_together(
    trials: Sequence[tuple[Environment[Any], Job]], number: int, kind: type[Side] | None = None
) -> list[Outcome]:
    """Run jobs of one step each in turns, in open environments that share no site.

    Where that is timed, they start and end one at a time, in the given order. `kind` replaces each
    job's own way of taking turns.
    """
    with ExitStack() as folders:
        scratches = [
            folders.enter_context(open_scratch(environment.site, job, number))
            for environment, job in trials
        ]
        sides = []
        # Python's speed depends on this seed, which it would otherwise draw anew in each process.
        shared = {"PYTHONHASHSEED": str(random.randrange(1, 2**32))}
        for (environment, job), scratch in zip(trials, scratches, strict=True):
            (step,) = job.steps
            # The clock also runs during the other sides' turns.
            limit = sum(each.timeout for _, each in trials)
            launch = replace(plan_launch(environment, job, step, scratch), timeout=limit)
            sides.append((kind or _SIDES[job.turns])(environment, job, launch))
            sides[-1].round_variables = shared
        started, monitor, earlier_children = time.time(), ConditionMonitor(), orphans.children()
        try:
            for side in sides:
                side.begin()
            for side in sides:
                side.wait_until_ready()
            _give_turns(sides)
            for side in sides:
                side.release()
            endings = [side.finish() for side in sides]
        finally:
            with uninterrupted(), ExitStack() as closing:
                closing.callback(orphans.end_children, spare=earlier_children)
                for side in sides:
                    closing.callback(side.close)
        conditions = monitor.conditions(all(side.environment.runs_as_child for side in sides))
        outcomes = []
        for side, scratch, finished in zip(sides, scratches, endings, strict=True):
            job, files = side.job, collect_files(scratch, side.job)
            outcome = report(
                side.environment, job, job.steps[0], side.launch, finished, files, started
            )
            outcomes.append(
                replace(
                    outcome, conditions=conditions, evidence=side.evidence, refusal=side.refusal
                )
            )
        return outcomes


def _give_turns(sides: Sequence[Side]) -> None:
    last = None
    while waiting := [side for side in sides if not side.finished]:
        random.shuffle(waiting)
        # A second turn in a row would find its data still in the caches.
        if waiting[0] is last:
            waiting.append(waiting.pop(0))
        for side in waiting:
            side.take_turn()
        last = waiting[-1]
