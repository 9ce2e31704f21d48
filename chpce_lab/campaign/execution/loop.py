"""The run loop: which comparison gets its next block, on which nodes, and when all is done."""

import logging
import math
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from typing import Any

from chpce_lab.campaign.execution.blocks import instrument, reserved, run_on_allocation
from chpce_lab.campaign.execution.deadline import Deadline
from chpce_lab.campaign.execution.preparation import Campaign, finished_trials
from chpce_lab.campaign.execution.recorder import TrialRecorder
from chpce_lab.campaign.placement.allocator import Allocation, measure_capacity
from chpce_lab.campaign.planning.budget import Prospect, prospects, worth_running
from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.campaign.progress import Watcher
from chpce_lab.campaign.remote.node import Node, NodeLost
from chpce_lab.errors import ClusterError
from chpce_lab.store.studies import OUT_OF_TIME
from chpce_runners.errors import Unavailable

_MOST_ROUNDS_IN_A_BLOCK = 1000
# Short blocks spread a time budget over all comparisons.
_MOST_ROUNDS_ON_A_BUDGET = 6
_MOST_LOSSES_OF_A_NODE = 3
_MOST_LOSSES_OF_A_COMPARISON = 5
_MOST_THREADS = 10_000
_POLL_SECONDS = 0.25

log = logging.getLogger(__name__)


