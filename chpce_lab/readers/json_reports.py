"""Finding a tool's JSON reports in a text, which may hold other output too."""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from chpce_lab.readers.runs import Run, cut_short, pieces, unknown_layout

JsonObject = Mapping[str, Any]


def json_reports(text: str, start: str) -> list[tuple[int, JsonObject | None]]:
    """Return the offset of each object that begins with the pattern, and it or None if damaged."""
    return [(at, decoded(piece)) for at, piece in pieces(text, start)[1:]]


def decoded(text: str) -> JsonObject | None:
    """Return the object with which a text begins, or None if it is damaged."""
    with suppress(ValueError, RecursionError):
        return dict(json.JSONDecoder().raw_decode(text)[0])
    return None


def runs_in_reports(
    reports: Iterable[tuple[int, JsonObject | None]],
    tool: str,
    read: Callable[[JsonObject], Iterable[Run]],
) -> list[Run]:
    """Read each report. One that is damaged, or not what `read` expects, is an invalid run."""
    runs = []
    for at, report in reports:
        found = [Run(benchmark=tool, problem=cut_short("whole JSON report"))]
        try:
            found = found if report is None else list(read(report))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            found = [Run(benchmark=tool, problem=unknown_layout("JSON report"))]
        runs += [replace(run, at=at) for run in found]
    return runs
