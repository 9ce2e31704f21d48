"""Which nodes, and which of their cores, each comparison gets."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from chpce_lab.campaign.comparisons import Comparison
from chpce_lab.campaign.fleet import Fleet
from chpce_lab.campaign.node import Node
from chpce_lab.campaign.packing import Bins, decreasing
from chpce_lab.campaign.stations import Station
from chpce_lab.study.cluster import Needs
from chpce_runners.agent import free_disk

Cores = tuple[tuple[int, ...], ...]


@dataclass(frozen=True, eq=False)
class Seat:
    """Where one block of a comparison runs, with all of its envs."""

    comparison: Comparison
    stations: Sequence[Station]
    cores: Cores = ()
    """Its part of a node that it shares; nothing where it has whole nodes."""
    elsewhere: Mapping[str, Sequence[Station]] = field(default_factory=dict)
    """The stations of each env that has its own hosts."""

    @property
    def nodes(self) -> list[Node]:
        groups = (self.stations, *self.elsewhere.values())
        return list(dict.fromkeys(station.node for group in groups for station in group))


@dataclass(frozen=True)
class Survey:
    """What a node has (cores, memory, disk), and as which station it measures each comparison."""

    node: Node
    capacity: tuple[int, int, int]
    stations: Mapping[Comparison, Station]


def survey(fleet: Fleet, node: Node, comparisons: Sequence[Comparison]) -> Survey:
    """Probe the environments and prepare the programs on an idle node."""
    stations = fleet.stations_of(node)
    found = {each: next(filter(each.fits, stations), None) for each in comparisons}
    fitting = {each: station for each, station in found.items() if station}
    workdirs = {each.job(station).workdir for each, station in fitting.items() if demand(each)[2]}
    disk = min((node.call(free_disk, workdir) for workdir in workdirs), default=0)
    return Survey(node, (len(node.facts.cores), node.facts.memory, disk), fitting)


def demand(comparison: Comparison) -> tuple[int, int, int]:
    """Return the cores, memory and disk that a comparison takes of each of its nodes."""
    needs = comparison.study.outline.cluster.needs.get(comparison.workload.name, Needs())
    return comparison.layout.threads_per_node, needs.memory or 0, needs.disk or 0


class Floor:
    """Seats comparisons by first fit, the largest first. One returns to the nodes it had."""

    def __init__(self, fleet: Fleet, exclusive: bool) -> None:
        self.surveys: dict[Node, Survey] = {}
        self.barred: set[str] = set()
        """The names of nodes that keep failing."""
        self._fleet, self._exclusive = fleet, exclusive
        self._homes: dict[Comparison, set[str]] = {}

    def seat(
        self,
        waiting: Sequence[Comparison],
        taken: Collection[Seat] = (),
        turn: Callable[[Comparison], int] = lambda _: 0,
    ) -> list[Seat]:
        """Return seats for as many as there is room for. A lower `turn` goes before size."""
        surveys, seats = self._usable(), list(taken)
        numbers = {each.node: number for number, each in enumerate(surveys)}
        bins, idle = Bins([each.capacity for each in surveys]), np.ones(len(surveys), dtype=bool)

        def occupy(seat: Seat, counted: bool) -> None:
            for number in (numbers[node] for node in seat.nodes if node in numbers):
                idle[number] = False
                if not seat.cores:
                    bins.free[:, number] = 0
                elif not counted:
                    bins.free[:, number] -= demand(seat.comparison)

        for seat in taken:
            occupy(seat, counted=False)
        by_size = (waiting[job] for job in decreasing([demand(each) for each in waiting]))
        for comparison in sorted(by_size, key=turn):
            if not bins.free[:1].any():
                break
            if found := self._first_fit(comparison, surveys, bins, idle, seats):
                occupy(found, counted=True)
                seats.append(found)
        return seats[len(taken) :]

    def refusal(self, comparison: Comparison) -> str:
        """Return why a comparison would not fit even if all nodes were idle; else nothing."""
        alike = [each for each in self._usable() if comparison in each.stations]
        wanted, needed = comparison.layout.nodes, demand(comparison)
        if len(alike) < wanted:
            others = [each.node.name for each in self._usable() if each not in alike]
            unlike = f" These differ in type, processor, program or image: {', '.join(others)}."
            return (
                f"It needs {wanted} equal nodes, and the cluster has {len(alike)}."
                f"{unlike * bool(others)} Lower `nodes`, or give the cluster more."
            )
        for resource, name in ((1, "memory"), (2, "disk")):
            most = sorted(each.capacity[resource] for each in alike)[-wanted]
            if needed[resource] > most:
                sizes = f"{needed[resource] / 2**30:,.1f} GiB of {name} on each node, and they have"
                return f"It needs {sizes} {most / 2**30:,.1f} GiB. Lower `needs`, or use others."
        for env, hosts in _own_hosts(comparison):
            if len(hosts) < wanted:
                return f"It needs {wanted} nodes, and {env} names {len(hosts)}. Add to its `ssh:`."
        return ""

    def _usable(self) -> list[Survey]:
        nodes = (node for node in self._fleet.nodes if node.name not in self.barred)
        return [self.surveys[node] for node in nodes if node in self.surveys and not node.lost]

    def _first_fit(
        self,
        comparison: Comparison,
        surveys: Sequence[Survey],
        bins: Bins,
        idle: NDArray[np.bool_],
        seats: Sequence[Seat],
    ) -> Seat | None:
        fitting = {each.node.name: each for each in surveys if comparison in each.stations}
        home = self._homes.get(comparison, set())
        names = home if home and home <= fitting.keys() else fitting.keys()
        elsewhere = self._free_hosts(comparison, seats)
        if not names or elsewhere is None:
            return None
        cores, *rest = demand(comparison)
        most_cores = max(fitting[name].capacity[0] for name in names)
        whole = self._exclusive or comparison.layout.nodes > 1 or elsewhere or cores >= most_cores
        allowed = np.array([each.node.name in names for each in surveys]) & (
            idle if whole else True
        )
        numbers = bins.take([min(cores, most_cores), *rest], comparison.layout.nodes, allowed)
        if not (stations := [surveys[number].stations[comparison] for number in numbers]):
            return None
        self._homes[comparison] = {station.node.name for station in stations}
        node = stations[0].node
        busy = {core for seat in seats if node in seat.nodes for core in seat.cores}
        free = () if whole else tuple(core for core in node.facts.cores if core not in busy)
        return Seat(comparison, stations, free[:cores], elsewhere)

    def _free_hosts(
        self, comparison: Comparison, seats: Sequence[Seat]
    ) -> dict[str, list[Station]] | None:
        """Return the stations of the envs with their own hosts, or None if some are not free."""
        found, wanted = {}, comparison.layout.nodes
        for env, hosts in _own_hosts(comparison):
            busy = {node for seat in seats for node in seat.nodes}
            stations = self._fleet.own_stations(hosts)
            free = [s for s in stations if s.node not in busy and s.node.name not in self.barred]
            if len(free) < wanted:
                return None
            found[env] = free[:wanted]
        return found


def _own_hosts(comparison: Comparison) -> Iterator[tuple[str, tuple[str, ...]]]:
    for env in comparison.cells:
        if hosts := comparison.study.environments[env].hosts:
            yield env, hosts
