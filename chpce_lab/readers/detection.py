"""Finding the runs in a text or a folder, whichever tools made them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from chpce_lab.readers import files
from chpce_lab.readers.copies import combine, split_copies
from chpce_lab.readers.files import Unreadable
from chpce_lab.readers.formats import FORMATS, Format, file_formats, folder_formats
from chpce_lab.readers.jobs import launched_tasks
from chpce_lab.readers.runs import Run
from chpce_lab.readers.text import by_rank


def find_runs(text: str, simultaneous: bool = False) -> list[Run]:
    """Return the runs of every tool in a text, in their order.

    With `simultaneous`, the runs of each tool are combined as copies that ran at the same time.
    """
    streams, tasks = by_rank(text), launched_tasks(text)
    runs = []
    for tool in file_formats().values():
        found = list(_runs_of(tool, streams, tasks))
        runs += [combine(found)] if simultaneous and found else found
    if not runs:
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


def _runs_of(tool: Format, streams: Sequence[str], tasks: int | None) -> Iterator[Run]:
    relevant = [text for text in streams if any(marker in text for marker in tool.markers)]
    per_rank = [found for text in relevant if (found := tool.read(text))]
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
    return replace(run, problem="its output holds no measured value")
