"""The package as a user gets it: in a clean venv, outside the checkout, without root."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support import ROOT, missing

SYSTEM_PYTHON = "/usr/bin/python3"
NOBODY = 65534

pytestmark = pytest.mark.slow


def run(*argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def home():
    """A folder with the wheel installed in `venv`. pytest's own folders are closed to others."""
    check = [SYSTEM_PYTHON, "-c", "import sys, ensurepip; sys.exit(sys.version_info < (3, 11))"]
    if not shutil.which(SYSTEM_PYTHON) or subprocess.run(check, capture_output=True).returncode:
        missing("the system has no Python 3.11 or newer with venv")
    with tempfile.TemporaryDirectory(prefix="chpce ü ") as name:
        folder = Path(name)
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
        run(SYSTEM_PYTHON, "-m", "venv", folder / "venv")
        # Compiling only what gets imported saves a minute.
        pip = [folder / "venv/bin/python", "-m", "pip", "install", "--no-compile"]
        run(*pip, *folder.glob("*.whl"))
        if os.geteuid() == 0:
            run("chown", "-hR", f"{NOBODY}:{NOBODY}", folder)
        yield folder


def as_user(home, *argv):
    identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    variables = {"HOME": str(home), "PATH": "/usr/bin:/bin", "COLUMNS": "120"}
    return run(home / "venv/bin" / argv[0], *argv[1:], cwd=home, env=variables, **identity)


def test_the_demo_and_the_report_work(home):
    demo = as_user(home, "chpce", "demo", "--budget", "40s")
    assert "Skipped" not in demo.stderr
    assert "micro-stream triad" in demo.stdout
    assert (home / "demo/report/index.html").as_uri() in demo.stdout
    as_user(home, "chpce", "report", "--store", "demo", "--out", "demo/report")
    assert len(list(home.glob("demo/report/**/*.pdf"))) > 5


def test_the_wheel_carries_more_than_python(home):
    (packages,) = home.glob("venv/lib/python*/site-packages")
    for pattern in (
        "chpce_lab/py.typed",
        "chpce_runners/py.typed",
        "chpce_lab-*/licenses/LICENSE",
        "chpce_lab/_shipped/notebooks/00_explore.ipynb",
        "chpce_lab/_shipped/data/sample/store.json",
    ):
        assert list(packages.glob(pattern)), pattern
