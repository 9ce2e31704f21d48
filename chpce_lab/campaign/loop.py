"""The run loop: which comparison gets its next block, on which node, and when all is done."""

import math
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from typing import Any

from chpce_lab.campaign.comparisons import Agenda, Comparison
from chpce_lab.campaign.logbook import Logbook
from chpce_lab.campaign.node import Node, NodeLost
from chpce_lab.campaign.progress import Watcher
from chpce_lab.campaign.rounds import run_rounds
from chpce_lab.campaign.stations import Station
from chpce_lab.errors import ClusterError
from chpce_lab.study import Study
from chpce_runners.errors import Unavailable

_MOST_ROUNDS_IN_A_BLOCK = 1000
# Short blocks spread a time budget over all comparisons.
_MOST_ROUNDS_ON_A_BUDGET = 6
_MOST_LOSSES_IN_A_ROW = 3


class Loop:
    """Gives each node the comparison that has had the fewest blocks, until none needs more.

    A comparison stays on the node where it began, and the others run beside it on other nodes.
    """

    def __init__(
        self,
        study: Study,
        agenda: Agenda,
        logbook: Logbook,
        watcher: Watcher,
        stop: threading.Event,
    ) -> None:
        self._study, self._agenda, self._logbook, self._watcher = study, agenda, logbook, watcher
        self._stop = stop
        self._deadline = time.monotonic() + (study.outline.budget or math.inf)
        self._table_rows = agenda.headline_rows()
        self._homes: dict[Comparison, Node] = {}
        self._blocks: Counter[Comparison] = Counter()
        self._lock = threading.Lock()

    def run(self, stations: Sequence[Station]) -> None:
        """Return when all is done, the budget is spent or `stop` is set."""
        for comparison in self._agenda.comparisons:
            comparison.plan.look(self._table_rows)
        self._watcher.begin(self._agenda)
        nodes = list(dict.fromkeys(station.node for station in stations))
        while self._waiting() and not self._must_end():
            lost = self._run_on(nodes, stations)
            nodes = [node for node in nodes if node not in lost]
            if self._waiting() and not self._must_end() and not (lost and nodes):
                raise ClusterError(
                    f"No node is left for {self._waiting()[0].label}. Finished trials are kept: "
                    "run the same command again when the nodes are back."
                )
        self._record_early_stops()

    def _run_on(self, nodes: list[Node], stations: Sequence[Station]) -> list[Node]:
        """Keep every node at work in a thread of its own. Return those that were lost."""
        with ThreadPoolExecutor(len(nodes), thread_name_prefix="chpce-node") as pool:
            try:
                serving = {
                    pool.submit(self._serve, [s for s in stations if s.node is node]): node
                    for node in nodes
                }
                while not self._stop.is_set():
                    done, running = wait(serving, timeout=0.25, return_when=FIRST_EXCEPTION)
                    lost = [serving[future] for future in done if not future.result()]
                    if not running:
                        return lost
            except BaseException:
                self._stop.set()
                raise
            finally:
                for node in nodes if self._stop.is_set() else ():
                    node.close()
        return []

    def _serve(self, stations: Sequence[Station]) -> bool:
        """Run blocks on one node while there is work for it. Return whether it is still there."""
        node, losses = stations[0].node, 0
        while not self._must_end():
            try:
                if not (taken := self._take(stations)):
                    break
                self._run_block(*taken)
                losses = 0
            except NodeLost as loss:
                if self._stop.is_set():
                    break
                losses += 1
                if losses == _MOST_LOSSES_IN_A_ROW:
                    self._watcher.note(f"{node.name} is given up. {loss}")
                    with self._lock:
                        self._homes = {c: n for c, n in self._homes.items() if n is not node}
                    return False
                self._watcher.note(f"{loss} A round that was under way is run again.")
        return True

    def _take(self, stations: Sequence[Station]) -> tuple[Comparison, Station] | None:
        node = stations[0].node
        for comparison in sorted(self._waiting(), key=lambda c: self._blocks[c]):
            if self._homes.get(comparison, node) is not node:
                continue
            if station := next(filter(comparison.fits, stations), None):
                with self._lock:
                    if self._homes.setdefault(comparison, node) is node:
                        self._blocks[comparison] += 1
                        return comparison, station
        return None

    def _run_block(self, comparison: Comparison, station: Station) -> None:
        plan, budget = comparison.plan, self._study.outline.budget
        rounds = plan.next_block(_MOST_ROUNDS_ON_A_BUDGET if budget else _MOST_ROUNDS_IN_A_BLOCK)
        self._watcher.block(comparison)
        finished: dict[str, Any] = {}
        try:
            with closing(run_rounds(comparison, station, self._logbook, rounds)) as trials:
                for env, trial in trials:
                    finished[env] = vars(trial)
                    self._watcher.trial(comparison, env, trial)
                    if len(finished) < trial.round_size:
                        continue
                    if trial.kind == "timed":
                        plan.add_round(finished)
                    if self._must_end() or any(map(plan.given_up, finished)):
                        break
                    finished = {}
        except Unavailable as refusal:
            raise self._study.error(comparison.workload.place, str(refusal)) from refusal
        plan.look(self._table_rows)
        self._watcher.block_ended(comparison)

    def _waiting(self) -> list[Comparison]:
        return [comparison for comparison in self._agenda.comparisons if comparison.plan.active]

    def _must_end(self) -> bool:
        return self._stop.is_set() or time.monotonic() > self._deadline

    def _record_early_stops(self) -> None:
        out_of_time = time.monotonic() > self._deadline and self._waiting()
        if out_of_time:
            self._watcher.note("The time budget is spent. The same command goes on from here.")
        fewest = self._study.outline.repeats.min
        for comparison in self._agenda.comparisons:
            plan = comparison.plan
            reasons = dict.fromkeys(plan.settled, "decided")
            for env in plan.active if out_of_time else ():
                if plan.rounds(env) >= fewest:
                    reasons[env] = "the time budget is spent"
            if reasons:
                reasons.setdefault(self._study.baseline, list(reasons.values())[-1])
            for env, reason in reasons.items():
                self._logbook.settle(comparison.cells[env].id, reason)
