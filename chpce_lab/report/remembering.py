"""One reading of a store for all the notebooks that a report runs on one kernel."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chpce_lab.store import Store
from chpce_lab.store.results import Results

if TYPE_CHECKING:
    import xarray as xr


class _Remembering(Store):
    """Every page compares the whole store, and loading it takes longer than the comparison."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._loaded: dict[str, tuple[Results, list[xr.Dataset]]] = {}

    def datasets(
        self, benchmark: str | None = None, /, *, all_variants: bool = False, **select: Any
    ) -> list[xr.Dataset]:
        names = self.benchmarks()
        if all_variants or select or benchmark not in (None, *names):
            return super().datasets(benchmark, all_variants=all_variants, **select)
        found = []
        for name in names if benchmark is None else [benchmark]:
            # A new object stands for a journal that has grown.
            results = self.results(name)
            if name not in self._loaded or self._loaded[name][0] is not results:
                self._loaded[name] = results, super().datasets(name)
            found += [dataset.copy(deep=True) for dataset in self._loaded[name][1]]
        return found


@lru_cache(maxsize=1)
def remembered_store(path: Path) -> Store:
    """Return the store at this absolute path, as earlier notebooks left it."""
    return _Remembering(path)
