"""Errors that a user can act on. The command line and notebooks show them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class LabError(ValueError):
    """Bad input. The message names the cause and the remedy."""

    def _render_traceback_(self) -> list[str]:
        """Return what IPython shows in place of a traceback. The cell still fails."""
        return [f"{type(self).__name__}: {self}", *getattr(self, "__notes__", ())]


class StudyError(LabError):
    """A study that cannot be run as written."""


class EntryError(StudyError):
    """A mistake in one entry of a study. `path` has the keys and list positions that lead to it."""

    def __init__(self, path: tuple[str | int, ...], message: str) -> None:
        super().__init__(message)
        self.path = path


class StoreError(LabError):
    """A store that cannot be read or written."""


class SelectionError(LabError):
    """The selected results do not exist, or do not fit one dataset."""


class ClusterError(LabError):
    """The nodes cannot be reached or stopped answering."""


class CommandFailed(LabError):
    """A command that `ab` compares did not succeed."""


def suggest(name: str, valid: Iterable[object]) -> str:
    """Return the remedy for a mistyped name: the nearest valid spelling, or all of them.

    >>> suggest("repeets", ["repeats", "threads"])
    "Did you mean 'repeats'?"
    """
    by_lower_case = {str(choice).lower(): str(choice) for choice in valid}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    if not by_lower_case:
        return "There are none."
    return f"Choose from: {', '.join(sorted(by_lower_case.values()))}."
