"""Keeps released import paths working after their modules or names have moved.

Each package has a `moved.txt`, whose lines are `old.module new.module`, or
`old.module:Name new.module:Name` for one name. Nothing in the project imports an old path.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any


def keep_old_imports(table: Path) -> None:
    """Make the old modules and names in a `moved.txt` importable."""
    sys.meta_path.insert(0, _MovedFinder(table))


class _MovedFinder:
    """Creates stand-ins for removed modules, and adds moved names to existing ones."""

    def __init__(self, table: Path) -> None:
        # By old module, the new path of each name. The key "" holds the module's own new path.
        self._moves: dict[str, dict[str, str]] = defaultdict(dict)
        for old, new in re.findall(r"(?m)^(\w\S*) +(\S+)", table.read_text()):
            module, _, name = old.partition(":")
            self._moves[module][name] = new

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._moves:
            return None
        spec = PathFinder.find_spec(name, path)
        if not (spec and spec.origin):
            is_package = any(other.startswith(f"{name}.") for other in self._moves)
            spec = ModuleSpec(name, None, is_package=is_package)
        spec.loader = _MovedLoader(name, spec.origin or "", self._moves[name])
        return spec


class _MovedLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, moves: dict[str, str]) -> None:
        super().__init__(name, path)
        self._moves = moves

    def exec_module(self, module: ModuleType) -> None:
        if self.path:
            super().exec_module(module)
        module_getattr: Callable[[str], Any] | None = vars(module).get("__getattr__")

        def old_name(name: str) -> Any:
            if name in self._moves:
                return resolve_name(self._moves[name])
            if name == "__all__":  # For `from old.module import *`.
                successor = self._moves.get("")
                names = [*vars(module), *self._moves, *dir(import_module(successor or self.name))]
                return [each for each in names if each and not each.startswith("_")]
            if module_getattr:
                return module_getattr(name)
            successor = None if name.startswith("__") else self._moves.get("")
            if successor and hasattr(import_module(successor), name):
                return getattr(import_module(successor), name)
            raise AttributeError(f"module {self.name!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = old_name
