"""Raw output: one gzip member per stream or file, many to a file."""

import gzip
import zlib
from collections.abc import Mapping
from pathlib import Path

from chpce_lab.errors import StoreError
from chpce_lab.store.journal import AppendOnlyFile

Spans = dict[str, tuple[int, int]]


def append_outputs(file: AppendOnlyFile, outputs: Mapping[str, bytes]) -> Spans:
    """Store a trial's output, and return the offset and length of each part."""
    spans, members = {}, bytearray()
    for name, content in outputs.items():
        member = gzip.compress(content, compresslevel=6, mtime=0) if content else b""
        spans[name] = (file.size + len(members), len(member))
        members += member
    if members:
        file.append(bytes(members))
    return spans


def read_outputs(path: Path, spans: Spans) -> dict[str, str]:
    """Return a trial's output as text."""
    outputs = {}
    try:
        with path.open("rb") as file:
            for name, (offset, length) in spans.items():
                file.seek(offset)
                member = file.read(length)
                if len(member) < length:
                    raise EOFError("the file is cut short")
                outputs[name] = gzip.decompress(member).decode(errors="replace")
    except (OSError, EOFError, zlib.error) as error:
        raise StoreError(
            f"The raw output in {path} cannot be read: {error}. "
            "The trial's values are in the journal, and are not affected."
        ) from error
    return outputs
