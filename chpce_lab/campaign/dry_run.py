"""What a run would do, without running a trial, queueing a job or touching the store."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from distributed import Client

from chpce_lab.campaign.execution.instrumented import describe_instruments
from chpce_lab.campaign.execution.preparation import Campaign, earlier_results, prepare_campaign
from chpce_lab.campaign.execution.trials import command_lines
from chpce_lab.campaign.placement.allocator import Allocation
from chpce_lab.campaign.placement.packing import Bins, decreasing
from chpce_lab.campaign.planning.estimates import Estimate, estimate, estimates, refuse_impossible
from chpce_lab.campaign.planning.fresh import with_latest_result
from chpce_lab.campaign.planning.layouts import left_out
from chpce_lab.campaign.run import plan_warnings
from chpce_lab.campaign.schedulers.job_requests import job_header, job_sizes, worker_jobs
from chpce_lab.campaign.schedulers.registry import allocation_of
from chpce_lab.paths import expanded
from chpce_lab.study import Study

_ROUNDS_SHOWN = 3


def describe_run(study: Study, store: Path, client: Client | None = None) -> list[str]:
    """Return the lines of a dry run.

    Nodes that can be reached without queueing are probed, and programs are built on them.
    """
    root, cluster = expanded(store).absolute(), study.config.cluster
    if client is None and cluster.batch and not allocation_of(cluster):
        return list(_without_nodes(with_latest_result(study, root), root))
    with prepare_campaign(study, root, client) as campaign:
        run_plan, lines = campaign.run_plan, []
        waves = list(_waves(campaign))
        allocations = {allocation.comparison: allocation for wave in waves for allocation in wave}
        for comparison in run_plan.comparisons:
            lines.append(f"{comparison.label}: {comparison.plan.most_trials():,} trials to run")
            if comparison in allocations:
                lines += _describe(allocations[comparison])
            lines.append("")
        work = [_node_time(allocation, campaign) for allocation in allocations.values()]
    lines += _placement([[(_where(a), a.comparison.label) for a in wave] for wave in waves])
    warnings = [f"Warning: {text}" for text in plan_warnings(study, run_plan)]
    return [*lines, *run_plan.programs, *warnings, *_totals(study, work, run_plan.most_trials())]


def _waves(campaign: Campaign) -> Iterator[list[Allocation]]:
    """Yield what would run side by side if all comparisons took equally long."""
    waiting = [comparison for comparison in campaign.run_plan.comparisons if comparison.plan.active]
    while wave := campaign.allocator.allocate(waiting):
        allocated = {allocation.comparison for allocation in wave}
        waiting = [comparison for comparison in waiting if comparison not in allocated]
        yield wave


def _describe(allocation: Allocation) -> Iterator[str]:
    comparison, plan = allocation.comparison, allocation.comparison.plan
    for name in comparison.cells:
        node = allocation.env_hosts.get(name, allocation.prepared_nodes)[0]
        stored = (
            f" ({plan.paired_rounds(name)} rounds are stored)" if plan.paired_rounds(name) else ""
        )
        host = f" on {node.remote.name}" if name in allocation.env_hosts else ""
        yield f"  {name}{host}{stored}"
        for argv in command_lines(comparison, node, name):
            yield f"    {shlex.join(argv)}"
    if comparison.choice:
        yield f"  {comparison.choice.describe()}"
    rounds = [each for each in plan.next_block(_ROUNDS_SHOWN) if each.kind == "timed"]
    if rounds and len(comparison.cells) > 1:
        yield f"  next rounds: {'; '.join(', '.join(each.order) for each in rounds)}"
    yield from describe_instruments(comparison, allocation.prepared_nodes[0])


def _where(allocation: Allocation) -> str:
    cpus = ",".join(str(cpu) for core in allocation.cores for cpu in core)
    return " ".join(node.name for node in allocation.nodes) + (f" (CPUs {cpus})" if cpus else "")


def _node_time(allocation: Allocation, campaign: Campaign) -> tuple[Estimate, float]:
    """Return a comparison's estimate, and its trials times the nodes that each occupies."""
    comparison, node = allocation.comparison, allocation.prepared_nodes[0]
    workload, layout = comparison.workload, comparison.layout
    results = campaign.earlier(workload.name)
    found = estimate(campaign.study, workload, node.arch, layout.threads, layout.nodes, results)
    share = len(allocation.cores) / len(node.facts.cores) or len(allocation.nodes)
    return found, comparison.plan.most_trials() * share


def _without_nodes(study: Study, root: Path) -> Iterator[str]:
    earlier = earlier_results(root)
    refuse_impossible(study, earlier)
    left = [each for each in estimates(study, earlier) if each.trials_left]
    sizes, cluster = job_sizes(study), study.config.cluster
    for name, nodes in worker_jobs(study).items():
        jobs, each = len(nodes), nodes[0]
        purpose = f" for {name}" if name else ""
        yield f"{jobs} {cluster.kind} job{'s' if jobs > 1 else ''}{purpose}:"
        yield from (f"  {line}" for line in job_header(study, name, each))
        yield ""
    yield from _placement(list(_nominal_waves(left, sizes)))
    work = [(each, float(each.trials_left * each.nodes)) for each in left]
    notes = (note for each in study.workloads for note in left_out(study, each).values())
    yield from (f"Warning: {note}" for note in dict.fromkeys(notes))
    yield "Commands are shown inside an allocation only, where the nodes can be asked."
    yield from _totals(study, work, sum(each.trials_left for each in left))


def _nominal_waves(left: list[Estimate], sizes: dict[str, int]) -> Iterator[list[tuple[str, str]]]:
    """Place comparisons on whole nodes whose names and sizes are not known yet."""
    left = [left[job] for job in decreasing([[-(-e.threads // e.nodes)] for e in left])]
    while left:
        bins, wave, later = {name: Bins([[1]] * n) for name, n in sizes.items()}, [], []
        for each in left:
            name = each.arch if each.arch in sizes else max(sizes, key=sizes.__getitem__)
            if numbers := bins[name].take([1], min(each.nodes, sizes[name])):
                wave.append((" ".join(f"{name or 'node'}#{n + 1}" for n in numbers), each.label))
            else:
                later.append(each)
        left = later
        yield wave


def _placement(waves: Sequence[Sequence[tuple[str, str]]]) -> list[str]:
    width = max((len(where) for wave in waves for where, _ in wave), default=0)
    rows = [
        f"  {number:>3}  {where:<{width}}  {label}"
        for number, wave in enumerate(waves, start=1)
        for where, label in wave
    ]
    return ["Placement (those with one number run side by side):", *rows, ""] if rows else []


def _totals(study: Study, work: Sequence[tuple[Estimate, float]], trials: int) -> Iterator[str]:
    for measured, wording in (
        (True, "About {} node-hours for {}, by earlier trials."),
        (False, "At most {} node-hours for {} without earlier trials, by `timeout`."),
    ):
        if part := [e.trial_seconds * amount for e, amount in work if e.is_measured == measured]:
            hours = sum(part) / 3600
            shown = f"{hours:,.0f}" if hours >= 10 else f"{hours:.2g}" if hours >= 0.01 else "0.01"
            yield wording.format(shown, f"{len(part)} comparison{'s' if len(part) > 1 else ''}")
    repeats = study.config.repeats
    bound = "At most " if repeats.min < repeats.max or study.config.budget else ""
    yield f"{bound}{trials:,} trials would run, warm-ups included."
