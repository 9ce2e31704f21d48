"""The affinity policies of Liu and Guitart, as pure functions of a node's facts.

docs/networks-and-affinity.md says how they follow from that paper's equations 1 to 4.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Literal, NoReturn, get_args

from chpce_runners.errors import Unavailable
from chpce_runners.system.facts import NodeFacts, node_facts
from chpce_runners.topology.sockets import Slot, divide, local_memory, slots_by_socket

Affinity = Literal["any", "cpu", "cpumem", "cpumempin"]
POLICIES: tuple[Affinity, ...] = get_args(Affinity)


@dataclass(frozen=True)
class Pinning:
    """The CPUs and memory that one container gets.

    Attributes
    ----------
    cpus
        Its logical CPUs.
    memory_nodes
        The NUMA nodes that it may use; each page comes from the nearest one. Empty allows all.
    ranks
        Each rank's CPUs. Empty if the ranks may use all of the container's.
    """

    cpus: tuple[int, ...]
    memory_nodes: tuple[int, ...] = ()
    ranks: tuple[tuple[int, ...], ...] = ()


@dataclass(frozen=True)
class _Request:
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
    """Divide a node's CPUs and memory among containers and their ranks.

    Parameters
    ----------
    affinity
        One of `POLICIES`. With None, the ranks are pinned to the first cores in order, or are not
        pinned if there are too few cores.
    smt
        Give each thread a hardware thread, and not a whole core.
    containers
        The number of containers on the node.
    ranks_per_container, threads_per_rank
        The size of each container.
    facts
        The node's topology. By default, this node's.

    Returns
    -------
    list of Pinning
        One for each container.

    Raises
    ------
    Unavailable
        If the policy cannot place this layout on the node.
    """
    facts = facts or node_facts()
    sockets = slots_by_socket(facts, smt, whole_cores=not affinity)
    unit = "hardware threads" if smt else "cores"
    request = _Request(containers, ranks_per_container, threads_per_rank, affinity or "", unit)
    everything = [slot for socket in sockets for slot in socket]
    if containers * request.size > len(everything):
        if not affinity:
            return [Pinning(_cpus(everything))] * containers
        more = ", or `smt: true`" if facts.smt > 1 and not smt else ""
        request.refuse(f"the node offers {len(everything)}", f"Use fewer threads{more}.")
    if affinity:
        parts = _POLICIES[affinity](sockets, request)
    else:
        parts = _chunks(everything, request.size, containers)
    near, pinned = affinity in ("cpumem", "cpumempin"), affinity in (None, "cpumempin")
    return [
        Pinning(
            _cpus(part),
            local_memory(facts, _cpus(part)) if near else (),
            tuple(map(_cpus, _chunks(part, request.threads, request.ranks))) if pinned else (),
        )
        for part in parts
    ]


def _any(sockets: Sockets, request: _Request) -> list[Sequence[Slot]]:
    """Equation 1: all containers share the first slots of every socket."""
    counts = divide(request.containers * request.size, len(sockets))
    pool = [slot for pair in zip(sockets, counts, strict=True) for slot in _first(*pair, request)]
    return [pool] * request.containers


def _cpu(sockets: Sockets, request: _Request) -> list[Sequence[Slot]]:
    """Equation 2: each container has an equal chunk of slots on every socket."""
    each, left = divmod(request.size, len(sockets))
    if left:
        request.refuse(
            f"a container cannot have equal parts of {len(sockets)} sockets",
            f"Give each container a multiple of {len(sockets)} {request.unit}, or use `cpumem`.",
        )
    count = request.containers
    parts = [_chunks(_first(socket, each * count, request), each, count) for socket in sockets]
    return [[slot for chunk in chunks for slot in chunk] for chunks in zip(*parts, strict=True)]


def _cpumem(sockets: Sockets, request: _Request) -> list[Sequence[Slot]]:
    """Equation 3: each container lies in one socket."""
    if request.size > (largest := max(map(len, sockets))):
        request.refuse(
            f"a container must fit in one socket, which has {largest}",
            "Use more containers on each node, or `cpumempin`.",
        )
    return _socket_by_socket(sockets, request.size, request.containers, request)


def _cpumempin(sockets: Sockets, request: _Request) -> list[Sequence[Slot]]:
    """Equation 4. If a container is larger than a socket, each rank is kept in one socket."""
    if request.size <= max(map(len, sockets)):
        return _cpumem(sockets, request)
    ranks = _socket_by_socket(sockets, request.threads, request.containers * request.ranks, request)
    return _chunks([slot for rank in ranks for slot in rank], request.size, request.containers)


_POLICIES: Mapping[Affinity, Callable[[Sockets, _Request], list[Sequence[Slot]]]] = {
    "any": _any,
    "cpu": _cpu,
    "cpumem": _cpumem,
    "cpumempin": _cpumempin,
}


def _socket_by_socket(
    sockets: Sockets, size: int, count: int, request: _Request
) -> list[Sequence[Slot]]:
    """Return `count` chunks of slots. Each socket in turn takes an equal share, rounded up."""
    chunks: list[Sequence[Slot]] = []
    for socket in sockets:
        here = min(ceil(count / len(sockets)), count - len(chunks))
        chunks += _chunks(_first(socket, here * size, request), size, here)
    return chunks


def _first(socket: Sequence[Slot], count: int, request: _Request) -> Sequence[Slot]:
    if count > len(socket):
        request.refuse(
            f"it needs {count} on a socket that offers {len(socket)}",
            "Use fewer threads, or containers and ranks that divide equally among the sockets.",
        )
    return socket[:count]


def _cpus(slots: Sequence[Slot]) -> tuple[int, ...]:
    return tuple(sorted(cpu for slot in slots for cpu in slot))


def _chunks(slots: Sequence[Slot], size: int, count: int) -> list[Sequence[Slot]]:
    return [slots[number * size : (number + 1) * size] for number in range(count)]
