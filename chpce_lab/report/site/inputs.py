"""What a page is built from, and whether any of it has changed since."""

import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from chpce_lab.report.page import Page
from chpce_lab.report.site.folder import STATE_FOLDER
from chpce_lab.shipped import shipped
from chpce_lab.store import Store
from chpce_lab.store.reads import RECORDED, result_hash
from chpce_runners.system.cache import digest

_PACKAGE = Path(__file__).parents[2]
_SOURCES = {"path": Path, "Store": Store, "Page": Page, "Scope": Page}


class StoreInputs:
    """One store as a report finds it. `stamp` changes with any of its records."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Leave out derived files: NetCDF copies, and reports that were built inside the store.
        derived = [path / "datasets", *(state.parent for state in path.rglob(STATE_FOLDER))]
        self.stamp = stamp_of(p for p in path.rglob("*") if not any(map(p.is_relative_to, derived)))
        self._sources: dict[str, Any] = {}
        self._hashes: dict[str, str] = {}

    @cached_property
    def faults(self) -> str:
        """A hash of the lost output and damaged records, which no recorded call may show."""
        store = self._source("Store", [str(self.path)])
        return digest(store.lost_output, store.damage)

    def give_the_same(self, reads: Mapping[str, str]) -> bool:
        """Repeat a notebook's recorded calls, and tell whether every result is unchanged."""
        return all(self._hash(call) == earlier for call, earlier in reads.items())

    def _hash(self, call: str) -> str:
        if call not in self._hashes:
            try:
                name, kind, opened_with, args, keywords = json.loads(call)
                if name.startswith("chpce_lab."):
                    import_module(name.partition(":")[0])
                result = RECORDED[name](self._source(kind, opened_with), *args, **keywords)
            except Exception as error:  # Unless the notebook met the same error, it runs again.
                result = error
            self._hashes[call] = result_hash(result)
        return self._hashes[call]

    def _source(self, kind: str, opened_with: list[Any]) -> Any:
        if (key := json.dumps([kind, opened_with])) not in self._sources:
            self._sources[key] = _SOURCES[kind](*opened_with)
        return self._sources[key]


def library_stamp() -> str:
    """Return a stamp of the library, and of the shipped data that pages quote."""
    kinds = ("*.py", "*.html", "*.j2", "verdicts.css")
    code = (path for pattern in kinds for path in _PACKAGE.rglob(pattern))
    data = (p for name in ("published", "studies") for p in (shipped("data") / name).rglob("*"))
    return stamp_of([*code, *data])


def stamp_of(paths: Iterable[Path]) -> str:
    """Return a hash of some files' names, sizes and times of change."""
    files = sorted(path for path in paths if not path.name.startswith(".") and path.is_file())
    return digest([(str(path), (s := path.stat()).st_size, s.st_mtime_ns) for path in files])
