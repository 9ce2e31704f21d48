"""What the runners of tools that are installed on the node share."""

import secrets
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from chpce_lab.benchmarks.base import Key, Reading, Size
from chpce_lab.benchmarks.common.inputs import read_inputs
from chpce_lab.errors import LabError
from chpce_lab.paths import expanded
from chpce_runners.programs import InputFile

Position = tuple[str, Mapping[str, Key]]
Directory = Annotated[str, Field(pattern=r"^[^\x00]+$")]

PAGE_CACHE = (
    "the page cache could serve the file, so this may time memory and not storage; "
    "use direct I/O, or a file larger than the memory"
)
_MOST_SIZES = 32


def as_list(value: object) -> object:
    """Let a study give one item in place of a list."""
    return value if isinstance(value, list | tuple) else [value]


def _ascending(sizes: tuple[int, ...]) -> tuple[int, ...]:
    if not 1 <= len(set(sizes)) <= _MOST_SIZES:
        raise LabError(f"Give from 1 to {_MOST_SIZES} sizes, not {len(set(sizes))}.")
    return tuple(sorted(set(sizes)))


Sizes = Annotated[tuple[Size, ...], BeforeValidator(as_list), AfterValidator(_ascending)]


def tool_path(path: str, study_folder: Path) -> str:
    """Return a name to look for on PATH as it is, and a relative path from the study's folder."""
    return str(study_folder / path) if "/" in path and not path.startswith("~") else path


def install_hint(source: str) -> str:
    """Return the remedy for a tool that a node lacks."""
    return f"Install it ({source}), name its module under `modules:`, or set `path:`."


def shipped_files(
    study_folder: Path, main: str, others: Iterable[str] = ()
) -> dict[str, InputFile]:
    """Return an input file and those that it names, placed as they lie in its folder."""
    path = (study_folder / expanded(main)).resolve()
    files = read_inputs(path.parent, [path.name, *others])
    if path.name in files:  # The command names a link by the link's name, not by its target's.
        files[Path(main).name] = files[path.name]
    return files


def as_asked(
    reading: Reading, metrics: Collection[str], wanted: Iterable[Position] = ()
) -> Reading:
    """Keep the metrics that a study declares. A run that lacks a wanted value is invalid."""
    if reading.problem:
        return reading
    values = [one for one in reading.values if one.metric in metrics]
    found = {(one.metric, *one.keys.values()) for one in values}
    for metric, keys in wanted:
        if (metric, *keys.values()) not in found:
            where = "".join(f" at {name}={key}" for name, key in keys.items())
            return Reading(problem=f"the output lacks {metric}{where}")
    return replace(reading, values=values)


def scratch_name(directory: str, tool: str) -> str:
    """Return a name for a test file. Other nodes may share a chosen folder, so there it is new."""
    return f"chpce-{tool}" if directory == "." else f"chpce-{tool}-{secrets.token_hex(4)}"
