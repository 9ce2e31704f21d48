"""Consistency among the imported runs of one cell: their sizes, and what they measured."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from chpce_lab.readers import Run
from chpce_lab.store.records import Cell

_SIZES = ("size", "file_size", "record_size")
_Sizes = tuple[tuple[object, ...], ...]


class ConsistencyCheck:
    """Finds the runs that stop at a smaller size than others, or measure something else."""

    def __init__(self) -> None:
        self._tables: dict[str, dict[_Sizes, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._subjects: dict[str, dict[str, str]] = defaultdict(dict)

    def add(self, cell: Cell, run: Run, path: str) -> None:
        """Note one run and the file that it came from. Invalid runs are ignored."""
        if run.problem:
            return
        if run.subject:
            self._subjects[cell.id].setdefault(run.subject, path)
        if run.open_ended:
            rows = dict.fromkeys(tuple(map(one.keys.get, _SIZES)) for one in run.values)
            self._tables[cell.id][tuple(rows)].append(path)

    def warnings(self) -> Iterator[tuple[str, str]]:
        """Yield a path and a warning for each run that is inconsistent with its cell."""
        for tables in self._tables.values():
            longest = max(tables, key=len)
            for rows, paths in tables.items():
                if rows != longest and rows == longest[: len(rows)]:
                    warning = (
                        f"its table has fewer sizes than that of {tables[longest][0]}, so it may "
                        "have been cut short; its whole rows are kept"
                    )
                    yield from ((path, warning) for path in paths)
        for subjects in self._subjects.values():
            (usual, _), *others = subjects.items()
            for subject, path in others:
                warning = (
                    f"it measures {subject}, and is pooled with runs that measure {usual}; to "
                    "keep them apart, import them with --replace and a --label or --pattern"
                )
                yield path, warning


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
