"""Whether a memory benchmark's data were large enough to leave the caches."""

from collections.abc import Iterable
from typing import NamedTuple

import xarray as xr

from chpce_lab.report.selection.scope import Scope
from chpce_lab.store.reads import recorded
from chpce_lab.store.records import Cell

# STREAM's own rule: each array must be this many times as large as the last-level caches.
_RULE = 4
_DOUBLE, _MIB = 8, 2**20


class _Data(NamedTuple):
    """The data of a benchmark on one node: so many `blocks` of `size` bytes."""

    words: str
    size: float
    blocks: int


def cache_sentences(page: Scope, metrics: Iterable[xr.DataArray]) -> list[str]:
    """Say of each STREAM or RandomAccess benchmark whether it measured memory or a cache.

    Parameters
    ----------
    page : Page
        The results.
    metrics : iterable of xarray.DataArray
        Metrics that the page found.

    Returns
    -------
    list of str
        A sentence for each benchmark, arch and size. Emulated results get none.
    """
    sentences: dict[str, None] = {}
    for metric in metrics:
        benchmark, used = metric.attrs["benchmark"], set(metric["cell"].to_numpy().flat)
        caches = _caches(page, benchmark)
        for cell in page.cells_of(benchmark):
            if cell.id in used and not cell.emulated:
                where = f" on {cell.arch}" if metric.sizes["arch"] > 1 else ""
                fit = _fit(_data(cell, str(metric.name)), caches[cell.id])
                sentences[f"{benchmark}{where}: {fit}"] = None
    return list(sentences)


@recorded
def _caches(page: Scope, benchmark: str) -> dict[str, int]:
    results = page.store.results(benchmark)
    nodes = {c: results.contexts[own[-1]["context"]].node for c, own in results.counted.items()}
    return {cell: node.get("last_cache_total", 0) for cell, node in sorted(nodes.items())}


def _data(cell: Cell, metric: str) -> _Data | None:
    sizes = {name: value for name, value in cell.parameters.items() if isinstance(value, int)}
    # HPCC gives each test about as much memory as HPL's matrix has.
    matrix = _DOUBLE * sizes.get("n", 0) ** 2 / max(cell.nodes, 1)
    element = sizes.get("element_bytes", _DOUBLE)
    if "RandomAccess" in metric:
        data = _Data("the tables of a node have at most", matrix, 1)
    elif "table_size" in sizes:
        data = _Data("the table has", sizes["table_size"], 1)
    else:
        array = sizes.get("array_size") or element * sizes.get("elements", 0) or matrix / 3
        data = _Data("each of the three arrays has", array, 3)
    return data if data.size else None


def _fit(data: _Data | None, cache: int) -> str:
    if data is None:
        return "the results do not record the size of its data, so it may have measured a cache."
    size = f"{data.words} {_mebibytes(data.size)}"
    if not cache:
        return f"{size}. The results do not record the caches, so check that these are far smaller."
    of_cache = f"the last-level cache of {_mebibytes(cache)}"
    if data.size * data.blocks <= cache:
        return f"{size}. That fits into {of_cache}, so this measures the cache, not memory."
    if data.size < _RULE * cache:
        return f"{size}, under {_RULE} times {of_cache}, so the cache may serve a part of it."
    return f"{size}, {data.size / cache:.0f} times {of_cache}, so this measures memory."


def _mebibytes(size: float) -> str:
    return f"{float(f'{size / _MIB:.3g}'):,g} MiB"
