"""Dividing a node's sockets into slots. A slot is the CPUs for one thread of a benchmark."""

from collections.abc import Iterable
from itertools import islice

from chpce_runners.errors import Unavailable
from chpce_runners.system.facts import NodeFacts

Slot = tuple[int, ...]
"""The logical CPUs of a slot."""


def slots_by_socket(facts: NodeFacts, smt: bool, whole_cores: bool) -> list[list[Slot]]:
    """Return each socket's slots in order.

    With `smt`, every hardware thread is a slot, and those of one core are adjacent. Otherwise a
    slot is a whole core if `whole_cores` is set, or else only its first hardware thread, so that
    even unpinned ranks cannot share a core.
    """
    if smt and facts.smt < 2:
        raise Unavailable(
            "`smt: true` needs cores with several hardware threads, and this node offers one",
            "Remove `smt:`, or have SMT switched on. In Slurm, ask for `--hint=multithread`.",
        )
    cores = iter(facts.cores)
    return [
        [slot for core in islice(cores, count) for slot in _slots_of(core, smt, whole_cores)]
        for count in _cores_per_socket(facts)
    ]


def local_memory(facts: NodeFacts, cpus: Iterable[int]) -> tuple[int, ...]:
    """Return the memory nodes that these CPUs belong to; none on a kernel without NUMA."""
    wanted = set(cpus)
    near = (name for name, listed in facts.numa.items() if wanted & parse_list(listed))
    return tuple(sorted(int(name.removeprefix("node")) for name in near))


def parse_list(text: str) -> set[int]:
    """Parse a list of CPUs or nodes in the kernel's format.

    >>> sorted(parse_list("0-2,8"))
    [0, 1, 2, 8]
    """
    ranges = (part.partition("-") for part in text.split(",") if part)
    return {n for first, _, last in ranges for n in range(int(first), int(last or first) + 1)}


def divide(total: int, parts: int) -> list[int]:
    """Split `total` into sizes that differ by at most one, the larger first.

    >>> divide(8, 3)
    [3, 3, 2]
    """
    return [total // parts + (part < total % parts) for part in range(parts)]


def _slots_of(core: tuple[int, ...], smt: bool, whole: bool) -> list[Slot]:
    return [(cpu,) for cpu in core] if smt else [core if whole else core[:1]]


def _cores_per_socket(facts: NodeFacts) -> list[int]:
    return list(facts.socket_cores) or divide(len(facts.cores), facts.sockets)
