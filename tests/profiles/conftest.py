import shutil
import subprocess
from pathlib import Path

import pytest

from support import require
from support.papi import require_papi

HERE = Path(__file__).parent


@pytest.fixture
def libpapi():
    return require_papi()


@pytest.fixture(scope="session")
def small_pmu_library(tmp_path_factory):
    require("cc")
    path = tmp_path_factory.mktemp("papi") / "libpapi.so"
    subprocess.run(["cc", "-shared", "-fPIC", HERE / "small_pmu.c", "-o", path], check=True)
    return path


@pytest.fixture
def small_pmu(small_pmu_library, monkeypatch):
    """Stand in for PAPI on a processor with two counters, which test machines seldom are."""
    monkeypatch.setenv("CHPCE_PAPI", str(small_pmu_library))


@pytest.fixture(scope="session")
def tau_bin():
    if not (found := shutil.which("tau_exec")):
        pytest.skip("TAU, which has no package, is not on PATH")
    return Path(found).parent


@pytest.fixture
def solver(monkeypatch):
    """Return the entry of a program whose `relax` works eight times as long if SLOW is set."""

    monkeypatch.chdir(HERE)

    def entry(*flags, compiler="cc", **more):
        require(compiler)
        return {
            "command": ["./solver"],
            "inputs": ["solver.c"],
            "build": [compiler, "-O1", *flags, "solver.c", "-o", "solver"],
            "metrics": {"elapsed": {"regex": r"elapsed (\S+)", "unit": "s", "better": "lower"}},
            **more,
        }

    return entry
