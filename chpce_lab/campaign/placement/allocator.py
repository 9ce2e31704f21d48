"""Which nodes, and which of their cores, each comparison gets."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import filterfalse, islice

import numpy as np
from numpy.typing import NDArray

from chpce_lab.campaign.nodes.node_set import NodeSet
from chpce_lab.campaign.nodes.prepared_node import PreparedNode
from chpce_lab.campaign.placement.packing import Bins, decreasing
from chpce_lab.campaign.planning.comparisons import Comparison
from chpce_lab.campaign.remote.node import Node
from chpce_lab.study.cluster import Needs
from chpce_runners.agent import free_disk

Cores = tuple[tuple[int, ...], ...]
Demand = tuple[int, int, int]
Kind = frozenset[Comparison]
"""What a node can measure."""
Mask = NDArray[np.bool_]

_NO_NEEDS = Needs()


@dataclass(frozen=True, eq=False)
class Allocation:
    """Where one block of a comparison runs, with all of its envs."""

    comparison: Comparison
    prepared_nodes: Sequence[PreparedNode]
    cores: Cores = ()
    """Its part of a node that it shares; nothing where it has whole nodes."""
    elsewhere: Mapping[str, Sequence[PreparedNode]] = field(default_factory=dict)
    """The prepared_nodes of each env that has its own hosts."""

    @property
    def nodes(self) -> list[Node]:
        groups = (self.prepared_nodes, *self.elsewhere.values())
        return list(
            dict.fromkeys(prepared_node.node for group in groups for prepared_node in group)
        )


@dataclass(frozen=True)
class NodeCapacity:
    """What a node has (cores, memory, disk), and as which prepared_node it measures each comparison."""

    node: Node
    capacity: tuple[int, int, int]
    prepared_nodes: Mapping[Comparison, PreparedNode]


def measure_capacity(
    node_set: NodeSet, node: Node, comparisons: Sequence[Comparison]
) -> NodeCapacity:
    """Probe the environments and prepare the programs on an idle node."""
    prepared_nodes = node_set.prepared_on(node)
    found = {each: next(filter(each.fits, prepared_nodes), None) for each in comparisons}
    fitting = {each: prepared_node for each, prepared_node in found.items() if prepared_node}
    workdirs = {
        each.job(prepared_node).workdir
        for each, prepared_node in fitting.items()
        if demand(each)[2]
    }
    disk = min((node.call(free_disk, workdir) for workdir in workdirs), default=0)
    return NodeCapacity(node, (len(node.facts.cores), node.facts.memory, disk), fitting)


def demand(comparison: Comparison) -> Demand:
    """Return the cores, memory and disk that a comparison takes of each of its nodes."""
    needs = comparison.study.config.cluster.needs.get(comparison.workload.name, _NO_NEEDS)
    return comparison.layout.threads_per_node, needs.memory or 0, needs.disk or 0


class Allocator:
    """Seats comparisons by first fit, the largest first. One returns to the nodes it had."""

    def __init__(self, node_set: NodeSet, exclusive: bool) -> None:
        self.capacities: dict[Node, NodeCapacity] = {}
        self.barred: set[str] = set()
        """The names of nodes that keep failing."""
        self._node_set, self._exclusive = node_set, exclusive
        self._homes: dict[Comparison, Sequence[str]] = {}
        # Equal kinds are one object, so that telling them apart takes no time.
        self._kinds: dict[Node, Kind] = {}
        self._kind_of = cache(Kind)

    def allocate(
        self,
        waiting: Sequence[Comparison],
        taken: Collection[Allocation] = (),
        turn: Callable[[Comparison], int] = lambda _: 0,
    ) -> list[Allocation]:
        """Return allocations for as many as there is room for. A lower `turn` goes before size."""
        capacities = self._usable()
        for each in (each for each in capacities if each.node not in self._kinds):
            self._kinds[each.node] = self._kind_of(tuple(each.prepared_nodes))
        room, allocations = _FreeCapacity(capacities, self._kinds), []
        for allocation in taken:
            room.occupy(allocation, demand(allocation.comparison))
        demands = [demand(each) for each in waiting]
        for job in sorted(decreasing(demands), key=lambda job: turn(waiting[job])):
            if not room.free_cores:
                break
            if found := self._first_fit(waiting[job], demands[job], room):
                allocations.append(found)
        return allocations

    def refusal(self, comparison: Comparison) -> str:
        """Return why a comparison would not fit even if all nodes were idle; else nothing."""
        alike = [each for each in self._usable() if comparison in each.prepared_nodes]
        wanted, needed = comparison.layout.nodes, demand(comparison)
        if len(alike) < wanted:
            return (
                f"It needs {wanted} equal nodes, and the cluster has {len(alike)}."
                f"{self.unlike(comparison)} Lower `nodes`, or give the cluster more."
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

    def unlike(self, comparison: Comparison) -> str:
        """Return a space and a sentence on the nodes that cannot measure it, if there are any."""
        others = ", ".join(
            e.node.name for e in self._usable() if comparison not in e.prepared_nodes
        )
        return others and f" These differ in type, processor, program or image: {others}."

    def _usable(self) -> list[NodeCapacity]:
        nodes = (node for node in self._node_set.nodes if node.name not in self.barred)
        return [
            self.capacities[node] for node in nodes if node in self.capacities and not node.lost
        ]

    def _first_fit(
        self, comparison: Comparison, needed: Demand, room: "_FreeCapacity"
    ) -> Allocation | None:
        allowed, most_cores = room.nodes_for(comparison, self._homes.get(comparison, ()))
        elsewhere = self._free_hosts(comparison, room.busy.keys())
        if not most_cores or elsewhere is None:
            return None
        (cores, *rest), count = needed, comparison.layout.nodes
        whole = self._exclusive or count > 1 or elsewhere or cores >= most_cores
        allowed = allowed & room.idle if whole else allowed
        numbers = room.bins.find([min(cores, most_cores), *rest], count, allowed)
        if not (
            prepared_nodes := [
                room.capacities[number].prepared_nodes[comparison] for number in numbers
            ]
        ):
            return None
        self._homes[comparison] = [prepared_node.node.name for prepared_node in prepared_nodes]
        node = prepared_nodes[0].node
        free = () if whole else filterfalse(room.busy.get(node, ()).__contains__, node.facts.cores)
        allocation = Allocation(comparison, prepared_nodes, tuple(islice(free, cores)), elsewhere)
        room.occupy(allocation, needed)
        return allocation

    def _free_hosts(
        self, comparison: Comparison, busy: Collection[Node]
    ) -> dict[str, list[PreparedNode]] | None:
        """Return the prepared_nodes of the envs with their own hosts, or None if some are not free."""
        found, wanted = {}, comparison.layout.nodes
        for env, hosts in _own_hosts(comparison):
            prepared_nodes = self._node_set.own_hosts(hosts)
            free = [
                s for s in prepared_nodes if s.node not in busy and s.node.name not in self.barred
            ]
            if len(free) < wanted:
                return None
            found[env] = free[:wanted]
        return found


class _FreeCapacity:
    """What is free on the usable nodes. Seating a comparison takes no Python loop over them."""

    def __init__(self, capacities: Sequence[NodeCapacity], kinds: Mapping[Node, Kind]) -> None:
        self.capacities, self.bins = capacities, Bins([each.capacity for each in capacities])
        self.idle = np.ones(len(capacities), dtype=bool)
        self.busy: dict[Node, set[tuple[int, ...]]] = {}
        """The nodes that have a allocation, with the cores that its shares hold."""
        self._cores = np.array([each.capacity[0] for each in capacities], dtype=np.int64)
        self.free_cores = int(self._cores.sum())
        self._numbers = {each.node: number for number, each in enumerate(capacities)}
        self._named = {node.name: number for node, number in self._numbers.items()}
        self._kinds = [kinds[each.node] for each in capacities]
        self._distinct = list(dict.fromkeys(self._kinds))
        self._found: dict[tuple[Kind, ...], tuple[Mask, int]] = {}

    def nodes_for(self, comparison: Comparison, home: Sequence[str]) -> tuple[Mask, int]:
        """Return the nodes that can measure it, or its home if that is whole, and their cores."""
        kinds = tuple(kind for kind in self._distinct if comparison in kind)
        if kinds not in self._found:
            wanted = set(kinds)
            mask = np.array([kind in wanted for kind in self._kinds], dtype=bool)
            self._found[kinds] = mask, int(self._cores[mask].max(initial=0))
        numbers = [self._named.get(name, -1) for name in home]
        if not numbers or not all(n >= 0 and comparison in self._kinds[n] for n in numbers):
            return self._found[kinds]
        mask = np.zeros_like(self.idle)
        mask[numbers] = True
        return mask, max(self.capacities[number].capacity[0] for number in numbers)

    def occupy(self, allocation: Allocation, needed: Demand) -> None:
        for node in allocation.nodes:
            self.busy.setdefault(node, set()).update(allocation.cores)
            if (number := self._numbers.get(node)) is not None:
                taken = needed if allocation.cores else self.bins.free[:, number].tolist()
                self.bins.free[:, number] -= taken
                self.idle[number] = False
                self.free_cores -= taken[0]


def _own_hosts(comparison: Comparison) -> Iterator[tuple[str, tuple[str, ...]]]:
    for env in comparison.cells:
        if hosts := comparison.spec(env).hosts:
            yield env, hosts
