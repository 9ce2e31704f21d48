"""Running rounds at a seat: holding its nodes, and dividing each round between them."""

import secrets
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

from chpce_lab.campaign.comparisons import Agenda
from chpce_lab.campaign.instrumented import run_instrumented
from chpce_lab.campaign.logbook import Logbook
from chpce_lab.campaign.node import Node
from chpce_lab.campaign.placement import Seat
from chpce_lab.campaign.preparation import Campaign
from chpce_lab.campaign.progress import Watcher
from chpce_lab.campaign.rounds import run_rounds
from chpce_lab.store.records import Trial
from chpce_lab.study.plan import Round

Trials = Generator[tuple[str, Trial], None, None]


@contextmanager
def occupied(seat: Seat) -> Iterator[Seat]:
    """Yield the seat, ready for calls, while no other study can use its nodes."""
    with ExitStack() as stack:
        if seat.cores or len(seat.nodes) > 1:
            _hold(seat.nodes, stack)
        if seat.cores:
            cpus = [cpu for core in seat.cores for cpu in core]
            part = stack.enter_context(seat.stations[0].node.share(cpus))
            seat = replace(seat, stations=[seat.stations[0].on(part)])
        yield seat


def run_at(seat: Seat, logbook: Logbook, rounds: Sequence[Round]) -> Trials:
    """Yield each env and its stored trial, in the order of the rounds."""
    if seat.elsewhere:
        return _run_apart(seat, logbook, rounds)
    return run_rounds(seat.comparison, seat.stations[0], logbook, rounds, peers=seat.stations[1:])


def instrument(
    campaign: Campaign, logbook: Logbook, watcher: Watcher, stop: threading.Event
) -> None:
    """Run the instrumented trials. Environments with their own hosts get none."""
    study = campaign.study
    comparisons = [
        replace(each, cells={n: cell for n, cell in each.cells.items() if not each.spec(n).hosts})
        for each in campaign.agenda.comparisons
        if not each.spec(each.baseline).hosts
    ]
    stations = [s for s in campaign.fleet.stations() if not s.node.lost]
    with ExitStack() as stack:
        if any(each.layout.nodes > 1 for each in comparisons):
            _hold({station.node for station in stations}, stack)
        agenda = Agenda(comparisons)
        run_instrumented(study, agenda, stations, logbook, campaign.root, watcher, stop)


def _hold(nodes: Iterable[Node], stack: ExitStack) -> None:
    # Every driver takes them in this order, so none waits for one who waits for it.
    for node in sorted(nodes, key=lambda node: node.name):
        stack.enter_context(node.held())


def _run_apart(seat: Seat, logbook: Logbook, rounds: Sequence[Round]) -> Trials:
    """Run a block on each group of nodes, and let them take turns as the rounds say."""
    comparison, renumbered = seat.comparison, _Renumbered(logbook)
    groups = {env: tuple(seat.elsewhere.get(env, seat.stations)) for env in comparison.cells}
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


class _Renumbered(Logbook):
    """Stores the next trial under its place in the whole round, rather than in its part of it."""

    def __init__(self, logbook: Logbook) -> None:
        self._logbook = logbook
        self.place: dict[str, Any] = {}

    def add(self, *arguments: Any, **options: Any) -> Trial:
        placed = (replace(a, **self.place) if isinstance(a, Trial) else a for a in arguments)
        return self._logbook.add(*placed, **options)  # type: ignore[arg-type]
