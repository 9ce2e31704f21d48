"""Imports run one way. The layers are import-linter's contracts in pyproject.toml."""

import subprocess
import sys
from pathlib import Path

from support import ROOT


def test_the_contracts_are_kept():
    argv = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
