"""Making a study ready on its nodes, or refusing it."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from distributed import Client

from chpce_lab.campaign.clusters import Note
from chpce_lab.campaign.comparisons import Agenda, Earlier
from chpce_lab.campaign.estimates import refuse_impossible
from chpce_lab.campaign.fleet import Fleet, open_fleet
from chpce_lab.campaign.node import Node
from chpce_lab.campaign.placement import Floor, survey
from chpce_lab.campaign.planner import draw_up
from chpce_lab.errors import ClusterError
from chpce_lab.store import open_store
from chpce_lab.store.folder import check_usable, is_store
from chpce_lab.study import Study
from chpce_runners.errors import Unavailable

T = TypeVar("T")


@dataclass(frozen=True)
class Campaign:
    """A study whose programs are ready on its nodes."""

    study: Study
    agenda: Agenda
    fleet: Fleet
    floor: Floor
    root: Path
    earlier: Earlier


def earlier_results(root: Path) -> Earlier:
    """Return a way to each benchmark's results in a store, which need not exist yet."""
    check_usable(root)
    return open_store(root).results if is_store(root) else lambda _: None


def good_trials(study: Study, root: Path) -> int:
    """Count the trials that need not run again. This grows for as long as a study gets on."""
    store = open_store(root)
    return sum(
        trial["status"] == "ok" and (trial["rep"] is not None or trial["kind"] == "instrumented")
        for name in {workload.name for workload in study.workloads}
        for trial in store.results(name).trials
    )


@contextmanager
def prepared(
    study: Study,
    root: Path,
    client: Client | None = None,
    note: Note = lambda _: None,
    stop: threading.Event | None = None,
) -> Iterator[Campaign]:
    """Reach the nodes and make everything ready there. The store is only read."""
    earlier = earlier_results(root)
    refuse_impossible(study, earlier, own_cluster=client is None)
    try:
        with open_fleet(study, client, note, stop) as fleet:
            stations = fleet.stations()
            _on_each(fleet, lambda node: node.facts)  # One by one would take long.
            agenda = draw_up(study, stations, earlier)
            yield Campaign(study, agenda, fleet, _surveyed(study, agenda, fleet), root, earlier)
    except Unavailable as refusal:
        raise ClusterError(f"A node cannot be used: {refusal}") from refusal


def _on_each(fleet: Fleet, ask: Callable[[Node], T]) -> list[T]:
    nodes = fleet.nodes
    with ThreadPoolExecutor(len(nodes) or 1, thread_name_prefix="chpce-survey") as threads:
        try:
            return list(threads.map(ask, nodes))
        except BaseException:
            fleet.end_work()
            raise


def _surveyed(study: Study, agenda: Agenda, fleet: Fleet) -> Floor:
    floor = Floor(fleet, study.config.cluster.exclusive)
    surveys = _on_each(fleet, lambda node: survey(fleet, node, agenda.comparisons))
    floor.surveys |= {each.node: each for each in surveys}
    for comparison in agenda.comparisons:
        if comparison.plan.active and (reason := floor.refusal(comparison)):
            message = f"{comparison.label} fits nowhere. {reason}"
            raise study.error(comparison.workload.place, message)
    if agenda.comparisons and (idle := [e.node.name for e in surveys if not e.stations]):
        agenda.notes.append(
            f"{', '.join(idle)} will stay idle, being of no node type or unlike the first node of "
            "its type in processor, program or image. `chpce doctor STUDY` shows each node."
        )
    if not study.config.cluster.exclusive:
        agenda.notes.append("With `exclusive: false`, comparisons on one node disturb each other.")
    return floor
