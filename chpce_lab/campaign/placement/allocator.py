"""Which nodes, and which of their cores, each comparison gets."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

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
ComparisonSet = frozenset[Comparison]
"""The comparisons that a node can measure."""
Mask = NDArray[np.bool_]

_NO_NEEDS = Needs()


@dataclass(frozen=True, eq=False)
class Allocation:
    """The nodes or cores on which one block of a comparison runs. Not a Slurm allocation."""

    comparison: Comparison
    prepared_nodes: Sequence[PreparedNode]
    cores: Cores = ()
    """Its cores on a shared node. Empty if it has whole nodes."""
    env_hosts: Mapping[str, Sequence[PreparedNode]] = field(default_factory=dict)
    """The nodes of each treatment whose environment has its own hosts."""

    @property
    def nodes(self) -> list[Node]:
        """Every machine that the block uses, including the own hosts of environments."""
        groups = (self.prepared_nodes, *self.env_hosts.values())
        return list(dict.fromkeys(prepared.remote for group in groups for prepared in group))


@dataclass(frozen=True)
class NodeCapacity:
    """A node's cores, memory and disk, and the comparisons that it can measure."""

    node: Node
    capacity: tuple[int, int, int]
    prepared_nodes: Mapping[Comparison, PreparedNode]


def measure_capacity(
    node_set: NodeSet, node: Node, comparisons: Sequence[Comparison]
) -> NodeCapacity:
    """Find out what an idle node can measure, by preparing it for each comparison."""
    candidates = node_set.prepared_on(node)
    found = {each: next(filter(each.fits, candidates), None) for each in comparisons}
    fitting = {each: prepared for each, prepared in found.items() if prepared}
    workdirs = {each.job(prepared).workdir for each, prepared in fitting.items() if demand(each)[2]}
    disk = min((node.call(free_disk, workdir) for workdir in workdirs), default=0)
    return NodeCapacity(node, (len(node.facts.cores), node.facts.memory, disk), fitting)


def demand(comparison: Comparison) -> Demand:
    """Return the cores, memory and disk that a comparison takes of each of its nodes."""
    needs = comparison.study.config.cluster.needs.get(comparison.workload.name, _NO_NEEDS)
    return comparison.layout.threads_per_node, needs.memory or 0, needs.disk or 0


