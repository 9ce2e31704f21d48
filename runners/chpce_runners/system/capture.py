"""Output of bounded size."""

import os
import re
from pathlib import Path

_LINE_BREAK = re.compile(rb"\r\n?|\n")
_CUT = re.compile(r"(?<![^\r\n])\[\d+ bytes left out\]\n")


def parts_of(text: str) -> list[str]:
    """Return the pieces of a capture's content around what was left out: one if it is whole."""
    return _CUT.split(text) if " bytes left out]" in text else [text]


class Capture:
    """Keeps the beginning and the end of a stream, where headers and results are."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._head = bytearray()
        self._tail = bytearray()
        self._seen = 0

    @classmethod
    def of_file(cls, path: Path, limit: int) -> "Capture":
        """Capture a file without reading the part that would be left out."""
        capture = cls(limit)
        with path.open("rb") as file:
            capture.add(file.read(capture._half))
            tail_start = max(file.tell(), os.fstat(file.fileno()).st_size - capture._half)
            capture._seen = file.seek(tail_start)
            capture.add(file.read(capture._half))
        return capture

    def add(self, chunk: bytes) -> None:
        """Append the next bytes of the stream."""
        self._seen += len(chunk)
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: -self._half]

    @property
    def truncated(self) -> bool:
        """Whether the middle of the stream was left out."""
        return self._seen > len(self._head) + len(self._tail)

    def content(self) -> bytes:
        """Return what was kept, with a note in place of what was left out."""
        if not self.truncated:
            return bytes(self._head + self._tail)
        # Only whole lines stay: half a number must not be read as a result.
        # A progress bar ends its lines with a carriage return.
        head = self._head[: max(map(self._head.rfind, (b"\n", b"\r"))) + 1]
        first_break = _LINE_BREAK.search(self._tail)
        tail = self._tail[first_break.end() :] if first_break else b""
        note = f"[{self._seen - len(head) - len(tail)} bytes left out]\n"
        return bytes(head + note.encode() + tail)
