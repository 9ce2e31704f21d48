"""What the runners of tools that are installed on the node share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from chpce_lab.benchmarks.base import Size
from chpce_lab.benchmarks.inputs import read_inputs
from chpce_lab.errors import LabError
from chpce_runners.programs import InputFile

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
    path = (study_folder / Path(main).expanduser()).resolve()
    return read_inputs(path.parent, [path.name, *others])
