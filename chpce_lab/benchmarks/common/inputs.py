"""Reading the files that a study ships to the nodes."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from chpce_lab.errors import LabError, suggest
from chpce_lab.paths import expanded
from chpce_runners.programs import InputFile

MOST_BYTES = 256 * 2**20
MOST_FILES = 10_000


def read_inputs(study_folder: Path, names: Iterable[str]) -> dict[str, InputFile]:
    """Return files and folders by their path in the scratch folder.

    Those below the study's folder keep their relative path. Others keep only their name.
    """
    places: dict[str, Path] = {}
    size = 0
    try:
        for place, path in (found for name in names for found in _files(study_folder, name)):
            if places.setdefault(place, path) != path:
                raise LabError(f"{path} and {places[place]} would both be {place}. Rename one.")
            size += path.stat().st_size
            if size > MOST_BYTES or len(places) > MOST_FILES:
                raise LabError(
                    f"The inputs pass the limit of {MOST_BYTES >> 20} MiB or {MOST_FILES} files. "
                    "Keep large files on the nodes, and give their absolute paths in the command."
                )
        return {
            place: InputFile(
                b"" if place.endswith("/") else path.read_bytes(), os.access(path, os.X_OK)
            )
            for place, path in places.items()
        }
    except OSError as error:
        raise LabError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _files(study_folder: Path, name: str) -> Iterator[tuple[str, Path]]:
    source = Path(os.path.normpath(study_folder / expanded(name)))
    if not source.exists():
        neighbours = [entry.name for entry in source.parent.glob("*")][:200]
        raise LabError(f"There is no {name} in {study_folder}. {suggest(source.name, neighbours)}")
    base = study_folder if source.is_relative_to(study_folder) else source.parent
    yield from _walk(source, base, ())


def _walk(path: Path, base: Path, ancestors: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
    """Yield the files below a path, following links. An empty folder's name ends in a slash."""
    if path.is_file():
        yield str(path.relative_to(base)), path
    elif path.is_dir():
        if (real := path.resolve()) in ancestors:
            raise LabError(f"The link {path} leads back to a folder above it. Remove it.")
        if not (entries := sorted(path.iterdir())):
            yield f"{path.relative_to(base)}/", path
        for entry in entries:
            yield from _walk(entry, base, (*ancestors, real))
    elif not path.exists():
        raise LabError(f"The link {path} leads nowhere. Fix or remove it.")
