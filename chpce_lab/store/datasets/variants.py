"""Splitting cells into variants, so that different binaries or settings are never pooled.

A position is a cell's arch, threads and swept values. A layer is one cell for each env at one
position. A variant has at most one layer at each position.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from chpce_lab.errors import SelectionError, suggest
from chpce_lab.store.records import Cell
from chpce_runners.system.cache import short_digest

_HASHES = ("binary", "inputs", "image", "cell")
_SELECTABLE = ("env", "arch", "threads", "ranks", "runtime", "binding", "cpu", *_HASHES)

Position = tuple[str, ...]


@dataclass
class Variant:
    """Cells that fit one dataset, and the `differences` that set them apart from other variants."""

    cells: list[Cell] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    layers: dict[Position, list[Cell]] = field(default_factory=dict)
    _newest: dict[str, Cell] = field(default_factory=dict)
    _metric_metadata: dict[str, tuple[str, str]] = field(default_factory=dict)

    def accepts(
        self, position: Position, layer: list[Cell], swept: Sequence[str], dropped: bool
    ) -> bool:
        """Return whether a layer can join: its position is free, and its metrics agree."""
        metadata = _metric_metadata(layer).items()
        if position in self.layers or any(
            self._metric_metadata.get(k, v) != v for k, v in metadata
        ):
            return False
        peers = [(cell, self._newest.get(f"{cell.arch}/{cell.env}", cell)) for cell in layer]
        return not dropped or all(_run_alike(*pair, swept) for pair in peers)

    def add(self, position: Position, layer: list[Cell]) -> None:
        """Add a layer at its position."""
        self.cells += layer
        self.layers[position] = layer
        self._metric_metadata |= _metric_metadata(layer)
        for cell in layer:
            self._newest.setdefault(f"{cell.arch}/{cell.env}", cell)

    @property
    def label(self) -> str:
        """The first few differences, as text."""
        shown = list(dict.fromkeys(self.differences))
        return ", ".join(shown[:3]) + (", ..." if len(shown) > 3 else "")


def split_variants(
    newest_first: Sequence[Cell], swept: Sequence[str], dropped: Collection[str] = ()
) -> list[Variant]:
    """Group cells into variants, the newest first.

    A cell that its study has `dropped` joins only cells that were run in the same way. Otherwise
    one dataset could have an old binary at 1 thread and the new one at 2.
    """
    workloads: dict[tuple[Position, str], dict[str, list[Cell]]] = defaultdict(dict)
    for cell in newest_first:
        position = tuple(str(cell.value_of(name)) for name in ("arch", "threads", *swept))
        workloads[position, cell.workload].setdefault(cell.env, []).append(cell)
    variants: list[Variant] = []
    for (position, _), by_env in workloads.items():
        for layer in _layers(by_env):
            is_dropped = all(cell.id in dropped for cell in layer)
            accepting = (v for v in variants if v.accepts(position, layer, swept, is_dropped))
            if (variant := next(accepting, None)) is None:
                variants.append(variant := Variant())
            variant.add(position, layer)
    _label_variants(variants, swept)
    return variants


def selectable_names(cells: Sequence[Cell]) -> set[str]:
    """Return the fields and parameters by which these cells can be selected."""
    return {*_SELECTABLE, *(name for cell in cells for name in cell.parameters)}


def select_cells(cells: Sequence[Cell], select: Mapping[str, Any]) -> list[Cell]:
    """Return the cells that have the given values, or one of a list. A hash may be a prefix."""
    for name, wanted in select.items():
        present = [cell.value_of(name) for cell in cells]
        keep = matching(name, wanted, present)
        cells = [cell for cell, chosen in zip(cells, keep, strict=True) if chosen]
    return list(cells)


def matching(name: str, wanted: Any, present: Sequence[Any]) -> list[bool]:
    """Return which present values are wanted. Raise SelectionError if a wanted one is absent."""
    keep = [False] * len(present)
    for choice in wanted if isinstance(wanted, list | tuple | set) else [wanted]:
        hits = [_same(name, choice, value) for value in present]
        if not any(hits):
            raise SelectionError(f"No result has {name}={choice}. {suggest(str(choice), present)}")
        keep = [before or hit for before, hit in zip(keep, hits, strict=True)]
    return keep


def _same(name: str, wanted: Any, value: Any) -> bool:
    if name in _HASHES:
        return str(value).removeprefix("sha256:").startswith(str(wanted).removeprefix("sha256:"))
    # Values from the command line are text.
    return bool(wanted == value) or str(wanted) == str(value)


def _layers(by_env: Mapping[str, list[Cell]]) -> list[list[Cell]]:
    """Return the layers, newest first. An env with fewer cells repeats its oldest one."""
    depth = max(map(len, by_env.values()))
    return [[cells[min(i, len(cells) - 1)] for cells in by_env.values()] for i in range(depth)]


def _metric_metadata(layer: Sequence[Cell]) -> dict[str, tuple[str, str]]:
    return {name: (m["unit"], m["better"]) for cell in layer for name, m in cell.metrics.items()}


def _run_alike(one: Cell, other: Cell, swept: Sequence[str]) -> bool:
    free = {*swept, *one.resolved, *other.resolved}
    names = (one.parameters.keys() & other.parameters.keys()) - free
    # With `build`, the binary may depend on a swept value. `inputs` covers its sources.
    names |= {"inputs", "binding", "cpu", "runtime", "settings", "image"}
    names |= set() if one.parameters.get("build") else {"binary"}
    return all(one.value_of(name) == other.value_of(name) for name in names)


def _label_variants(variants: Sequence[Variant], swept: Sequence[str]) -> None:
    """Label variants by what differs at the positions that they share, or else anywhere."""
    sharing: dict[Position, list[Variant]] = defaultdict(list)
    for variant in variants:
        for position in variant.layers:
            sharing[position].append(variant)
    for position, competing in sharing.items():
        found = _differences([variant.layers[position] for variant in competing])
        for variant, differences in zip(competing, found, strict=True):
            variant.differences += differences
    firsts = [next(iter(variant.layers.values())) for variant in variants]
    placed = tuple(f"{name}=" for name in (*swept, "ranks"))
    for variant, differences in zip(variants, _differences(firsts), strict=True):
        if not variant.differences:
            variant.differences = [text for text in differences if not text.startswith(placed)]


def _differences(layers: list[list[Cell]]) -> list[list[str]]:
    if len(layers) <= 1:
        return [[] for _ in layers]
    properties = [
        {k: v for cell in layer for k, v in _properties(cell).items()} for layer in layers
    ]
    differing = {
        k for own in properties for k in own if len({t.get(k, own[k]) for t in properties}) > 1
    }
    # A cell's id differs whenever anything does, so it is shown only if nothing else is.
    shown = {name for name in differing if not name.endswith(".cell")} or differing
    return [[f"{k}={v}" for k, v in own.items() if k in shown] for own in properties]


def _properties(cell: Cell) -> dict[str, str]:
    shared = {**cell.parameters, "binary": cell.binary[:8], "inputs": cell.inputs[:8]}
    shared |= {"ranks": cell.ranks, "binding": cell.binding, "cpu": cell.cpu}
    own = {**cell.settings, "runtime": cell.runtime, "cell": cell.id}
    own |= {"digest": short_digest(cell.image), "programs": cell.programs or "node"}
    if cell.own_program:
        own |= {name: shared.pop(name) for name in ("binary", "inputs", *cell.overridden)}
    properties = shared | {f"{cell.env}.{name}": value for name, value in own.items()}
    return {
        name: text if len(text := str(v)) <= 40 else f"{text[:37]}..."
        for name, v in properties.items()
    }
