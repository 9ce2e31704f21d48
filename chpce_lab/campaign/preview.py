"""What a run would do, without running a trial or touching the store."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from distributed import Client

from chpce_lab.campaign.comparisons import Comparison
from chpce_lab.campaign.progress import Watcher
from chpce_lab.campaign.running import prepared, remarks
from chpce_lab.campaign.stations import Station
from chpce_lab.study import Study
from chpce_runners.block import planned_commands

_ROUNDS_SHOWN = 3


def preview(study: Study, store: Path, client: Client | None = None) -> list[str]:
    """Return the lines of a dry run. Environments are probed and programs are built for it."""
    with prepared(study, store.expanduser().absolute(), client, Watcher()) as (agenda, stations):
        lines = []
        for comparison in agenda.comparisons:
            comparison.plan.look(agenda.headline_rows())
            lines += [*_describe(comparison, stations), ""]
    repeats = study.outline.repeats
    bound = "At most " if repeats.min < repeats.max or study.outline.budget else ""
    total = f"{bound}{agenda.most_trials():,} trials would run, warm-ups included."
    return [*lines, *(f"Warning: {remark}" for remark in remarks(study, agenda)), total]


def _describe(comparison: Comparison, stations: Sequence[Station]) -> Iterator[str]:
    plan, station = comparison.plan, next(filter(comparison.fits, stations))
    yield f"{comparison.label}: {plan.most_trials():,} trials to run"
    job, modules = comparison.job(station), station.modules(comparison.workload)
    for env in comparison.cells:
        stored = f" ({plan.rounds(env)} rounds are stored)" if plan.rounds(env) else ""
        yield f"  {env}{stored}"
        spec = comparison.study.environments[env]
        for argv in station.node.call(planned_commands, spec, job, modules=modules):
            yield f"    {shlex.join(argv)}"
    rounds = [planned for planned in plan.next_block(_ROUNDS_SHOWN) if planned.kind == "timed"]
    if rounds and len(comparison.cells) > 1:
        yield f"  next rounds: {'; '.join(', '.join(planned.order) for planned in rounds)}"
