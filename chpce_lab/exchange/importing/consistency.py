"""Consistency among the imported runs of one cell: their sizes, and what they measured."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from chpce_lab.exchange.importing.identity import ImportedTrial
from chpce_lab.store.journal import Record
from chpce_lab.store.records import Cell

_SIZES = ("size", "file_size", "record_size")
_POOLED = {
    "subject": "it measures {}, and is pooled with runs that measure {}; to keep them apart, "
    "import them with --replace and a --label or --pattern",
    "ignored_ranks": "it has {} ranks, and --ignore pools it with runs that have {}",
}


class ConsistencyCheck:
    """Finds the runs that stop at a smaller size than others, or measure something else."""

    def __init__(self) -> None:
        self._trials: dict[str, list[tuple[str, Record]]] = defaultdict(list)

    def add(self, entry: ImportedTrial, path: str) -> None:
        """Note one run and the file that it came from. Invalid runs are ignored."""
        if entry.record["status"] == "ok":
            self._trials[entry.cell.id].append((path, entry.record))

    def warnings(self, cells: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Yield a path and a warning for each run that is inconsistent with one of these cells."""
        for cell in cells:
            yield from _shorter_tables(self._trials[cell])
            yield from _other_subjects(self._trials[cell])


def _shorter_tables(trials: Sequence[tuple[str, Record]]) -> Iterator[tuple[str, str]]:
    tables: dict[tuple[tuple[object, ...], ...], list[str]] = defaultdict(list)
    for path, record in trials:
        if record["origin"].get("open_ended"):
            keys = (entry[2] for entry in record["values"] if len(entry) > 2)
            tables[tuple(dict.fromkeys(tuple(map(one.get, _SIZES)) for one in keys))].append(path)
    longest = max(tables, key=len, default=())
    for rows, paths in tables.items():
        if rows != longest and rows == longest[: len(rows)]:
            warning = (
                f"its table has fewer sizes than that of {tables[longest][0]}, so it may "
                "have been cut short; its whole rows are kept"
            )
            yield from ((path, warning) for path in paths)


def _other_subjects(trials: Sequence[tuple[str, Record]]) -> Iterator[tuple[str, str]]:
    for key, text in _POOLED.items():
        first_path: dict[object, str] = {}
        for path, record in trials:
            if subject := record["origin"].get(key):
                first_path.setdefault(subject, path)
        usual = next(iter(first_path), None)
        for subject, path in list(first_path.items())[1:]:
            yield path, text.format(subject, usual)


def with_largest_headline(cell: Cell, earlier: Mapping[str, Mapping[str, Any]]) -> Cell:
    """Return the cell with each headline at the largest size that any of its runs reached."""
    metrics = {
        name: {**spec, "headline_at": earlier[name]["headline_at"]}
        if name in earlier and _is_larger(earlier[name]["headline_at"], spec["headline_at"])
        else spec
        for name, spec in cell.metrics.items()
    }
    return cell if metrics == cell.metrics else replace(cell, metrics=metrics)


def _is_larger(at: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return at != other and _largest_sizes(at) > _largest_sizes(other)


def _largest_sizes(at: Mapping[str, Any]) -> list[int]:
    return [max((n for n in at.get(key, ()) if isinstance(n, int)), default=-1) for key in _SIZES]
