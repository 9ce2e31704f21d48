"""Running a block on an allocation: locking its nodes, and dividing each round among them."""

import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from chpce_lab.campaign.execution.instrumented import run_instrumented
from chpce_lab.campaign.execution.preparation import Campaign
from chpce_lab.campaign.execution.recorder import TrialRecorder
from chpce_lab.campaign.execution.sliced import run_in_slices
from chpce_lab.campaign.execution.trials import run_rounds, trial_slots
from chpce_lab.campaign.placement.allocator import Allocation
from chpce_lab.campaign.planning.rounds import Round
from chpce_lab.campaign.planning.run_plan import RunPlan
from chpce_lab.campaign.progress import Watcher
from chpce_lab.campaign.remote.node import Node
from chpce_lab.store.records import Trial

Trials = Generator[tuple[str, Trial], None, None]


@contextmanager
def reserved(allocation: Allocation) -> Iterator[Allocation]:
    """Yield the allocation, ready for calls, while its nodes are locked against other studies."""
    with ExitStack() as stack:
        if allocation.cores or len(allocation.nodes) > 1:
            _lock_nodes(allocation.nodes, stack)
        if allocation.cores:
            cpus = [cpu for core in allocation.cores for cpu in core]
            (node,) = allocation.prepared_nodes
            share = stack.enter_context(node.remote.share(cpus))
            allocation = replace(allocation, prepared_nodes=[node.on(share)])
        yield allocation


def run_on_allocation(
    allocation: Allocation, recorder: TrialRecorder, rounds: Sequence[Round]
) -> Trials:
    """Yield each treatment's name and its stored trial, in the order of the rounds."""
    if allocation.env_hosts:
        return _run_on_separate_hosts(allocation, recorder, rounds)
    first, *peers = allocation.prepared_nodes
    if (choice := allocation.comparison.choice) and not choice.fallback:
        return run_in_slices(allocation.comparison, first, recorder, rounds)
    return run_rounds(allocation.comparison, first, recorder, rounds, peers)


def instrument(
    campaign: Campaign, recorder: TrialRecorder, watcher: Watcher, stop: threading.Event
) -> None:
    """Run the instrumented trials. Environments with their own hosts get none."""
    study = campaign.study
    comparisons = [
        replace(each, cells={n: cell for n, cell in each.cells.items() if not each.spec(n).hosts})
        for each in campaign.run_plan.comparisons
        if not each.spec(each.baseline).hosts
    ]
    nodes = [each for each in campaign.node_set.prepared_nodes() if not each.remote.lost]
    with ExitStack() as stack:
        if any(each.layout.nodes > 1 for each in comparisons):
            _lock_nodes({node.remote for node in nodes}, stack)
        run_plan = RunPlan(comparisons)
        run_instrumented(study, run_plan, nodes, recorder, campaign.root, watcher, stop)


def _lock_nodes(nodes: Iterable[Node], stack: ExitStack) -> None:
    # Locks are taken in this order to prevent deadlock between drivers.
    for node in sorted(nodes, key=lambda node: node.name):
        stack.enter_context(node.held())


def _run_on_separate_hosts(
    allocation: Allocation, recorder: TrialRecorder, rounds: Sequence[Round]
) -> Trials:
    """Run one block on each group of nodes, and interleave their trials in round order."""
    comparison, slots = allocation.comparison, list(trial_slots(rounds))
    groups = {
        name: tuple(allocation.env_hosts.get(name, allocation.prepared_nodes))
        for name in comparison.cells
    }
    with ExitStack() as stack:
        streams = {}
        for group in dict.fromkeys(groups.values()):
            parts = [
                replace(
                    planned, order=tuple(name for name in planned.order if groups[name] == group)
                )
                for planned in rounds
            ]
            parts = [part for part in parts if part.order]
            own_slots = [(name, trial) for name, trial in slots if groups[name] == group]
            stream = run_rounds(comparison, group[0], recorder, parts, group[1:], slots=own_slots)
            streams[group] = stack.enter_context(closing(stream))
        for name, _ in slots:
            yield next(streams[groups[name]])
