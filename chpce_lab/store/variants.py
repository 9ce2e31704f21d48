"""Keeping apart cells that share a position: another binary, parameter or setting."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from chpce_lab.errors import SelectionError, suggest
from chpce_lab.store.records import Cell

_HASHES = ("binary", "inputs", "image", "cell")
_SELECTABLE = ("env", "arch", "threads", "ranks", "runtime", "binding", "cpu", *_HASHES)


@dataclass
class Variant:
    """Cells that fit one dataset, and what tells them from those that they conflict with."""

    cells: list[Cell] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        shown = list(dict.fromkeys(self.differences))
        return ", ".join(shown[:3]) + (", ..." if len(shown) > 3 else "")


def split_variants(newest_first: Sequence[Cell], swept: Sequence[str]) -> list[Variant]:
    """Group cells so that none in a group share a position. The first group is the newest."""
    positions: dict[tuple[Any, ...], dict[str, dict[str, list[Cell]]]] = defaultdict(dict)
    for cell in newest_first:
        position = tuple(str(cell.value_of(name)) for name in ("arch", "threads", *swept))
        workload = positions[position].setdefault(cell.workload, {})
        workload.setdefault(cell.env, []).append(cell)
    variants: list[Variant] = []
    for workloads in positions.values():
        layers = [layer for by_env in workloads.values() for layer in _layers(by_env)]
        variants += [Variant() for _ in layers[len(variants) :]]
        for variant, layer, differences in zip(
            variants, layers, _differences(layers), strict=False
        ):
            variant.cells += layer
            variant.differences += differences
    return variants


def selectable_names(cells: Sequence[Cell]) -> set[str]:
    return {*_SELECTABLE, *(name for cell in cells for name in cell.parameters)}


def select_cells(cells: Sequence[Cell], select: Mapping[str, Any]) -> list[Cell]:
    """Return the cells that have the given values. A list allows several; a hash may be cut."""
    for name, wanted in select.items():
        present = [cell.value_of(name) for cell in cells]
        keep = matching(name, wanted, present)
        cells = [cell for cell, chosen in zip(cells, keep, strict=True) if chosen]
    return list(cells)


def matching(name: str, wanted: Any, present: Sequence[Any]) -> list[bool]:
    """Tell which of the present values are wanted. One that is not there is an error."""
    keep = [False] * len(present)
    for choice in wanted if isinstance(wanted, list | tuple | set) else [wanted]:
        hits = [_same(name, choice, value) for value in present]
        if not any(hits):
            raise SelectionError(f"No result has {name}={choice}. {suggest(str(choice), present)}")
        keep = [before or hit for before, hit in zip(keep, hits, strict=True)]
    return keep


def _same(name: str, wanted: Any, value: Any) -> bool:
    if name in _HASHES:
        return str(value).startswith(str(wanted))
    # As text too, since the command line knows no numbers.
    return bool(wanted == value) or str(wanted) == str(value)


def _layers(by_env: Mapping[str, list[Cell]]) -> list[list[Cell]]:
    """An env whose settings never changed stands in every layer, to be compared in each."""
    depth = max(map(len, by_env.values()))
    return [[cells[min(i, len(cells) - 1)] for cells in by_env.values()] for i in range(depth)]


def _differences(layers: list[list[Cell]]) -> list[list[str]]:
    if len(layers) == 1:
        return [[]]
    traits = [{k: v for cell in layer for k, v in _traits(cell).items()} for layer in layers]
    differing = {k for own in traits for k in own if len({t.get(k, own[k]) for t in traits}) > 1}
    # The cell's id differs whenever anything does, and so is only the last resort.
    telling = {name for name in differing if not name.endswith(".cell")} or differing
    return [[f"{k}={v}" for k, v in own.items() if k in telling] for own in traits]


def _traits(cell: Cell) -> dict[str, str]:
    shared = {**cell.parameters, "binary": cell.binary[:8], "inputs": cell.inputs[:8]}
    shared |= {"ranks": cell.ranks, "binding": cell.binding, "cpu": cell.cpu}
    own = {**cell.settings, "runtime": cell.runtime, "digest": cell.image[-8:], "cell": cell.id}
    traits = shared | {f"{cell.env}.{name}": value for name, value in own.items()}
    return {
        name: text if len(text := str(v)) <= 40 else f"{text[:37]}..." for name, v in traits.items()
    }
