"""Saying where a file is damaged."""

from chpce_lab.readers.files import Unreadable


def damaged(name: str, line: int, why: str) -> Unreadable:
    """Return the error for a line of a file. `name` is empty where the caller adds it."""
    return Unreadable(f"{f'{name}, ' if name else ''}line {line}: {why}")


def shown(line: str) -> str:
    """Return a line as a message can quote it."""
    return repr(line.strip()[:80])
