"""Named plug-ins: the built-in ones, and those that other packages add by entry point."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pkgutil import resolve_name
from typing import TypeVar, cast

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """Maps names to objects, importing each only when it is asked for.

    A plug-in cannot take a `built_in` name. It can take a `replaceable` one: these were added
    after plug-ins could have chosen them.
    """

    def __init__(
        self, group: str, built_in: Mapping[str, str], replaceable: Mapping[str, str] | None = None
    ) -> None:
        self._group = group
        self._built_in = built_in
        self.replaceable = replaceable or {}

    @cached_property
    def _locations(self) -> dict[str, str]:
        # Scanning the installed packages is slow, so built-in names are answered without it.
        from importlib.metadata import entry_points

        added = {point.name: point.value for point in entry_points(group=self._group)}
        return {**self._built_in, **self.replaceable, **added, **self._built_in}

    def __getitem__(self, name: str) -> T:
        return cast(T, resolve_name(self._built_in.get(name) or self._locations[name]))

    def __iter__(self) -> Iterator[str]:
        return iter(self._locations)

    def __len__(self) -> int:
        return len(self._locations)
