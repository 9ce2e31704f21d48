"""The affinity policies of Liu and Guitart, as pure functions of a node's facts.

docs/networks-and-affinity.md says how they follow from that paper's equations 1 to 4.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Literal, NoReturn, get_args

from chpce_runners.errors import Unavailable
from chpce_runners.facts import NodeFacts, node_facts
from chpce_runners.topology.sockets import Slot, divide, local_memory, slots_by_socket

Affinity = Literal["any", "cpu", "cpumem", "cpumempin"]
POLICIES: tuple[Affinity, ...] = get_args(Affinity)


@dataclass(frozen=True)
class Pinning:
    """One container's part of a node."""

    cpus: tuple[int, ...]
    memory_nodes: tuple[int, ...] = ()
    """Empty where memory may come from anywhere. Each page comes from the nearest of them."""
    ranks: tuple[tuple[int, ...], ...] = ()
    """Each rank's CPUs. Empty where the ranks move freely within the container's."""


@dataclass(frozen=True)
class _Demand:
    containers: int
    ranks: int
    """In each container."""
    threads: int
    """In each rank."""
    policy: str
    unit: str

    @property
    def size(self) -> int:
        """The slots of one container."""
        return self.ranks * self.threads

    def refuse(self, why: str, remedy: str) -> NoReturn:
        layout = f"{self.containers} x {self.size} {self.unit}"
        raise Unavailable(f"`affinity: {self.policy}` cannot place {layout}: {why}", remedy)


Sockets = Sequence[Sequence[Slot]]


def pin(
    affinity: Affinity | None,
    smt: bool,
    containers: int,
    ranks_per_container: int,
    threads_per_rank: int = 1,
    facts: NodeFacts | None = None,
) -> list[Pinning]:
    """Return the part of each container on a node, by default this one. Raises Unavailable.

    Without a policy, ranks are pinned to the first slots in order, or not at all if there are too
    few. A policy that cannot be formed is refused.
    """
    facts = facts or node_facts()
    sockets = slots_by_socket(facts, smt, whole_cores=not affinity)
    unit = "hardware threads" if smt else "cores"
    demand = _Demand(containers, ranks_per_container, threads_per_rank, affinity or "", unit)
    everything = [slot for socket in sockets for slot in socket]
    if containers * demand.size > len(everything):
        if not affinity:
            return [Pinning(_cpus(everything))] * containers
        more = ", or `smt: true`" if facts.smt > 1 and not smt else ""
        demand.refuse(f"the node offers {len(everything)}", f"Use fewer threads{more}.")
    if affinity:
        parts = _POLICIES[affinity](sockets, demand)
    else:
        parts = _runs(everything, demand.size, containers)
    near, pinned = affinity in ("cpumem", "cpumempin"), affinity in (None, "cpumempin")
    return [
        Pinning(
            _cpus(part),
            local_memory(facts, _cpus(part)) if near else (),
            tuple(map(_cpus, _runs(part, demand.threads, demand.ranks))) if pinned else (),
        )
        for part in parts
    ]


def _any(sockets: Sockets, demand: _Demand) -> list[Sequence[Slot]]:
    """Equation 1: all containers share the first slots of every socket."""
    counts = divide(demand.containers * demand.size, len(sockets))
    pool = [slot for pair in zip(sockets, counts, strict=True) for slot in _first(*pair, demand)]
    return [pool] * demand.containers


def _cpu(sockets: Sockets, demand: _Demand) -> list[Sequence[Slot]]:
    """Equation 2: each container has an equal run of slots on every socket."""
    each, left = divmod(demand.size, len(sockets))
    if left:
        demand.refuse(
            f"a container cannot have equal parts of {len(sockets)} sockets",
            f"Give each container a multiple of {len(sockets)} {demand.unit}, or use `cpumem`.",
        )
    count = demand.containers
    parts = [_runs(_first(socket, each * count, demand), each, count) for socket in sockets]
    return [[slot for run in runs for slot in run] for runs in zip(*parts, strict=True)]


def _cpumem(sockets: Sockets, demand: _Demand) -> list[Sequence[Slot]]:
    """Equation 3: each container lies in one socket."""
    if demand.size > (largest := max(map(len, sockets))):
        demand.refuse(
            f"a container must fit in one socket, which has {largest}",
            "Use more containers on each node, or `cpumempin`.",
        )
    return _socket_by_socket(sockets, demand.size, demand.containers, demand)


def _cpumempin(sockets: Sockets, demand: _Demand) -> list[Sequence[Slot]]:
    """Equation 4. A container that is larger than a socket has each rank in one instead."""
    if demand.size <= max(map(len, sockets)):
        return _cpumem(sockets, demand)
    ranks = _socket_by_socket(sockets, demand.threads, demand.containers * demand.ranks, demand)
    return _runs([slot for rank in ranks for slot in rank], demand.size, demand.containers)


_POLICIES: Mapping[Affinity, Callable[[Sockets, _Demand], list[Sequence[Slot]]]] = {
    "any": _any,
    "cpu": _cpu,
    "cpumem": _cpumem,
    "cpumempin": _cpumempin,
}


def _socket_by_socket(
    sockets: Sockets, size: int, count: int, demand: _Demand
) -> list[Sequence[Slot]]:
    """Return `count` runs of slots, of which each socket in turn takes its share, rounded up."""
    runs: list[Sequence[Slot]] = []
    for socket in sockets:
        here = min(ceil(count / len(sockets)), count - len(runs))
        runs += _runs(_first(socket, here * size, demand), size, here)
    return runs


def _first(socket: Sequence[Slot], count: int, demand: _Demand) -> Sequence[Slot]:
    if count > len(socket):
        demand.refuse(
            f"it needs {count} on a socket that offers {len(socket)}",
            "Use fewer threads, or containers and ranks that divide equally among the sockets.",
        )
    return socket[:count]


def _cpus(slots: Sequence[Slot]) -> tuple[int, ...]:
    return tuple(sorted(cpu for slot in slots for cpu in slot))


def _runs(slots: Sequence[Slot], size: int, count: int) -> list[Sequence[Slot]]:
    return [slots[number * size : (number + 1) * size] for number in range(count)]
