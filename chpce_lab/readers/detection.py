"""Finding the runs in a text or a folder, whichever tools made them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from operator import attrgetter
from pathlib import Path

from chpce_lab.readers import files
from chpce_lab.readers.copies import combine, split_copies
from chpce_lab.readers.files import Unreadable
from chpce_lab.readers.formats import FORMATS, Format, file_formats, folder_formats
from chpce_lab.readers.jobs import launched_tasks
from chpce_lab.readers.prefixes import Printed, read_by_name
from chpce_lab.readers.runs import Run
from chpce_lab.readers.text import by_rank, without_pipes

PREFIX = "prefix"
"""The parameter that keeps apart the hosts or services that printed into one file."""
_VALUES = attrgetter("values")
_SEVERAL = (
    f"several hosts or services printed into its file, and the parameter {PREFIX} keeps them "
    f"apart; --ignore {PREFIX} counts them as repeats, and --simultaneous takes their mean"
)


def find_runs(text: str, simultaneous: bool = False) -> list[Run]:
    """Return the runs of every tool in a text, in their order.

    With `simultaneous`, the runs of each tool are combined as copies that ran at the same time.
    """
    streams, tasks = by_rank(text), launched_tasks(text)
    by_format: dict[str, list[Run]] = {}
    whole = "".join(streams)
    for format_name, tool in file_formats().items():
        if not (markers := [marker for marker in tool.markers if marker in whole]):
            continue
        by_name = defaultdict(list)
        for name, found in _printed(tool, markers, streams):
            by_name[name].append(found)
        named = [(name, run) for name, own in by_name.items() for run in _joined(tool, own, tasks)]
        if named:
            together = simultaneous and [combine([run for _, run in named])]
            by_format[format_name] = together or _apart(named)
    if not (runs := _each_once(by_format)):
        raise Unreadable(f"it holds no output of a known tool ({', '.join(FORMATS)})")
    return [_checked(run) for run in sorted(runs, key=lambda run: run.at)]


def find_members(folder: Path, names: Sequence[str]) -> Iterator[tuple[str, Sequence[Path]]]:
    """Yield each format that is spread over files of this folder, and those files."""
    for name, tool in folder_formats().items():
        if members := tool.members(folder, names):
            yield name, members


def load_members(folder: Path, members: Sequence[Path]) -> dict[str, str]:
    """Return the text of each file by its relative path. The size limit applies to their sum."""
    texts, size = {}, 0
    for path in members:
        name = path.relative_to(folder).as_posix()
        try:
            texts[name] = files.decode(files.load(path))
        except Unreadable as error:
            raise Unreadable(f"{name} belongs to it, and {error}") from error
        if (size := size + len(texts[name])) > files.MOST_BYTES:
            raise Unreadable(f"its files pass the limit of {files.MOST_BYTES >> 20} MiB")
    return texts


def folder_runs(name: str, texts: Mapping[str, str]) -> list[Run]:
    """Return the runs in the files of a folder format."""
    if name not in folder_formats():
        raise Unreadable(f"its format, {name}, is not installed")
    if not (runs := folder_formats()[name].read(texts)):
        raise Unreadable(f"its files are named like those of {name}, and hold no result")
    return [_checked(run) for run in runs]


def prefix_label(name: str) -> str:
    """Return a host's or service's name as the parameter has it, without a process id."""
    return re.sub(r"\[\d+\]", "", name) or "none"


def _each_once(by_format: Mapping[str, Sequence[Run]]) -> list[Run]:
    """Leave out what a replaceable reader found, if a plug-in read the same benchmark."""
    added = {name for name in by_format if not _built_in(file_formats()[name])}
    taken = {run.benchmark for name in added for run in by_format[name]}
    return [
        run
        for name, runs in by_format.items()
        for run in runs
        if name in added or name not in FORMATS.replaceable or run.benchmark not in taken
    ]


def _built_in(tool: Format) -> bool:
    return getattr(tool.read, "__module__", "").startswith("chpce_lab.")


def _printed(tool: Format, markers: Sequence[str], streams: Sequence[str]) -> Printed[Run]:
    if _built_in(tool):
        return read_by_name(streams, markers, lambda text: tool.read(without_pipes(text)), _VALUES)
    # A plug-in's patterns may expect what looks like a prefix, such as Fortran's first blank.
    printed = read_by_name(streams, markers, tool.read, _VALUES)
    relevant = (text for text in streams if any(marker in text for marker in markers))
    plain = [("", found) for text in relevant if (found := tool.read(text))]
    return max(plain, printed, key=_valid_values) if printed else plain


def _valid_values(printed: Printed[Run]) -> tuple[int, int]:
    runs = [run for _, found in printed for run in found]
    return sum(len(run.values) for run in runs if not run.problem), len(printed)


def _apart(named: Sequence[tuple[str, Run]]) -> list[Run]:
    """Give the runs the names in their prefixes, if these differ."""
    names = [prefix_label(name) for name, _ in named]
    if len(set(names)) < 2:
        return [run for _, run in named]
    return [
        replace(
            run,
            parameters={**run.parameters, PREFIX: name},
            note="; ".join(filter(None, [run.note, _SEVERAL])),
        )
        for name, (_, run) in zip(names, named, strict=True)
    ]


def _joined(tool: Format, per_rank: Sequence[Sequence[Run]], tasks: int | None) -> Iterator[Run]:
    if len(per_rank) > 1:
        for together in zip_longest(*per_rank):
            yield combine([run for run in together if run], len(per_rank))
    elif per_rank and tasks and tool.mpi:
        yield from (replace(run, ranks=run.ranks or tasks) for run in per_rank[0])
    elif per_rank and tasks and len(runs := split_copies(per_rank[0])) > 1 and not runs[0].ranks:
        yield from (combine(runs[at : at + tasks], tasks) for at in range(0, len(runs), tasks))
    elif per_rank:
        yield from per_rank[0]


def _checked(run: Run) -> Run:
    if run.problem or run.values:
        return run
    return replace(run, problem="its output holds no measured value, or has an unknown layout")
