"""Which files of a folder make one TAU profile."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

_NAME = re.compile(r"(?:.*/)?profile\.(-1|\d{1,9})\.(\d{1,9})\.(\d{1,9})(?:\.gz|\.bz2|\.xz)?")


class RankThread(NamedTuple):
    """The rank and thread whose values a file holds."""

    rank: int
    thread: int


def members(folder: Path, names: Sequence[str]) -> list[Path]:
    """Return the paths of the files that `member_names` finds."""
    return [folder / name for name in member_names(folder, names)]


def member_names(folder: Path, names: Sequence[str]) -> list[str]:
    """Return the profile files among a folder's entries, including those in MULTI__ folders."""
    below = [
        f"{name}/{inner}"
        for name in sorted(names)
        if name.startswith("MULTI__") and (folder / name).is_dir()
        for inner in os.listdir(folder / name)  # noqa: PTH208 (faster than pathlib)
    ]
    return sorted(filter(_NAME.fullmatch, [*names, *below]))


def rank_threads(names: Iterable[str]) -> dict[str, RankThread]:
    """Return the rank and thread of each profile file among the names.

    A process that never initialised MPI writes as node -1. Alone, it is rank 0; beside real ranks
    it is a launcher or a script, and is left out.
    """
    found = {name: tuple(map(int, m.groups())) for name in names if (m := _NAME.fullmatch(name))}
    if any(node >= 0 for node, _, _ in found.values()):
        found = {name: numbers for name, numbers in found.items() if numbers[0] >= 0}
    threads = 1 + max((thread for _, _, thread in found.values()), default=0)
    return {
        name: RankThread(max(node, 0), context * threads + thread)
        for name, (node, context, thread) in found.items()
    }
