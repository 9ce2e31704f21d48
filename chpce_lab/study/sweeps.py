"""Expanding the lists in an entry into every combination of their values."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, TypeVar

from chpce_lab.errors import EntryError
from chpce_lab.study.document import KeyPath
from chpce_lab.study.validation import field_types, takes_a_collection, validate

T = TypeVar("T")

MAX_COMBINATIONS = 10_000


def count_combinations(kind: type, entry: Mapping[str, Any], place: KeyPath) -> int:
    """Return how many entries `expand_sweeps` would make, without making them."""
    return math.prod(map(len, _swept(kind, entry, place).values()))


def expand_sweeps(
    kind: type[T], entry: Mapping[str, Any], place: KeyPath
) -> list[tuple[dict[str, Any], T]]:
    """Return each combination of the swept values, with the validated entry that has them."""
    swept = _swept(kind, entry, place)
    choices = [
        dict(zip(swept, values, strict=True)) for values in itertools.product(*swept.values())
    ]
    expanded = [(choice, validate(kind, {**entry, **choice}, place)) for choice in choices]
    if len({repr(made) for _, made in expanded}) < len(choices):
        raise EntryError((*place, *list(swept)[:1]), "A swept value stands twice. Keep one.")
    return expanded


def _swept(kind: type, entry: Mapping[str, Any], place: KeyPath) -> dict[str, list[Any]]:
    types = field_types(kind)
    swept = {
        key: values
        for key, values in entry.items()
        if isinstance(values, list) and not takes_a_collection(types.get(key))
    }
    for key, values in swept.items():
        if not values or any(value is None or isinstance(value, list | dict) for value in values):
            raise EntryError((*place, key), "A sweep is a list of single values, like [1, 2, 4].")
    if (count := math.prod(map(len, swept.values()))) > MAX_COMBINATIONS:
        limit = f"The sweeps make {count:,} combinations, and the limit is {MAX_COMBINATIONS:,}."
        raise EntryError(place, f"{limit} Sweep fewer values.")
    return swept
