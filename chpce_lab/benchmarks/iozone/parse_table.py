"""Reading IOzone's table, which has blanks for skipped tests and misaligned columns."""

import re
from collections.abc import Iterator, Sequence

from chpce_lab.model import Value
from chpce_lab.readers.runs import first, value

TESTS = {
    0: ("write", "rewrite"),
    1: ("read", "reread"),
    2: ("random_read", "random_write"),
    3: ("backward_read",),
    4: ("record_rewrite",),
    5: ("strided_read",),
    6: ("fwrite", "frewrite"),
    7: ("fread", "freread"),
    9: ("pwrite", "repwrite"),
    10: ("pread", "repread"),
    11: ("pwritev", "repwritev"),
    12: ("preadv", "repreadv"),
}
"""The columns of each `-i`, in the table's order."""

_COLUMNS = [name for names in TESTS.values() for name in names]
_HEADER = re.compile(r" *+[kK]B ++reclen ")
_ROW = re.compile(r" *+\d{1,15}+ ++\d{1,15}+(?: ++\d{1,24}+){0,30}+")
_DEBUGGING = re.compile(r"\n?Allocate buffer2? 0x\w++ Size \d++\n")
_NARROWEST = 8
_UNCLEAR = "a row's numbers cannot be matched to the table's columns"


def read_rows(text: str, unit: str) -> Iterator[tuple[list[Value], str]]:
    """Yield the values of each pass over the sizes, and its problem or ""."""
    asked = re.findall(r"-i ?(\d{1,2})", first(r"Command line used:(.*)", text))
    selected = {name for test in asked for name in TESTS.get(int(test), ())}
    values: list[Value] = []
    seen: set[tuple[int, int]] = set()
    ends: list[int] = []
    problem, width = "", 0
    lines = _DEBUGGING.sub("", text).split("\n")
    for number, line in enumerate(lines, start=1):
        if _HEADER.match(line):
            ends = [word.end() for word in re.finditer(r"\S+", line)][2 : 2 + len(_COLUMNS)]
        elif ends and _ROW.fullmatch(line):
            file, record = (1024 * int(size) for size in line.split()[:2])
            if (file, record) in seen:
                yield values, problem
                values, seen, problem = [], set(), ""
            seen.add((file, record))
            cells = _cells(line, ends, selected)
            if number == len(lines) and len(line) != width:
                cells, problem = {}, "the run was cut short in the middle of a row"
            elif not cells:
                problem = _UNCLEAR
            for name, cell in cells.items():
                values += value(name, cell, unit, file_size=file, record_size=record)
            width = len(line)
    if seen:
        yield values, problem


def _cells(line: str, ends: Sequence[int], selected: set[str]) -> dict[str, str]:
    words = [(word[0], word.end()) for word in re.finditer(r"\d+", line)][2:]
    numbers = [part for word, end in words for part in _split_joined(word, end)]
    if any(len(number) > 12 for number, _ in numbers):
        return {}
    columns = _COLUMNS[: len(ends)]
    for names in (columns, [name for name in columns if name in selected]):
        if len(numbers) == len(names):
            return {name: number for name, (number, _) in zip(names, numbers, strict=True)}
    nearest = [min(range(len(ends)), key=lambda at: abs(ends[at] - end)) for _, end in numbers]
    if len(set(nearest)) < len(nearest):
        return {}
    return {columns[at]: number for at, (number, _) in zip(nearest, numbers, strict=True)}


def _split_joined(word: str, end: int) -> list[tuple[str, int]]:
    """Split two numbers that touch because the second fills its column of 8 characters."""
    if not 12 < len(word) <= 2 * _NARROWEST:
        return [(word, end)]
    return [(word[:-_NARROWEST], end - _NARROWEST), (word[-_NARROWEST:], end)]
