"""One of TAU's `profile.NODE.CONTEXT.THREAD` files."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from chpce_lab.profiles.readers.errors import damaged, quoted

_HEADER = re.compile(r"(\d{1,9}) templated_functions(?:_hw_counters)?(?:_MULTI_(.+))?")
_AGGREGATES = re.compile(r"\n\d+ aggregates(?:\n|\Z)")
_EVENTS = re.compile(r"(\d{1,9}) userevents")
_ROW = re.compile(r'"(.*)"((?: +[^ "]+){5})(?: +GROUP="([^"]*)")? *')
_ATTRIBUTE = re.compile(r"<name>([^<]*)</name><value>([^<]*)</value>")
_COLUMNS = 5
_REMEDY = "Copy the file again, or repeat the run"

Numbers = NDArray[np.float64]


@dataclass(frozen=True)
class TauFile:
    """One thread's values of one metric, with the names as TAU wrote them."""

    metric: str
    names: tuple[str, ...]
    groups: Sequence[str]
    numbers: Numbers
    """One row per name: calls, child calls, exclusive, inclusive, and one that is unused."""
    event_names: tuple[str, ...]
    event_numbers: Numbers
    """One row per user event: count, maximum, minimum, mean, sum of squares."""
    header: str

    def metadata(self) -> dict[str, str]:
        """Return the attributes in the file's header."""
        found = _ATTRIBUTE.findall(self.header)
        return {html.unescape(name): html.unescape(value) for name, value in found}

    def host(self) -> str:
        """Return the name of the host that wrote the file, or empty text."""
        return self.header.partition("<name>Hostname</name><value>")[2].partition("<")[0]


def parse_file(name: str, text: str) -> TauFile:
    """Read a file. Raises Unreadable with its name and the damaged line."""
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    first, _, rest = text.partition("\n")
    if not (start := _HEADER.fullmatch(first.strip("\ufeff "))):
        raise damaged(name, 1, f"a TAU profile starts with its count of functions. {_REMEDY}")
    # A value in the metadata may hold line breaks.
    header_end = rest.find("\n", max(rest.find("</metadata>"), 0))
    header = rest[:header_end] if header_end >= 0 else rest
    line = 3 + header.count("\n")
    end = _AGGREGATES.search(rest, len(header))
    body = rest[len(header) + 1 : end.start() if end else None]
    names, groups, numbers = _rows(name, body.rstrip("\n"), line, int(start[1]))
    if not end:
        raise damaged(name, line + len(names), f"the file is cut short. {_REMEDY}")
    events = _events(name, rest[end.end() :].rstrip(), line + len(names) + 1)
    return TauFile(start[2] or "TIME", names, groups, numbers, *events, header)


def _events(name: str, text: str, line: int) -> tuple[tuple[str, ...], Numbers]:
    if not text:
        return (), np.empty((0, _COLUMNS))
    first, _, rest = text.partition("\n")
    if not (start := _EVENTS.fullmatch(first)):
        raise damaged(name, line, f"{quoted(first)} is no count of user events. {_REMEDY}")
    names, _, numbers = _rows(name, rest.partition("\n")[2], line + 2, int(start[1]), timers=False)
    return names, numbers


def _rows(
    name: str, body: str, line: int, count: int, timers: bool = True
) -> tuple[tuple[str, ...], Sequence[str], Numbers]:
    # Splitting at quotes is several times faster than a regex. If a name contains a quote, the
    # counts do not match, and the rows are parsed one by one.
    parts, step = body.split('"'), 4 if timers else 2
    words = " ".join(parts[2::step]).split()
    width = _COLUMNS + timers
    if len(parts) == step * count + 1 and len(words) == width * count and not parts[0]:
        if timers:
            del words[_COLUMNS::width]
        numbers = _numbers(words)
        if body.count("\n") == max(count - 1, 0) and _plausible(numbers, timers):
            return tuple(parts[1::step]), parts[3::step] if timers else (), numbers
    return _rows_by_line(name, body, line, count, timers)


def _rows_by_line(
    name: str, body: str, line: int, count: int, timers: bool
) -> tuple[tuple[str, ...], Sequence[str], Numbers]:
    rows = []
    for number, text in enumerate(body.split("\n") if body else (), start=line):
        row = _ROW.fullmatch(text)
        if not row or not _plausible(_numbers(row[2].split()), timers):
            why = f"{quoted(text)} is not a name in quotes and five numbers. {_REMEDY}"
            raise damaged(name, number, why)
        rows.append(row)
    if len(rows) != count:
        why = f"the file announces {count} entries and has {len(rows)}. {_REMEDY}"
        raise damaged(name, line + min(len(rows), count), why)
    numbers = _numbers([word for row in rows for word in row[2].split()])
    return tuple(row[1] for row in rows), [row[3] or "" for row in rows], numbers


def _numbers(words: Sequence[str]) -> Numbers:
    try:
        return np.array(words, dtype=np.float64).reshape(-1, _COLUMNS)
    except ValueError:
        return np.empty((1, 0))


def _plausible(numbers: Numbers, timers: bool) -> bool:
    """Check the shape, and that timers are finite. A user event's statistics may overflow."""
    return numbers.shape[1] == _COLUMNS and (not timers or bool(np.isfinite(numbers).all()))
