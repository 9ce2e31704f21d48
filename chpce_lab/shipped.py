"""The notebooks and data that come with the package."""

from pathlib import Path
from typing import Literal

from chpce_lab.errors import LabError

_PACKAGE = Path(__file__).resolve().parent


def shipped(name: Literal["notebooks", "data"]) -> Path:
    """Return a shipped folder: inside the package in a wheel, beside it in a checkout."""
    for folder in (_PACKAGE / "_shipped" / name, _PACKAGE.parent / name):
        if folder.is_dir():
            return folder
    raise LabError(f"This installation has no {name} folder. Install chpce-lab again.")
