"""Looking up what a tool's `Benchmark` class or `Format` declares about it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

_WORDING = {"description": str, "metric_names": Mapping, "display_units": Mapping}


@dataclass(frozen=True)
class Traits:
    """A tool's declarations, which `Benchmark` describes. An unknown tool has none."""

    subsystem: str | Mapping[str, str] = ""
    byte_dimensions: tuple[str, ...] = ()
    per_rank_metrics: tuple[str, ...] = ()
    built_in: bool = False
    description: str = ""
    metric_names: Mapping[str, str] = field(default_factory=dict)
    display_units: Mapping[str, str] = field(default_factory=dict)


@cache
def traits(tool: str) -> Traits:
    """Return the first declaration of a tool that states anything: its benchmark's or format's.

    A benchmark takes from its format the wording that it lacks.
    """
    declarations = list(_declarations(tool))
    first = next((found for _, found in declarations if found != Traits()), Traits())
    # An older plug-in may use one of these names for something else.
    wording: dict[str, Any] = {
        name: value
        for source, _ in reversed(declarations)
        for name, kind in _WORDING.items()
        if isinstance(value := getattr(source, name, None), kind) and value
    }
    return replace(first, **wording)


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Tell whether a name matches one of these patterns, in which `*` stands for any text."""
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def first_match(name: str, by_pattern: Mapping[str, str], default: str) -> str:
    """Return the entry of the first pattern that a name matches."""
    return next((text for key, text in by_pattern.items() if fnmatchcase(name, key)), default)


def _declarations(tool: str) -> Iterator[tuple[object, Traits]]:
    from chpce_lab.benchmarks import BENCHMARKS
    from chpce_lab.readers.formats import FORMATS, Format

    # A store must still plot where a plug-in is listed but cannot be imported.
    with suppress(ImportError):
        if benchmark := BENCHMARKS.get(tool):
            declared = benchmark.subsystem, benchmark.byte_dimensions, benchmark.per_rank_metrics
            yield benchmark, Traits(*declared, built_in=_is_built_in(benchmark))
    for name in FORMATS:
        with suppress(ImportError):
            found = FORMATS[name]
            if matches(tool, (name, *(found.tools if isinstance(found, Format) else ()))):
                built_in = _is_built_in(found.read)
                yield found, Traits(found.subsystem, found.byte_dimensions, built_in=built_in)


def _is_built_in(code: object) -> bool:
    return getattr(code, "__module__", "").startswith("chpce_lab.")
