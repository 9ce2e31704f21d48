"""The `instruments:` part of a study."""

from collections.abc import Iterator
from typing import Any

from chpce_lab.errors import EntryError, suggest
from chpce_lab.study.document import KeyPath
from chpce_lab.study.validation import field_types, takes_a_collection, validate
from chpce_runners.instruments import INSTRUMENTS, InstrumentSpec

_PLACE = ("instruments",)
OTHER_SPELLINGS = {"perf-stat": "perf", "perf stat": "perf", "perf record": "perf-record"}


def read_instruments(entries: Any) -> tuple[InstrumentSpec, ...]:
    """Return each instrument of a list like `[papi, {tau: {callpath: 2}}]`, or of a mapping."""
    specs: dict[str, InstrumentSpec] = {}
    for place, written, settings in _entries(entries):
        name = OTHER_SPELLINGS.get(written, written)
        if name not in INSTRUMENTS:
            raise EntryError(place, f"Unknown instrument {name!r}. {suggest(name, INSTRUMENTS)}")
        if name in specs:
            raise EntryError(place, f"{name} stands twice. Keep one.")
        kind = INSTRUMENTS[name].settings_type
        specs[name] = InstrumentSpec(name, validate(kind, _listed(kind, settings or {}), place))
    return tuple(specs.values())


def _entries(entries: Any) -> Iterator[tuple[KeyPath, str, Any]]:
    placed: list[tuple[KeyPath, Any]]
    if isinstance(entries, list | tuple):
        placed = [((*_PLACE, number), entry) for number, entry in enumerate(entries)]
    else:
        placed = [] if entries is None else [(_PLACE, entries)]
    for place, entry in placed:
        if isinstance(entry, dict):
            yield from (((*place, name), str(name), own) for name, own in entry.items())
        elif isinstance(entry, str):
            yield place, entry, None
        else:
            raise EntryError(place, f"Expected a name like papi, but found {str(entry)[:60]!r}.")


def _listed(kind: type, settings: Any) -> Any:
    """Wrap single values in lists, so that `events: cache` means `events: [cache]`."""
    if not isinstance(settings, dict):
        return settings
    lists = {name for name, hint in field_types(kind).items() if takes_a_collection(hint)}
    return {k: [v] if k in lists and isinstance(v, str) else v for k, v in settings.items()}