class RunLoop:
    """Gives free nodes to comparisons until all are done.

    Those with the fewest blocks go first, or with a budget, those that it can still decide.
    """

    def __init__(
        self, campaign: Campaign, recorder: TrialRecorder, watcher: Watcher, stop: threading.Event
    ) -> None:
        self._campaign, self._recorder, self._watcher = campaign, recorder, watcher
        self._study, self._run_plan = campaign.study, campaign.run_plan
        self._node_set, self._allocator = campaign.node_set, campaign.allocator
        self._stop, self._finishing = stop, threading.Event()
        self._deadline = Deadline(self._study.config.budget, self._node_set.ends)
        self._job_is_ending = False
        self._initial_node_count = len(self._node_set.nodes)
        self._compared_cells = self._run_plan.compared_cells()
        self._blocks: Counter[Comparison] = Counter()
        self._losses: Counter[Comparison | str] = Counter()
        """Node losses since the last whole timed round, for each comparison and node name."""

    def run(self) -> bool:
        """Run until all is done or the budget is spent. Return False if it was stopped before."""
        for comparison in self._run_plan.comparisons:
            self._recorder.update_cells(
                comparison, self._campaign.earlier(comparison.workload.name)
            )
        self._watcher.begin(self._run_plan)
        with ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="chpce-block") as threads:
            is_idle = False
            try:
                self._dispatch(threads)
                self._instrument(threads)
                is_idle = self._may_continue()
            finally:
                self._finishing.set()
                if not (is_idle and self._node_set.lender):
                    self._node_set.end_work()
        self._record_early_stops()
        return is_idle

    def _dispatch(self, threads: ThreadPoolExecutor) -> None:
        running: dict[Future[None], Allocation | Node] = {}
        seen: list[Node] = []
        while self._may_continue():
            self._recorder.check_store()
            may_grow = self._node_set.may_grow
            if seen != (nodes := self._node_set.all_nodes) or not running:
                seen = nodes
                self._start_work(threads, running)
            if running:
                for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    del running[future]
                    future.result()
                    seen = []  # Its nodes are free, so the next pass starts new work.
            elif not (waiting := self._waiting()):
                return
            elif may_grow:
                self._stop.wait(_POLL_SECONDS)
            else:
                unsuitable = self._allocator.describe_unsuitable(waiting[0])
                raise ClusterError(
                    f"No node is left for {waiting[0].label}.{unsuitable} "
                    "Finished trials are kept: run the same command again when the nodes are back."
                )

    def _instrument(self, threads: ThreadPoolExecutor) -> None:
        losses: Counter[int] = Counter()  # By the number of finished trials at the time.
        while self._study.config.instruments and self._await_nodes():
            work = threads.submit(
                instrument, self._campaign, self._recorder, self._watcher, self._finishing
            )
            while self._may_continue() and not wait([work], _POLL_SECONDS).done:
                pass
            try:
                if work.done():
                    work.result()
                return
            except NodeLost as loss:
                losses[finished := finished_trials(self._study, self._campaign.root)] += 1
                if losses[finished] == _MOST_LOSSES_OF_A_COMPARISON:
                    raise ClusterError(
                        f"An instrumented trial keeps losing its nodes. {loss} Check that it fits "
                        "their memory and `walltime`. Finished trials are kept."
                    ) from loss
                self._watcher.note(f"{loss} A trial that was under way is run again.")

    def _await_nodes(self) -> bool:
        """Wait while lost nodes are being replaced, and tell whether the run continues."""
        while (
            self._may_continue()
            and sum(not node.lost for node in self._node_set.nodes) < self._initial_node_count
            and self._node_set.may_grow
        ):
            self._stop.wait(_POLL_SECONDS)
        return self._may_continue()

    def _may_continue(self) -> bool:
        self._job_is_ending = self._deadline.job_is_ending
        return not (self._stop.is_set() or self._job_is_ending)

    def _start_work(
        self, threads: ThreadPoolExecutor, running: dict[Any, Allocation | Node]
    ) -> None:
        allocations = [work for work in running.values() if isinstance(work, Allocation)]
        allocated = {allocation.comparison for allocation in allocations}
        waiting = [comparison for comparison in self._waiting() if comparison not in allocated]
        if not self._study.config.instruments:
            self._node_set.keep_only(
                {c.baseline_cell.arch for c in (*allocated, *self._unfinished())}
            )
        known = {*self._allocator.capacities, *running.values()}
        for node in self._node_set.nodes if waiting else ():
            if not (node in known or node.lost or node.name in self._allocator.excluded):
                running[threads.submit(self._measure_capacity, node)] = node
        for allocation in self._allocator.allocate(waiting, allocations, self._priority):
            self._blocks[allocation.comparison] += 1
            running[threads.submit(self._run_allocation, allocation)] = allocation

    def _priority(self, comparison: Comparison) -> tuple[float, ...]:
        blocks = self._blocks[comparison]
        if not self._study.config.budget:
            return (blocks,)
        return (*min(self._prospects(comparison).values(), default=(0, 0)), blocks)

    def _prospects(self, comparison: Comparison) -> dict[str, Prospect]:
        return prospects(comparison.plan, *self._deadline.times(comparison))

    def _measure_capacity(self, node: Node) -> None:
        try:
            self._allocator.capacities[node] = measure_capacity(
                self._node_set, node, self._run_plan.comparisons
            )
        except (NodeLost, Unavailable) as loss:
            self._count_losses([node], str(loss))

    def _run_allocation(self, allocation: Allocation) -> None:
        comparison = allocation.comparison
        try:
            with reserved(allocation) as ready:
                self._run_block(ready)
        except Unavailable as refusal:
            raise self._study.error(comparison.workload.place, str(refusal)) from refusal
        except NodeLost as loss:
            if self._finishing.is_set():
                return
            self._watcher.note(f"{loss} A round that was under way is run again.")
            self._count_losses(
                [node for node in allocation.nodes if node.lost] or allocation.nodes, str(loss)
            )
            self._losses[comparison] += 1
            if self._losses[comparison] == _MOST_LOSSES_OF_A_COMPARISON:
                raise ClusterError(
                    f"{comparison.label} keeps losing its nodes before a round is over. {loss} "
                    "Check that it fits their memory and `walltime`. Finished trials are kept."
                ) from loss
        comparison.plan.run_interim_analysis(self._compared_cells)
        self._watcher.block_ended(comparison)

    def _run_block(self, allocation: Allocation) -> None:
        comparison, budget = allocation.comparison, self._study.config.budget
        plan = comparison.plan
        if budget:
            rounds = plan.next_block(
                _MOST_ROUNDS_ON_A_BUDGET, worth_running(self._prospects(comparison))
            )
            share_ends = self._deadline.end_of_share(
                len(self._unfinished()), len(self._node_set.nodes)
            )
        else:
            rounds, share_ends = plan.next_block(_MOST_ROUNDS_IN_A_BLOCK), math.inf
        hosts = ", ".join(node.name for node in allocation.nodes)
        log.info("%s: a block of %d rounds begins on %s.", comparison.label, len(rounds), hosts)
        self._watcher.block(comparison)
        finished: dict[str, Any] = {}
        began = time.monotonic()
        with closing(run_on_allocation(allocation, self._recorder, rounds)) as trials:
            for name, trial in trials:
                finished[name] = vars(trial)
                self._watcher.trial(comparison, name, trial)
                if len(finished) < trial.round_size:
                    continue
                self._deadline.record_round(comparison, time.monotonic() - began)
                if trial.kind == "timed":
                    plan.add_round(finished)
                    del self._losses[comparison]
                    for node in allocation.nodes:
                        del self._losses[node.name]
                out_of_time = not self._deadline.allows_a_round(comparison) or (
                    trial.kind == "timed" and time.monotonic() > share_ends
                )
                if self._stop.is_set() or out_of_time or any(map(plan.given_up, finished)):
                    break
                finished, began = {}, time.monotonic()

    def _count_losses(self, nodes: list[Node], reason: str) -> None:
        """Count a failure of each node, and exclude those that keep failing."""
        for name in (node.name for node in nodes if not self._finishing.is_set()):
            self._losses[name] += 1
            if self._losses[name] == _MOST_LOSSES_OF_A_NODE:
                self._allocator.excluded.add(name)
                self._watcher.note(f"{name} is given up. {reason}")

    def _unfinished(self) -> list[Comparison]:
        return [comparison for comparison in self._run_plan.comparisons if comparison.plan.active]

    def _waiting(self) -> list[Comparison]:
        return list(filter(self._deadline.allows_a_round, self._unfinished()))

    def _record_early_stops(self) -> None:
        out_of_time = self._deadline.budget_is_spent and self._unfinished()
        if out_of_time:
            self._watcher.note("The time budget is spent. The same command goes on from here.")
        elif (self._job_is_ending or self._unfinished()) and not self._stop.is_set():
            self._watcher.allocation_ended()
        fewest = self._study.config.repeats.min
        for comparison in self._run_plan.comparisons:
            plan = comparison.plan
            reasons = dict.fromkeys(plan.settled, "decided")
            for name in plan.active if out_of_time else ():
                if plan.paired_rounds(name) >= fewest:
                    reasons[name] = OUT_OF_TIME
            for name in {*plan.active, comparison.baseline} if out_of_time and plan.active else ():
                self._recorder.record_cut(comparison.cells[name].id, plan.paired_rounds(name))
            if reasons:
                reasons.setdefault(comparison.baseline, list(reasons.values())[-1])
            for name, reason in reasons.items():
                self._recorder.record_stop(comparison.cells[name].id, reason)
