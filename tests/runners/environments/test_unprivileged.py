"""The runtimes without a daemon, as the ordinary user who runs them on a cluster."""

import json
import shutil
from dataclasses import replace

import pytest

from chpce_runners.jobs import Job, Layout, Step
from runners.environments.node import output, run_once, start_node
from support.runtimes import CONTAINERS, ordinary_user, real_runtimes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def user(image, ranks_program):
    """Yield `nobody`'s own runtimes and agent. Its folder holds the image and the program."""
    with real_runtimes() as runtimes:
        shutil.copytree(image, runtimes.folder / "image", symlinks=True)
        shutil.copy2(ranks_program.executable, runtimes.folder / "ranks")
        account, variables = ordinary_user(runtimes)
        with start_node(variables, cwd="/", **account) as node:
            yield runtimes, node


@pytest.mark.parametrize("real", [False, True], ids=["host", "image"])
@pytest.mark.parametrize("name", [name for name in CONTAINERS if name not in ("docker", "chpce")])
def test_two_ranks_run_and_their_files_come_out(name, real, user, ranks_program):
    runtimes, node = user
    program = replace(ranks_program, executable=str(runtimes.folder / "ranks"))
    steps = Step(("/bin/cp", "in", "out"), measured=False), Step((program.executable,), mpi=True)
    job = Job(steps, program, Layout(2), {"in": b"x"}, ("out",), timeout=300)
    settings = {"image": str(runtimes.folder / "image"), "io": "image"} if real else {}
    outcome = node.call(run_once, runtimes.spec(name, **settings), job)
    assert sorted(json.loads(line)["copied"] for line in output(outcome).splitlines()) == [10, 11]
    assert outcome.outputs["out"] == b"x"
