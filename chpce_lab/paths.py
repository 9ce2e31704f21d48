"""Expanding `~` in the paths that users give."""

import os
from pathlib import Path

from chpce_lab.errors import LabError


def expanded(path: str | os.PathLike[str]) -> Path:
    """Return a path with the home folder in place of a leading `~` or `~user`."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise LabError(f"{path} starts at an unknown home folder. Write it in full.") from None
