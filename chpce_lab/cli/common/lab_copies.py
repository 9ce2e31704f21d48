"""Copying the shipped notebooks to a folder where the user may change them."""

import hashlib
import json
import os
from pathlib import Path

from chpce_lab.errors import LabError

_RECORD = ".shipped.json"


def copy_notebooks(source: Path, folder: Path) -> list[str]:
    """Copy the missing notebooks, and update the copies that the user has not edited.

    Returns a message for each edited copy whose original has changed too.
    """
    if folder == source.resolve():
        return []
    notes = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        before = _recorded(folder)
        copied = dict(before)
        for original in sorted(source.glob("*.ipynb")):
            content, copy = original.read_bytes(), folder / original.name
            new, old = _digest(content), copied.get(copy.name)
            own = _digest(copy.read_bytes()) if copy.is_file() else ""
            if not os.path.lexists(copy) or (own == old != new and not copy.is_symlink()):
                _write(copy, content)
            elif own != new:
                if old != new:
                    notes.append(f"Kept your {copy.name}. Rename it to get this version's.")
                continue
            copied[copy.name] = new
        if copied != before:
            _write(folder / _RECORD, json.dumps(copied, indent=1).encode())
    except OSError as error:
        raise LabError(
            f"Cannot copy the notebooks to {folder}: {error.strerror}. "
            "Name a folder that you can write to with --notebooks."
        ) from error
    return notes


def _recorded(folder: Path) -> dict[str, str]:
    """Return the hashes of the copies as they were made. Without them, all count as edited."""
    try:
        record = json.loads((folder / _RECORD).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}


def _write(path: Path, content: bytes) -> None:
    draft = path.with_name(f".draft-{os.getpid()}")
    draft.write_bytes(content)
    draft.replace(path)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
