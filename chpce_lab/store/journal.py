"""Append-only files of checksummed JSON lines.

Each file has one writer in its whole life. That is what makes a store safe on NFS and Lustre,
where appends from several clients interleave and locks may be off.
"""

import gc
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from chpce_lab.store.folder import make_folders, read_error, segments, sync_folder, write_error

Record = dict[str, Any]

_PREFIX = b'{"crc":"%08x",'
_PREFIX_LENGTH = len(_PREFIX % 0)
_RECORD_START = re.compile(rb'(?=\{"crc":"[0-9a-f]{8}","type":)')


class AppendOnlyFile:
    """A new file to which bytes are added durably."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        try:
            make_folders(path.parent)
            self._file = path.open("xb", buffering=0)
        except OSError as error:
            raise write_error(path, error) from error
        sync_folder(path.parent)

    def append(self, data: bytes) -> None:
        """Return once the bytes are on the disk."""
        remaining = memoryview(data)
        try:
            while remaining:
                written = self._file.write(remaining)
                self.size += written
                remaining = remaining[written:]
            os.fsync(self._file.fileno())
        except OSError as error:
            raise write_error(self.path, error) from error

    def close(self) -> None:
        self._file.close()


def encode_records(records: Iterable[Mapping[str, Any]]) -> bytes:
    """Return one line per record. Each starts with the CRC-32 of the rest of the line."""
    lines = []
    for record in records:
        text = json.dumps(record, separators=(",", ":"), allow_nan=False, ensure_ascii=False)
        # A file name or variable may hold bytes that are no UTF-8.
        body = text.encode(errors="replace")[1:]
        lines.append(_PREFIX % zlib.crc32(body) + body + b"\n")
    return b"".join(lines)


@dataclass
class Contents:
    """What a folder of journal files holds."""

    records: list[Record] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)
    """A message for each line that fails its checksum."""
    unfinished: list[str] = field(default_factory=list)
    """A message for each last line that is cut short, as a write that never ended leaves it."""


def segment_sizes(folder: Path) -> list[tuple[str, int]]:
    """Return what changes whenever a journal does."""
    try:
        return [(path.name, path.stat().st_size) for path in segments(folder) if path.is_file()]
    except OSError as error:
        raise read_error(folder, error) from error


@contextmanager
def without_collection() -> Iterator[None]:
    """Pause the cycle collector, which would walk a million new records again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_journal(folder: Path) -> Contents:
    """Read every record that is whole."""
    contents = Contents()
    for path in segments(folder):
        try:
            if not path.is_file():  # A pipe or device would never end.
                contents.damage.append(f"{path} is no regular file")
                continue
            with path.open("rb") as file:
                for number, line in enumerate(file, start=1):
                    if record := _decode(line.removesuffix(b"\n")):
                        contents.records.append(record)
                    else:
                        _salvage(contents, line, f"{path}, line {number}")
        except OSError as error:
            raise read_error(path, error) from error
    return contents


def _decode(line: bytes) -> Record | None:
    if line[:_PREFIX_LENGTH] != _PREFIX % zlib.crc32(line[_PREFIX_LENGTH:]):
        return None
    try:
        record: Record = from_json(line)
    except ValueError:
        return None
    return record


def _salvage(contents: Contents, line: bytes, place: str) -> None:
    """Note a bad line. Where the damaged byte was a line break, both records are still whole."""
    for piece in _RECORD_START.split(line.removesuffix(b"\n")):
        if record := _decode(piece) or _decode(piece[:-1]):
            contents.records.append(record)
    if line.endswith(b"\n"):
        contents.damage.append(f"{place} is damaged")
    else:
        contents.unfinished.append(f"{place} is cut short")
