"""Raw output: one gzip member per stream or file, many to a file."""

import gzip
import zlib
from collections.abc import Mapping
from pathlib import Path

from chpce_lab.errors import StoreError

Spans = dict[str, tuple[int, int]]

# More than any trial or import stores. It keeps an untrusted store from filling the memory.
_MAX_BYTES = 2**30
_GZIP_WINDOW = 16 + zlib.MAX_WBITS


def pack(outputs: Mapping[str, bytes], level: int = 6) -> dict[str, bytes]:
    """Return each part of a trial's output as a gzip member."""
    return {
        name: gzip.compress(content, compresslevel=level, mtime=0) if content else b""
        for name, content in outputs.items()
    }


def read_members(path: Path, spans: Spans) -> dict[str, bytes]:
    """Return a trial's output as it is stored."""
    members: dict[str, bytes] = {}
    try:
        if not any(length for _, length in spans.values()):
            return dict.fromkeys(spans, b"")
        if not path.is_file():
            raise ValueError("there is no such file")
        with path.open("rb") as file:
            size = file.seek(0, 2)
            if sum(length for _, length in spans.values()) > size:
                raise ValueError("the file is cut short")
            for name, (offset, length) in spans.items():
                if min(offset, length) < 0 or offset + length > size:
                    raise ValueError("the file is cut short")
                file.seek(offset)
                members[name] = file.read(length)
    except (OSError, ValueError, TypeError) as error:
        raise _unreadable(path, error) from error
    return members


def read_outputs(path: Path, spans: Spans) -> dict[str, str]:
    """Return a trial's output as text."""
    contents = unpack(path, read_members(path, spans))
    return {name: content.decode(errors="replace") for name, content in contents.items()}


def unpack(path: Path, members: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the content of gzip members, or raise StoreError if one from `path` is damaged."""
    outputs, room = {}, _MAX_BYTES
    for name, member in members.items():
        unpacker = zlib.decompressobj(_GZIP_WINDOW)
        try:
            content = unpacker.decompress(member, room + 1)
        except zlib.error as error:
            raise _unreadable(path, error) from error
        if (room := room - len(content)) < 0:
            raise _unreadable(path, f"it unpacks to more than {_MAX_BYTES >> 20} MiB")
        if member and not unpacker.eof:
            raise _unreadable(path, "it is damaged")
        outputs[name] = content
    return outputs


def _unreadable(path: Path, cause: object) -> StoreError:
    return StoreError(
        f"The raw output in {path} cannot be read: {cause}. "
        "The trial's values are in the journal, and are not affected."
    )
