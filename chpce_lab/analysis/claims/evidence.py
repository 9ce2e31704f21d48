"""What a store offers as evidence: its cells, what they ran on, and their comparisons."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import xarray as xr

from chpce_lab.analysis.causes import stored_causes
from chpce_lab.analysis.claims.env_filters import EnvFilter
from chpce_lab.analysis.claims.rules import Observation
from chpce_lab.analysis.comparison import compare
from chpce_lab.analysis.names import metric_name
from chpce_lab.analysis.table.environments import describe_environments, in_a_sentence
from chpce_lab.analysis.table.sizes import size_text
from chpce_lab.analysis.table.wording import COUNTS, Row, counted, label
from chpce_lab.analysis.traits import traits
from chpce_lab.errors import SelectionError, suggest
from chpce_lab.store import Store
from chpce_lab.store.records import Cell

X86, POWER = "x86", "POWER"
_FAMILIES = {X86: ("x86", "amd64"), POWER: ("ppc64", "power")}


@dataclass
class Observations:
    """The observations that bear on a claim, and the reasons why other results were set aside."""

    usable: list[Observation] = field(default_factory=list)
    set_aside: set[str] = field(default_factory=set)

    def admits(self, *cells: Cell) -> bool:
        """Tell whether no cell is emulated or oversubscribed. Otherwise record the reason."""
        defects = {f for f in ("emulated", "oversubscribed") if any(getattr(c, f) for c in cells)}
        self.set_aside |= defects
        return not defects

    def has_same_libraries(self, evidence: "Evidence", cell: Cell) -> bool:
        """Tell whether no library is proved to slow this cell. Otherwise record the reason."""
        if differs := (cell.benchmark, cell.env) in evidence.slowed_by_a_library:
            self.set_aside.add("different-library")
        return not differs

    def reaches_memory(self, measured: "MetricData", cell: Cell) -> bool:
        """Tell whether a memory test was larger than the cache. Otherwise record the reason."""
        if cell.id in measured.in_cache:
            self.set_aside.add("cache-sized")
        return cell.id not in measured.in_cache


@dataclass(frozen=True)
class MetricData:
    """One metric of one dataset, with the position of each of its cells."""

    dataset: xr.Dataset
    metric: str
    places: Mapping[str, Mapping[str, Any]]
    in_cache: Container[str] = ()
    """The cells in which this test of memory was too small to leave the cache."""

    def runs(self, cell: Cell) -> xr.DataArray:
        """Return one cell's values."""
        return self.dataset[self.metric].sel(self.places[cell.id])


