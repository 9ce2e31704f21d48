"""Running rounds at a allocation: holding its nodes, and dividing each round between them."""

import secrets
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

from chpce_lab.campaign.execution.instrumented import run_instrumented
from chpce_lab.campaign.execution.preparation import Campaign
from chpce_lab.campaign.execution.recorder import TrialRecorder
from chpce_lab.campaign.execution.rounds import run_rounds
from chpce_lab.campaign.placement.allocator import Allocation
from chpce_lab.campaign.planning.comparisons import RunPlan
from chpce_lab.campaign.planning.rounds import Round
from chpce_lab.campaign.progress import Watcher
from chpce_lab.campaign.remote.node import Node
from chpce_lab.store.records import Trial

Trials = Generator[tuple[str, Trial], None, None]


@contextmanager
def occupied(allocation: Allocation) -> Iterator[Allocation]:
    """Yield the allocation, ready for calls, while no other study can use its nodes."""
    with ExitStack() as stack:
        if allocation.cores or len(allocation.nodes) > 1:
            _hold(allocation.nodes, stack)
        if allocation.cores:
            cpus = [cpu for core in allocation.cores for cpu in core]
            part = stack.enter_context(allocation.prepared_nodes[0].node.share(cpus))
            allocation = replace(allocation, prepared_nodes=[allocation.prepared_nodes[0].on(part)])
        yield allocation


def run_at(allocation: Allocation, recorder: TrialRecorder, rounds: Sequence[Round]) -> Trials:
    """Yield each env and its stored trial, in the order of the rounds."""
    if allocation.elsewhere:
        return _run_apart(allocation, recorder, rounds)
    return run_rounds(
        allocation.comparison,
        allocation.prepared_nodes[0],
        recorder,
        rounds,
        peers=allocation.prepared_nodes[1:],
    )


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
    prepared_nodes = [s for s in campaign.node_set.prepared_nodes() if not s.node.lost]
    with ExitStack() as stack:
        if any(each.layout.nodes > 1 for each in comparisons):
            _hold({prepared_node.node for prepared_node in prepared_nodes}, stack)
        run_plan = RunPlan(comparisons)
        run_instrumented(study, run_plan, prepared_nodes, recorder, campaign.root, watcher, stop)


def _hold(nodes: Iterable[Node], stack: ExitStack) -> None:
    # Every driver takes them in this order, so none waits for one who waits for it.
    for node in sorted(nodes, key=lambda node: node.name):
        stack.enter_context(node.held())


def _run_apart(allocation: Allocation, recorder: TrialRecorder, rounds: Sequence[Round]) -> Trials:
    """Run a block on each group of nodes, and let them take turns as the rounds say."""
    comparison, renumbered = allocation.comparison, _Renumbered(recorder)
    groups = {
        env: tuple(allocation.elsewhere.get(env, allocation.prepared_nodes))
        for env in comparison.cells
    }
    with ExitStack() as stack:
        streams = {}
        for group in dict.fromkeys(groups.values()):
            parts = [
                replace(planned, order=tuple(env for env in planned.order if groups[env] == group))
                for planned in rounds
            ]
            parts = [part for part in parts if part.order]
            stream = run_rounds(comparison, group[0], renumbered, parts, peers=group[1:])
            streams[group] = stack.enter_context(closing(stream))
        for planned in rounds:
            round_id = secrets.token_hex(8)
            for position, env in enumerate(planned.order):
                renumbered.place = {
                    "id": f"{round_id}-{position}",
                    "round": round_id,
                    "round_size": len(planned.order),
                    "position": position,
                }
                yield next(streams[groups[env]])


class _Renumbered(TrialRecorder):
    """Stores the next trial under its place in the whole round, rather than in its part of it."""

    def __init__(self, recorder: TrialRecorder) -> None:
        self._recorder = recorder
        self.place: dict[str, Any] = {}

    def add(self, *arguments: Any, **options: Any) -> Trial:
        placed = (replace(a, **self.place) if isinstance(a, Trial) else a for a in arguments)
        return self._recorder.add(*placed, **options)  # type: ignore[arg-type]
