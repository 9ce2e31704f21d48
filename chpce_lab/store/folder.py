"""The layout of a store's folder, its format version, and safe ways to write files."""

import json
import os
import secrets
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, unquote

from chpce_lab.errors import StoreError

FORMAT = 1
_MARKER = "store.json"


@dataclass(frozen=True)
class StoreFolder:
    """The paths of one store."""

    root: Path

    @property
    def studies(self) -> Path:
        """The folder of the journal of studies."""
        return self.root / "studies"

    @cached_property
    def raw(self) -> Path:
        """The folder of raw output."""
        return self.root / "raw"

    def raw_file(self, writer: object) -> Path:
        """Return a writer's raw file. Any folders in `writer` are dropped, to stay in the store."""
        return self.raw / f"{Path(str(writer)).name}.gz"

    def journal(self, benchmark: str) -> Path:
        """Return the folder of a benchmark's journal."""
        return self.root / "journal" / quote(benchmark, safe="")

    def netcdf(self, benchmark: str, part: int = 0) -> Path:
        """Return the NetCDF copy of one of a benchmark's datasets."""
        suffix = f"@{part}" if part else ""
        return self.root / "datasets" / f"{quote(benchmark, safe='')}{suffix}.nc"

    def benchmarks(self) -> list[str]:
        """Return the names of the benchmarks that have a journal."""
        return sorted(
            {unquote(path.name) for path in _listed(self.root / "journal") if segments(path)}
        )


def last_writer(folder: StoreFolder) -> str:
    """Return the id of the writer whose files are read last, or "" in an empty store."""
    journals = [folder.studies, *_listed(folder.root / "journal")]
    return max((_writer_of(path) for each in journals for path in segments(each)[-1:]), default="")


def segments(journal: Path) -> list[Path]:
    """Return a journal's files, oldest first. A compressed one stands in for its original."""
    by_writer: dict[str, Path] = {}
    for path in _listed(journal):
        if path.name.endswith((".jsonl", ".jsonl.gz")):
            by_writer.setdefault(_writer_of(path), path)
    return list(by_writer.values())


def _writer_of(segment: Path) -> str:
    return segment.name.removesuffix(".gz").removesuffix(".jsonl")


def _listed(folder: Path) -> list[Path]:
    # glob would report an unreadable folder as empty.
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise read_error(folder, error) from error


def is_store(root: Path) -> bool:
    """Return whether a folder has a store's marker file."""
    return os.path.exists(root / _MARKER)  # noqa: PTH110 (Path raises PermissionError)


def open_folder(root: Path) -> StoreFolder:
    """Return a store's paths, or raise StoreError if this version cannot read it."""
    marker = root / _MARKER
    try:
        found = json.loads(marker.read_bytes())["format"]
    except (FileNotFoundError, NotADirectoryError):
        raise StoreError(
            f"There is no store in {root}. Check the path, or make one with `chpce run`."
        ) from None
    except OSError as error:
        raise read_error(marker, error) from error
    except (ValueError, KeyError, TypeError):
        found = None
    if not isinstance(found, int):
        raise StoreError(f'{marker} is damaged. It should hold {{"format": {FORMAT}}}.')
    if found > FORMAT:
        raise StoreError(
            f"{root} has format {found}, and this version reads up to {FORMAT}. Upgrade chpce-lab."
        )
    return StoreFolder(root)


def check_usable(root: Path) -> None:
    """Raise StoreError unless the folder is a store, empty or absent. Nothing is written."""
    try:
        has_files = root.exists() and any(not e.name.startswith(".") for e in root.iterdir())
    except OSError as error:
        raise write_error(root, error) from error
    # Checked after the listing, because another driver may be creating this store right now.
    if is_store(root):
        open_folder(root)
    elif has_files:
        raise StoreError(f"{root} holds other files and is no store. Name a new or empty folder.")


def create_folder(root: Path) -> StoreFolder:
    """Open a store, making it first where the folder is new or empty."""
    try:
        check_usable(root)
        make_folders(root)
        if not is_store(root):
            draft = draft_beside(root / _MARKER)
            with draft.open("w") as file:
                print(json.dumps({"format": FORMAT}), file=file, flush=True)
                os.fsync(file.fileno())
            draft.replace(root / _MARKER)
            sync_folder(root)
    except OSError as error:
        raise write_error(root, error) from error
    return open_folder(root)


def replace_file(path: Path, content: bytes) -> None:
    """Write a file atomically. If that fails, the earlier file stays."""
    draft = draft_beside(path)
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def draft_beside(path: Path) -> Path:
    """Return a temporary name in the same folder, to write to and then rename."""
    return path.with_name(f".draft-{secrets.token_hex(4)}")


def make_folders(path: Path) -> None:
    """Make a folder and its parents, durably."""
    if not path.is_dir():
        make_folders(path.parent)
        path.mkdir(exist_ok=True)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Make a new name in a folder survive a power cut, where the filesystem allows it."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError:
        pass  # Some network filesystems cannot sync a folder, and commit names at once anyway.


def gone_error(root: Path) -> StoreError:
    """Return the error for a store that was taken away from its writer."""
    return StoreError(
        f"The store {root}, or a part of it, was deleted or moved while it was being written. "
        "Nothing more is stored. If it was moved, run the same command with its new place as "
        "--store, which resumes."
    )


def read_error(path: Path, error: OSError) -> StoreError:
    """Return the error for a path that cannot be read."""
    return StoreError(f"Cannot read {path}: {error.strerror}. Check its rights.")


def write_error(path: Path, error: OSError) -> StoreError:
    """Return the error for a path that cannot be written."""
    return StoreError(
        f"Cannot write to {path}: {error.strerror}. Finished trials are safe. "
        "Free some space or name a folder that you can write to, then run the same command again."
    )
