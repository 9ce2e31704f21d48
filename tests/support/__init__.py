"""Helpers shared by the tests."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# `.ci/run` must end within 30 minutes on two cores, so there a few long tests do less.
BRIEF = bool(os.environ.get("CHPCE_BRIEF_TESTS"))
KILLS = 12 if BRIEF else 50


def missing(reason):
    """Skip on a user's machine. CI installs every packaged tool, so there it is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"CI must not skip this test: {reason}")
    pytest.skip(reason)


def require(*programs):
    for program in programs:
        if shutil.which(program) is None:
            missing(f"{program} is not installed")


def reference_file(name):
    """Return a file of the reference material beside the checkout, which is not distributed."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"the reference file {name} is not beside the checkout")
    return path
