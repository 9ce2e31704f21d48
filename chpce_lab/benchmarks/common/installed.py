"""Helpers for benchmarks that run an installed tool."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from chpce_lab.benchmarks.common.inputs import read_inputs
from chpce_lab.model import Key, Reading
from chpce_lab.paths import expanded
from chpce_runners.programs import InputFile

Position = tuple[str, Mapping[str, Key]]


def tool_path(path: str, study_folder: Path) -> str:
    """Resolve a relative path from the study's folder. A bare name is left for a PATH search."""
    return str(study_folder / path) if "/" in path and not path.startswith("~") else path


def install_hint(source: str) -> str:
    """Return the remedy for a tool that a node lacks."""
    return f"Install it ({source}), name its module under `modules:`, or set `path:`."


def shipped_files(
    study_folder: Path, main: str, others: Iterable[str] = ()
) -> dict[str, InputFile]:
    """Return the main input file and the `others`, whose paths are relative to its folder."""
    path = (study_folder / expanded(main)).resolve()
    files = read_inputs(path.parent, [path.name, *others])
    if path.name in files:  # If `main` is a symbolic link, the command uses the link's name.
        files[Path(main).name] = files[path.name]
    return files


def keep_requested(
    reading: Reading, metrics: Collection[str], wanted: Iterable[Position] = ()
) -> Reading:
    """Keep only the values of `metrics`.

    The run becomes invalid if it lacks one of the `wanted` pairs of metric and keys.
    """
    if reading.problem:
        return reading
    values = [one for one in reading.values if one.metric in metrics]
    found = {(one.metric, *one.keys.values()) for one in values}
    for metric, keys in wanted:
        if (metric, *keys.values()) not in found:
            where = "".join(f" at {name}={key}" for name, key in keys.items())
            return Reading(problem=f"the output lacks {metric}{where}")
    return replace(reading, values=values)
