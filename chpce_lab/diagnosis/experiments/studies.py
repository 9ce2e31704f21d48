"""The study that measures some arms in shared rounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from chpce_lab.diagnosis.causes import Difference
from chpce_lab.diagnosis.changes import Change, actions, apply
from chpce_lab.diagnosis.experiments.questions import Question
from chpce_lab.diagnosis.experiments.suspects import OTHER_COMMAND
from chpce_lab.diagnosis.search.arms import Arm
from chpce_lab.study import Study
from chpce_lab.study.schema import Repeats
from chpce_lab.study.workloads import Workload, read_workloads
from chpce_runners.system.cache import digest

# Every environment has run it once, to show that it works.
_NOTHING = "/bin/echo"
_NO_CHANGE = actions("unset CHPCE_UNCHANGED")
# A change may make the program hang, and that must not take the whole budget.
_TIMEOUT_FACTOR, _LEAST_TIMEOUT = 10, 20.0


@dataclass(frozen=True)
class Request:
    """One experiment."""

    arms: Mapping[str, Arm]
    """By `arm_name`."""
    rounds: int
    observed: bool
    sliced: bool


def side_of(question: Question, arm: Arm) -> str:
    """Return the study's environment that an arm changes."""
    return question.env if arm.direction == "undo" else question.baseline


def changes_of(arm: Arm, differences: Mapping[str, Difference]) -> list[Change]:
    """Return the changes that make an arm."""
    return [getattr(differences[key], arm.direction) for key in sorted(arm.changed)]


def arm_name(question: Question, arm: Arm, differences: Mapping[str, Difference]) -> str:
    """Return an arm's name as an environment, like `docker-undo-1f0c2a9b`."""
    changes = sorted(arm.changed), [repr(change) for change in changes_of(arm, differences)]
    side = side_of(question, arm)
    return f"{side}-{arm.direction}-{digest(changes)[:8]}" if arm.changed else side


def experiment_study(
    question: Question,
    differences: Mapping[str, Difference],
    request: Request,
    name: str,
    budget: float,
) -> Study:
    """Return a study with an environment for each arm. `name` is also its benchmark's."""
    study, layout, arms = question.comparison.study, question.comparison.layout, request.arms
    changes = {env: changes_of(arm, differences) for env, arm in arms.items()}
    # Making changes takes a millisecond. If one arm pays that, all do, so that it is no effect.
    if any(change.actions for own in changes.values() for change in own):
        # A slow side that no action may touch stays as it is. See `ranked_differences`.
        is_touched = any(each.undo and each.undo.actions for each in differences.values())
        for env, arm in arms.items():
            changes[env] += [_NO_CHANGE] if is_touched or arm.direction == "impose" else []
    environments = {
        env: apply(study.environments, side_of(question, arm), changes[env])
        for env, arm in arms.items()
    }
    timeout = min(
        max(_TIMEOUT_FACTOR * question.trial_seconds, _LEAST_TIMEOUT),
        question.comparison.benchmark.parameters.timeout,
    )
    if is_empty := next(iter(arms.values())).empty:
        entry = {"nothing": {"command": [_NOTHING], "timeout": timeout}}
        (workload,) = read_workloads(entry, (1,), study.folder)
    else:
        workload = _workload(question, arms, timeout)
    config = {
        "nodes": (1 if is_empty else layout.nodes,),
        "repeats": Repeats(min=request.rounds, max=request.rounds),
        "warmup": int(request.observed),
        "budget": budget,
        "control": False,
        "interleave": "slices" if request.sliced else "rounds",
        "instruments": (),
        # Otherwise the first round of every experiment would have the same order.
        "seed": int(digest(study.config.seed, name)[:8], 16),
    }
    return replace(
        study,
        name=name,
        baseline=next(iter(arms)),
        environments=environments,
        workloads=(replace(workload, name=name),),
        outline=study.config.model_copy(update=config),
    )


def _workload(question: Question, arms: Mapping[str, Arm], timeout: float) -> Workload:
    """Return the question's workload, with its chosen sizes, and `by_env` for the arms."""
    comparison = question.comparison
    workload, asked = comparison.workload, comparison.workload.benchmark.parameters
    owners = {env: _command_owner(question, arm) for env, arm in arms.items()}
    resolved: Sequence[str] = comparison.baseline_cell.resolved
    update = {name: getattr(comparison.benchmark.parameters, name) for name in resolved}
    by_env = {env: asked.by_env[owner] for env, owner in owners.items() if owner in asked.by_env}
    parameters = asked.model_copy(update={**update, "by_env": by_env, "timeout": timeout})
    programs = {env: workload.program_in(owner) for env, owner in owners.items()}
    return replace(
        workload,
        benchmark=type(workload.benchmark)(parameters),
        program=next(iter(programs.values())),
        programs=programs,
        sweep={},
        threads=(comparison.layout.threads,),
    )


def _command_owner(question: Question, arm: Arm) -> str:
    runs_slow_command = (arm.direction == "undo") != (OTHER_COMMAND in arm.changed)
    return question.env if runs_slow_command else question.baseline
