"""The facts of machines that the tests do not run on."""

from dataclasses import replace

from chpce_runners.system.facts import node_facts


def machine(sockets, cores, smt=1, siblings_adjacent=False, memory_nodes=None):
    """Return facts numbered as Linux does on x86, or with adjacent siblings as on POWER."""
    total = sockets * cores
    all_cores = tuple(
        tuple(core * smt + n if siblings_adjacent else core + n * total for n in range(smt))
        for core in range(total)
    )
    numbers = memory_nodes or range(sockets)
    each = total // len(numbers)
    numa = {
        f"node{number}": ",".join(str(cpu) for core in all_cores[at:][:each] for cpu in core)
        for number, at in zip(numbers, range(0, total, each), strict=True)
    }
    facts = replace(node_facts(), numa=numa, smt=smt, cores=all_cores)
    return replace(facts, sockets=sockets, socket_cores=(cores,) * sockets)


XEON = machine(2, 18)
"""The hosts of Liu and Guitart, with SMT off."""
POWER8 = machine(2, 10, smt=8, siblings_adjacent=True, memory_nodes=(0, 8))
