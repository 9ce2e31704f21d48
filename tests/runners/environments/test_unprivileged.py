"""The runtimes without a daemon, as the ordinary user who runs them on a cluster."""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from chpce_lab.diagnosis.observed import read_observation
from chpce_runners.execution.observing import run_observed
from chpce_runners.jobs import Job, Layout, Step
from runners.environments.node import output, run_once, shell, start_node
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
def test_two_observed_ranks_run_and_their_files_come_out(name, real, user, ranks_program):
    runtimes, node = user
    program = replace(ranks_program, executable=str(runtimes.folder / "ranks"))
    steps = Step(("/bin/cp", "in", "out"), measured=False), Step((program.executable,), mpi=True)
    job = Job(steps, program, Layout(2), {"in": b"x"}, ("out",), timeout=300)
    settings = {"image": str(runtimes.folder / "image"), "io": "image"} if real else {}
    outcome = run_observed(partial(node.call, run_once, runtimes.spec(name, **settings)), job, "k")
    assert sorted(json.loads(line)["copied"] for line in output(outcome).splitlines()) == [10, 11]
    assert outcome.outputs["out"] == b"x"
    ranks = read_observation(outcome.outputs, outcome.seconds).ranks
    assert [(rank.main.name, bool(rank.main.libraries)) for rank in ranks] == [("ranks", True)] * 2


def test_a_setuid_program_keeps_its_privileges(user):
    runtimes, node = user
    program = Path(shutil.copy("/usr/bin/id", runtimes.folder))
    program.chmod(0o4755)
    run = partial(node.call, run_once, runtimes.spec("baremetal"))
    if output(run(shell('"$1" -u', program))).split() != ["0"]:
        pytest.skip("this machine ignores setuid there")
    assert output(run_observed(run, shell('[ "$("$1" -u)" = 0 ] && echo root', program), "k"))
