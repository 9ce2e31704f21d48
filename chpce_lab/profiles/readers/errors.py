"""Error messages for damaged files."""

from chpce_lab.readers.files import Unreadable


def damaged(name: str, line: int, why: str) -> Unreadable:
    """Return the error for a line of a file. Leave `name` empty if the caller adds it."""
    return Unreadable(f"{f'{name}, ' if name else ''}line {line}: {why}")


def quoted(line: str) -> str:
    """Return a line shortened and quoted, for an error message."""
    return repr(line.strip()[:80])
