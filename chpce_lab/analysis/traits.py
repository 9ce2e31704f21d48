"""Looking up what a tool's `Benchmark` class or `Format` declares about it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache


@dataclass(frozen=True)
class Traits:
    """A tool's declarations, which `Benchmark` describes. An unknown tool has none."""

    subsystem: str | Mapping[str, str] = ""
    byte_dimensions: tuple[str, ...] = ()
    per_rank_metrics: tuple[str, ...] = ()
    built_in: bool = False


@cache
def traits(tool: str) -> Traits:
    """Return the first declaration of a tool that states anything: its benchmark's or format's."""
    return next((found for found in _declarations(tool) if found != Traits()), Traits())


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Tell whether a name matches one of these patterns, in which `*` stands for any text."""
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _declarations(tool: str) -> Iterator[Traits]:
    from chpce_lab.benchmarks import BENCHMARKS
    from chpce_lab.readers.formats import FORMATS, Format

    # A store must still plot where a plug-in is listed but cannot be imported.
    with suppress(ImportError):
        if benchmark := BENCHMARKS.get(tool):
            yield Traits(
                benchmark.subsystem,
                benchmark.byte_dimensions,
                benchmark.per_rank_metrics,
                _is_built_in(benchmark),
            )
    for name in FORMATS:
        with suppress(ImportError):
            found = FORMATS[name]
            if matches(tool, (name, *(found.tools if isinstance(found, Format) else ()))):
                built_in = _is_built_in(found.read)
                yield Traits(found.subsystem, found.byte_dimensions, built_in=built_in)


def _is_built_in(code: object) -> bool:
    return getattr(code, "__module__", "").startswith("chpce_lab.")