class Allocator:
    """Places comparisons by first fit, largest first. Each keeps its nodes while they exist."""

    def __init__(self, node_set: NodeSet, exclusive: bool) -> None:
        self.capacities: dict[Node, NodeCapacity] = {}
        self.excluded: set[str] = set()
        """The names of nodes that keep failing."""
        self._node_set, self._exclusive = node_set, exclusive
        self._previous_nodes: dict[Comparison, Sequence[str]] = {}
        # Equal sets are interned, so that comparing them takes constant time.
        self._measurable: dict[Node, ComparisonSet] = {}
        self._intern = cache(ComparisonSet)

    def allocate(
        self,
        waiting: Sequence[Comparison],
        taken: Collection[Allocation] = (),
        priority: Callable[[Comparison], tuple[float, ...]] = lambda _: (),
    ) -> list[Allocation]:
        """Return allocations for as many waiting comparisons as fit beside those `taken`.

        Comparisons with a lower `priority` value go first, and among equals the largest.
        """
        capacities = self._usable()
        for each in capacities:
            if each.node not in self._measurable:
                self._measurable[each.node] = self._intern(tuple(each.prepared_nodes))
        free, allocations = _FreeCapacity(capacities, self._measurable), []
        for allocation in taken:
            free.occupy(allocation, demand(allocation.comparison))
        demands = [demand(each) for each in waiting]
        for job in sorted(decreasing(demands), key=lambda job: priority(waiting[job])):
            if not free.free_cores:
                break
            if found := self._first_fit(waiting[job], demands[job], free):
                allocations.append(found)
        return allocations

    def refusal(self, comparison: Comparison) -> str:
        """Return why a comparison would not fit even on idle nodes, or "" if it would."""
        suitable = [each for each in self._usable() if comparison in each.prepared_nodes]
        wanted, needed = comparison.layout.nodes, demand(comparison)
        if len(suitable) < wanted:
            return (
                f"It needs {wanted} equal nodes, and the cluster has {len(suitable)}."
                f"{self.describe_unsuitable(comparison)} Lower `nodes`, or give the cluster more."
            )
        for resource, name in ((1, "memory"), (2, "disk")):
            most = sorted(each.capacity[resource] for each in suitable)[-wanted]
            if needed[resource] > most:
                sizes = f"{needed[resource] / 2**30:,.1f} GiB of {name} on each node, and they have"
                return f"It needs {sizes} {most / 2**30:,.1f} GiB. Lower `needs`, or use others."
        for name, hosts in _own_hosts(comparison):
            if len(hosts) < wanted:
                return f"It needs {wanted} nodes, and {name} names {len(hosts)}. Add to its `ssh:`."
        return ""

    def describe_unsuitable(self, comparison: Comparison) -> str:
        """Return a space and a sentence that names the nodes that cannot measure it, or ""."""
        others = ", ".join(
            each.node.name for each in self._usable() if comparison not in each.prepared_nodes
        )
        return f" These differ in type, processor, program or image: {others}." if others else ""

    def _usable(self) -> list[NodeCapacity]:
        nodes = (node for node in self._node_set.nodes if node.name not in self.excluded)
        return [
            self.capacities[node] for node in nodes if node in self.capacities and not node.lost
        ]

    def _first_fit(
        self, comparison: Comparison, needed: Demand, free: "_FreeCapacity"
    ) -> Allocation | None:
        allowed, most_cores = free.nodes_for(comparison, self._previous_nodes.get(comparison, ()))
        env_hosts = self._free_hosts(comparison, free.busy.keys())
        if not most_cores or env_hosts is None:
            return None
        (cores, *rest), count = needed, comparison.layout.nodes
        whole = self._exclusive or count > 1 or env_hosts or cores >= most_cores
        allowed = allowed & free.idle if whole else allowed
        numbers = free.bins.find([min(cores, most_cores), *rest], count, allowed)
        if not numbers:
            return None
        chosen = [free.capacities[number].prepared_nodes[comparison] for number in numbers]
        self._previous_nodes[comparison] = [prepared.remote.name for prepared in chosen]
        node = chosen[0].remote
        in_use = free.busy.get(node, ())
        unused = () if whole else (core for core in node.facts.cores if core not in in_use)
        allocation = Allocation(comparison, chosen, tuple(islice(unused, cores)), env_hosts)
        free.occupy(allocation, needed)
        return allocation

    def _free_hosts(
        self, comparison: Comparison, busy: Collection[Node]
    ) -> dict[str, list[PreparedNode]] | None:
        """Return free own hosts for each treatment that needs them, or None if too few are."""
        found, wanted = {}, comparison.layout.nodes
        for name, hosts in _own_hosts(comparison):
            free = [
                each
                for each in self._node_set.own_hosts(hosts)
                if each.remote not in busy and each.remote.name not in self.excluded
            ]
            if len(free) < wanted:
                return None
            found[name] = free[:wanted]
        return found


class _FreeCapacity:
    """What is free on the usable nodes, in arrays, so that a search needs no Python loop."""

    def __init__(
        self, capacities: Sequence[NodeCapacity], sets: Mapping[Node, ComparisonSet]
    ) -> None:
        self.capacities, self.bins = capacities, Bins([each.capacity for each in capacities])
        self.idle = np.ones(len(capacities), dtype=bool)
        self.busy: dict[Node, set[tuple[int, ...]]] = {}
        """The allocated nodes. A shared one maps to the cores that are in use."""
        self._cores = np.array([each.capacity[0] for each in capacities], dtype=np.int64)
        self.free_cores = int(self._cores.sum())
        self._numbers = {each.node: number for number, each in enumerate(capacities)}
        self._named = {node.name: number for node, number in self._numbers.items()}
        self._measurable = [sets[each.node] for each in capacities]
        self._distinct = list(dict.fromkeys(self._measurable))
        self._masks: dict[tuple[ComparisonSet, ...], tuple[Mask, int]] = {}

    def nodes_for(self, comparison: Comparison, previous: Sequence[str]) -> tuple[Mask, int]:
        """Return a mask of the nodes that a comparison may use, and their largest core count.

        If all of its `previous` nodes are still usable, it may use only those.
        """
        sets = tuple(each for each in self._distinct if comparison in each)
        if sets not in self._masks:
            wanted = set(sets)
            mask = np.array([each in wanted for each in self._measurable], dtype=bool)
            self._masks[sets] = mask, int(self._cores[mask].max(initial=0))
        numbers = [self._named.get(name, -1) for name in previous]
        if not numbers or not all(n >= 0 and comparison in self._measurable[n] for n in numbers):
            return self._masks[sets]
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
    for name in comparison.cells:
        if hosts := comparison.spec(name).hosts:
            yield name, hosts
