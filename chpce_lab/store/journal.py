"""Append-only files of checksummed JSON lines.

Each file is only ever written by one process. This keeps a store safe on NFS and Lustre, where
appends from several clients can interleave and locks may be disabled.
"""

import gc
import gzip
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

from chpce_lab.store.field_types import fault_of
from chpce_lab.store.folder import make_folders, read_error, segments, sync_folder, write_error
from chpce_lab.store.reads import recorded

Record = dict[str, Any]

_ENCODER = json.JSONEncoder(
    separators=(",", ":"), allow_nan=False, ensure_ascii=False, check_circular=False
)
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
        """Append bytes, and return once they are on the disk."""
        remaining = memoryview(data)
        try:
            while remaining:
                written = self._file.write(remaining)
                self.size += written
                remaining = remaining[written:]
            os.fsync(self._file.fileno())
        except OSError as error:
            raise write_error(self.path, error) from error

    def is_in_place(self) -> bool:
        """Tell whether the path still leads to this file. Writing to a deleted one succeeds."""
        try:
            return os.path.samestat(os.fstat(self._file.fileno()), self.path.stat())
        except OSError:
            return False

    def close(self) -> None:
        """Close the file."""
        self._file.close()


def encode_records(records: Iterable[Mapping[str, Any]]) -> bytes:
    """Return one line per record. Each starts with the CRC-32 of the rest of the line."""
    lines = []
    for record in records:
        text = _ENCODER.encode(record)
        # A file name or environment variable may hold bytes that are not UTF-8.
        body = text.encode(errors="replace")[1:]
        lines.append(_PREFIX % zlib.crc32(body) + body + b"\n")
    return b"".join(lines)


@dataclass
class JournalContents:
    """What a folder of journal files holds."""

    records: list[Record] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)
    """A message for each line that fails its checksum, or whose fields cannot be used."""
    unfinished: list[str] = field(default_factory=list)
    """A message for each last line that an interrupted write cut short."""


@recorded
def segment_sizes(folder: Path) -> list[tuple[str, int]]:
    """Return the name and size of each of a journal's files, by which a change is detected."""
    try:
        return [(path.name, path.stat().st_size) for path in segments(folder) if path.is_file()]
    except OSError as error:
        raise read_error(folder, error) from error


@contextmanager
def without_collection() -> Iterator[None]:
    """Pause the garbage collector, which would repeatedly scan a large journal's records."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_journal(folder: Path) -> JournalContents:
    """Read a journal's intact records, and note the lines that are not intact."""
    contents = JournalContents()
    for path in segments(folder):
        try:
            if not path.is_file():  # Reading a pipe or a device could block forever.
                contents.damage.append(f"{path} is no regular file")
                continue
            with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
                for number, line in enumerate(file, start=1):
                    if not (record := _decode(line.removesuffix(b"\n"))):
                        _salvage(contents, line, f"{path}, line {number}")
                    elif fault := fault_of(record):
                        contents.damage.append(f"{path}, line {number} {fault}")
                    else:
                        contents.records.append(record)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            contents.damage.append(f"{path} is damaged, and a part of it cannot be unpacked")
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


def _salvage(contents: JournalContents, line: bytes, place: str) -> None:
    """Note a bad line. If only a line break was damaged, recover the records around it."""
    for piece in _RECORD_START.split(line.removesuffix(b"\n")):
        if (record := _decode(piece) or _decode(piece[:-1])) and not fault_of(record):
            contents.records.append(record)
    if line.endswith(b"\n"):
        contents.damage.append(f"{place} is damaged")
    else:
        contents.unfinished.append(f"{place} is cut short")
