import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from diagnosis.causes.planting import BARE, Pair, job
from runners.environments.node import start_node
from support import require
from support.runtimes import ordinary_user, real_runtimes

_WORKLOAD = Path(__file__).with_name("workload.c")


@pytest.fixture(scope="session")
def folder():
    """A folder that every user can read, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="causes-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="session")
def build(folder):
    require("cc")

    def build(name, *options, source=_WORKLOAD, compiler="cc"):
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        if not path.exists():
            subprocess.run([compiler, source, "-o", path, *options], check=True)
        return path

    return build


@pytest.fixture(scope="session")
def workload(build):
    return build("workload", "-fopenmp")


@pytest.fixture(scope="session")
def runtimes():
    with real_runtimes() as started:
        yield started


@pytest.fixture(scope="session")
def own_node():
    with start_node({}) as node:
        yield node


@pytest.fixture(scope="session")
def nobody():
    """An agent of an ordinary user, with that user's runtimes."""
    with real_runtimes() as started:
        account, variables = ordinary_user(started)
        with start_node(variables, cwd="/", **account) as node:
            yield node


@pytest.fixture(params=["own_node", pytest.param("nobody", marks=pytest.mark.slow)])
def node(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def plant(node, workload):
    def plant(slow, work=None, fast=BARE):
        return Pair(node, work or job(workload, "spin", 0.002), slow, fast)

    return plant


@pytest.fixture
def cpus():
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it needs two CPUs")
    return sorted(os.sched_getaffinity(0))
