"""Loading a file as text: decompression, encodings and size limits."""

import bz2
import codecs
import gzip
import lzma
import stat
import zlib
from collections.abc import Callable
from io import BufferedIOBase, BufferedReader, FileIO
from pathlib import Path
from typing import BinaryIO

from chpce_lab.errors import LabError

MOST_BYTES = 256 * 2**20
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")

_CHUNK = 2**16
_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], BufferedIOBase]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"BZh91": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
_CONTROL_BYTES = bytes([*range(7), *range(14, 27), *range(28, 32)])
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_ZIP = b"PK\x03\x04"


class Unreadable(LabError):
    """A file from which no result can be taken. The message does not repeat its name."""


def load(path: Path) -> bytes:
    """Return a file's bytes, decompressed. Binary files other than workbooks are refused."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("it is no regular file; save the output to one first")
        if status.st_size > MOST_BYTES:
            raise _too_large()
        with BufferedReader(FileIO(path), _CHUNK) as file:
            head = file.peek(8)
            opened = (start for magic, start in _DECOMPRESSORS.items() if head.startswith(magic))
            unpack = next(opened, None)
            return _bounded(unpack(file) if unpack else file)
    except OSError as error:
        if error.strerror:
            raise Unreadable(f"it cannot be read: {error.strerror}") from error
        raise Unreadable(f"its compression is damaged: {error}") from error
    except (zlib.error, lzma.LZMAError) as error:
        raise Unreadable(f"its compression is damaged: {error}") from error


def is_zip(content: bytes) -> bool:
    """Tell whether the content is a zip archive, as an Excel workbook is."""
    return content.startswith(_ZIP)


def decode(content: bytes) -> str:
    """Return text saved as UTF-8, as UTF-16 with a byte order mark, or as Windows-1252."""
    if is_zip(content):
        raise Unreadable("it is a zip archive or a workbook, not a tool's output")
    if content.startswith(_UTF16_MARKS):
        return content.decode("utf-16", errors="replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")


def _bounded(stream: BufferedIOBase) -> bytes:
    content = bytearray()
    try:
        while chunk := stream.read1(_CHUNK):
            if not content and _is_binary(chunk):
                raise Unreadable("it is binary, not text; unpack an archive first")
            content += chunk
            if len(content) > MOST_BYTES:
                raise _too_large()
    except EOFError:
        # Keep what a truncated archive holds. Its last run is reported as cut short.
        if not content:
            raise Unreadable("its compression is cut short") from None
    if not content.removeprefix(codecs.BOM_UTF8).strip():
        raise Unreadable("it is empty")
    return bytes(content)


def _is_binary(head: bytes) -> bool:
    if head.startswith((*_UTF16_MARKS, _ZIP)):
        return False
    if head[257:262] == b"ustar":
        return True
    sample = head[:1024]
    return len(sample) - len(sample.translate(None, _CONTROL_BYTES)) > len(sample) / 32


def _too_large() -> Unreadable:
    return Unreadable(f"it is larger than the limit of {MOST_BYTES >> 20} MiB; split it by run")