class Evidence:
    """The newest results of a store."""

    def __init__(
        self,
        store: Store,
        select: Mapping[str, Sequence[Any]],
        described: Mapping[str, Mapping[str, Any]],
    ) -> None:
        self.store = store
        causes = stored_causes(store).query("status == 'proved' and kind == 'library'")
        self.slowed_by_a_library = set(zip(causes["benchmark"], causes["env"], strict=True))
        """These gaps say nothing of a runtime."""
        self._environments = describe_environments(store).to_dict("index")
        self.instrumented: dict[tuple[str, str], list[xr.Dataset]] = {}
        self._machines: dict[str, str] = {}
        self._small_hpcc: set[str] = set()
        self._rows: dict[tuple[int, str, str], list[dict[Any, Any]]] = {}
        self._datasets: dict[str, list[tuple[xr.Dataset, dict[str, dict[str, Any]]]]] = {}
        cells = list(self._measured_cells())
        known = {cell.env for cell in cells}
        if unknown := described.keys() - known:
            env = min(unknown)
            raise SelectionError(f"{store.path} has no env {env!r}. {suggest(env, known)}")
        self.cells = {
            cell.id: _as_described(cell, described.get(cell.env))
            for cell in cells
            if all(getattr(cell, name) in values for name, values in select.items())
        }

    def in_words(self, measured: MetricData, cell: Cell, **others: Any) -> str:
        """Return one cell's metric, environment and position, as the subject of a sentence."""
        place = {**measured.places[cell.id], **others}
        telling = {d: at for d, at in place.items() if d == "env" or measured.dataset.sizes[d] > 1}
        return self.subject(cell, metric_name(cell.tool, measured.metric), telling)

    def subject(self, cell: Cell, quantity: str, place: Mapping[Any, Any]) -> str:
        """Return a text like `Latency (micro-p2p) in cHPCe at 2 threads, size 8 B`."""
        parts = []
        for name, value in place.items():
            if name in COUNTS and value:
                parts.append(counted(int(value), name.removesuffix("s")))
            elif name in traits(cell.tool).byte_dimensions and not isinstance(value, str):
                parts.append(f"{name.replace('_', ' ')} {size_text(value)}")
            elif name not in ("env", "arch", *COUNTS):
                parts.append(f"{name.replace('_', ' ')} {label(value)}")
        arch = f" on {place['arch']}" if "arch" in place else ""
        at = f" at {', '.join(parts)}" if parts else ""
        return f"{quantity} ({cell.benchmark}) in {self.environment(cell)}{arch}{at}"

    def environment(self, cell: Cell) -> str:
        """Return a cell's environment in words."""
        words = self._environments[cell.env]
        return in_a_sentence(words["runtime"], words["description"])

    def family(self, cell: Cell) -> str:
        """Return x86, POWER or nothing, from what the node reported, else from the arch's label."""
        machine = (cell.arch if cell.emulated else "", self._machines[cell.id], cell.arch)
        found = (
            f for m in machine for f, names in _FAMILIES.items() if m.lower().startswith(names)
        )
        return next(found, "")

    def matching(self, cells: Iterable[str], kind: EnvFilter, family: str = "") -> list[Cell]:
        """Return the cells that pass a filter, on one family of machines if that is given."""
        known = (self.cells[key] for key in cells if key in self.cells)
        return [c for c in known if kind.includes(c) and family in ("", self.family(c))]

    def measured(self, wanted: Iterable[str]) -> Iterator[MetricData]:
        """Yield the metrics that match a `tool:metric`."""
        tools = {cell.benchmark: cell.tool for cell in self.cells.values()}
        for tool, pattern in (name.split(":") for name in wanted):
            for benchmark in (name for name in tools if tools[name] == tool):
                for dataset, places in self._with_places(benchmark):
                    for name in map(str, dataset.data_vars):
                        if fnmatchcase(name, pattern):
                            small = self._small_hpcc if "STREAM" in name else ()
                            yield MetricData(dataset, name, places, small)

    def rows(self, measured: MetricData, cell: Cell, reference: Cell) -> list[Row]:
        """Return the rows of `compare` for one cell against another of its comparison."""
        key = id(measured.dataset), measured.metric, reference.env
        if key not in self._rows:
            table = compare(measured.dataset[[measured.metric]], reference.env, follow_sweep=False)
            self._rows[key] = table[table["overhead"].notna()].to_dict("records")
        place = measured.places[cell.id].items()
        return [row for row in self._rows[key] if all(row[d] == value for d, value in place)]

    def _measured_cells(self) -> Iterator[Cell]:
        for results in map(self.store.results, self.store.benchmarks()):
            for key, trials in results.counted.items():
                node = results.contexts[trials[-1]["context"]].node
                self._machines[key] = str(node.get("arch", ""))
                if _streams_in_cache(results.cells[key], node):
                    self._small_hpcc.add(key)
                yield results.cells[key]

    def _with_places(self, benchmark: str) -> list[tuple[xr.Dataset, dict[str, dict[str, Any]]]]:
        if benchmark not in self._datasets:
            self._datasets[benchmark] = [(d, _places(d)) for d in self.store.datasets(benchmark)]
        return self._datasets[benchmark]


def _streams_in_cache(cell: Cell, node: Mapping[str, Any]) -> bool:
    """Tell whether HPCC's STREAM arrays, which total n x n doubles, fit into the cache."""
    n = cell.parameters.get("n")
    cache = max(node.get("caches", {}).values(), default=0)
    return cell.tool == "hpcc" and isinstance(n, int) and 8 * n * n < cache * cell.nodes


def _places(dataset: xr.Dataset) -> dict[str, dict[str, Any]]:
    cells = dataset["cell"]
    labels = {str(dim): dataset[dim].to_numpy().tolist() for dim in cells.dims}
    return {
        str(key): {dim: labels[dim][at] for dim, at in zip(labels, index, strict=True)}
        for index, key in np.ndenumerate(cells.to_numpy())
        if key
    }


def _as_described(cell: Cell, entry: Mapping[str, Any] | None) -> Cell:
    if entry is None:
        return cell
    settings = {**cell.settings, **entry}
    return replace(cell, runtime=settings.pop("runtime", cell.runtime), settings=settings)
