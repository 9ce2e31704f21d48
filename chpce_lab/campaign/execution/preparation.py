"""Making a study ready on its nodes, or refusing it."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from distributed import Client

from chpce_lab.campaign.nodes.cluster import Notify
from chpce_lab.campaign.nodes.node_set import NodeSet, open_node_set
from chpce_lab.campaign.placement.allocator import Allocator, measure_capacity
from chpce_lab.campaign.planning.comparisons import ResultsLookup
from chpce_lab.campaign.planning.estimates import refuse_impossible
from chpce_lab.campaign.planning.fresh import with_latest_result
from chpce_lab.campaign.planning.planner import plan_run
from chpce_lab.campaign.planning.run_plan import RunPlan
from chpce_lab.campaign.remote.dask_scheduler import PLAIN, DaskOptions
from chpce_lab.campaign.remote.node import Node
from chpce_lab.errors import ClusterError
from chpce_lab.store import open_store
from chpce_lab.store.folder import check_usable, is_store, open_folder
from chpce_lab.store.studies import Studies
from chpce_lab.study import Study
from chpce_runners.errors import Unavailable

T = TypeVar("T")


@dataclass(frozen=True)
class Campaign:
    """A study whose programs are ready on its nodes."""

    study: Study
    run_plan: RunPlan
    node_set: NodeSet
    allocator: Allocator
    root: Path
    earlier: ResultsLookup


def earlier_results(root: Path) -> ResultsLookup:
    """Return a function that looks up a benchmark's results. The store need not exist."""
    check_usable(root)
    return open_store(root).results if is_store(root) else lambda _: None


def finished_trials(study: Study, root: Path) -> int:
    """Count the trials that need not run again, as a measure of the study's progress."""
    store = open_store(root)
    return sum(
        trial["status"] == "ok" and (trial["rep"] is not None or trial["kind"] == "instrumented")
        for name in {workload.name for workload in study.workloads}
        for trial in store.results(name).trials
    )


@contextmanager
def prepare_campaign(
    study: Study,
    root: Path,
    client: Client | None = None,
    note: Notify = lambda _: None,
    stop: threading.Event | None = None,
    lent: NodeSet | None = None,
    options: DaskOptions = PLAIN,
) -> Iterator[Campaign]:
    """Connect to the nodes, prepare the programs and plan the run. The store is only read.

    `lent` are nodes that are already connected, from `NodeSet.lend`.
    """
    earlier = earlier_results(root)
    study = with_latest_result(study, root)
    if not lent:
        refuse_impossible(study, earlier, own_cluster=client is None)
    try:
        opened = nullcontext(lent) if lent else open_node_set(study, client, note, stop, options)
        with opened as node_set:
            nodes = node_set.prepared_nodes()
            _on_each(node_set, lambda node: node.facts)  # Fetches and caches them in parallel.
            run_plan = plan_run(study, nodes, earlier)
            run_plan.resume(Studies(open_folder(root)) if is_store(root) else None)
            allocator = _allocator_for(study, run_plan, node_set)
            yield Campaign(study, run_plan, node_set, allocator, root, earlier)
    except Unavailable as refusal:
        raise ClusterError(f"A node cannot be used: {refusal}") from refusal


def _on_each(node_set: NodeSet, function: Callable[[Node], T]) -> list[T]:
    nodes = node_set.nodes
    with ThreadPoolExecutor(len(nodes) or 1, thread_name_prefix="chpce-probe") as threads:
        try:
            return list(threads.map(function, nodes))
        except BaseException:
            node_set.end_work()
            raise


def _allocator_for(study: Study, run_plan: RunPlan, node_set: NodeSet) -> Allocator:
    allocator = Allocator(node_set, study.config.cluster.exclusive)
    capacities = _on_each(
        node_set, lambda node: measure_capacity(node_set, node, run_plan.comparisons)
    )
    allocator.capacities |= {each.node: each for each in capacities}
    for comparison in run_plan.comparisons:
        if comparison.plan.active and (reason := allocator.refusal(comparison)):
            message = f"{comparison.label} fits nowhere. {reason}"
            raise study.error(comparison.workload.place, message)
    idle = [each.node.name for each in capacities if not each.prepared_nodes]
    if run_plan.comparisons and idle:
        run_plan.notes.append(
            f"{', '.join(idle)} will stay idle. Such a node matches no node type, or differs from "
            "its type's first node in processor, program or image. "
            "`chpce doctor STUDY` shows each node."
        )
    if not study.config.cluster.exclusive:
        run_plan.notes.append(
            "With `exclusive: false`, comparisons on one node disturb each other."
        )
    return allocator
