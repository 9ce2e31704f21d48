"""Timing regions of Python code with TAU, through its own module `pytau`."""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from chpce_lab.errors import LabError


@contextmanager
def region(name: str) -> Iterator[None]:
    """Time a block, or as a decorator a function, under this name. Regions may be nested."""
    if not name.strip() or not name.isprintable() or "=>" in name:
        raise LabError(f"{name!r} cannot name a region. Use one line of text without '=>'.")
    pytau, timer = _pytau(), _timer(name)
    pytau.start(timer)
    try:
        yield
    finally:
        pytau.stop()


def save_regions() -> Path:
    """Write the profile so far, as TAU does at exit, and return its folder for `read_profile`.

    The folder is PROFILEDIR as it was before the first region, or else the working folder.
    """
    _pytau().dbDump("profile")
    return _folder().absolute()


@cache
def _folder() -> Path:
    return Path(os.environ.get("PROFILEDIR", "."))


@cache
def _pytau() -> Any:
    _folder().mkdir(parents=True, exist_ok=True)
    try:
        return importlib.import_module("pytau")
    except ImportError as error:
        raise LabError(
            f"TAU's module pytau cannot be imported: {error}. Use a TAU that is configured with "
            "-python for this Python, and put its lib/shared-*python* folder on PYTHONPATH."
        ) from error


@cache
def _timer(name: str) -> Any:
    return _pytau().profileTimer(name)
