"""Choosing the dataset dimensions of imported results, for which no study declares a sweep."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from chpce_lab.store.records import Cell


def with_new_dimensions(cells: Iterable[Cell], swept: tuple[str, ...]) -> Cell | None:
    """Return a cell that records the dimensions needed to tell one benchmark's cells apart.

    Returns None if the dimensions in `swept` are enough.
    """
    workloads = list({cell.workload: cell for cell in cells}.values())
    needed = _distinguishing_names(workloads, swept)
    return replace(workloads[0], swept=needed) if needed != swept else None


def _distinguishing_names(cells: Sequence[Cell], swept: Sequence[str]) -> tuple[str, ...]:
    """Return `swept`, extended by known nodes and by each parameter that separates cells."""

    def positions(names: Sequence[str]) -> int:
        return len({tuple(str(c.value_of(n)) for n in ("arch", "threads", *names)) for c in cells})

    names = list(swept)
    # As in a study's results, one node throughout needs no dimension.
    if "nodes" not in names and any(cell.nodes > 1 for cell in cells):
        names.append("nodes")
    for name in dict.fromkeys([*(n for cell in cells for n in cell.parameters), "ranks", "nodes"]):
        if positions([*names, name]) > positions(names):
            names.append(name)
    return tuple(names)
