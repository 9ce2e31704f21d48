"""Sliced rounds in every real runtime, also as an ordinary user."""

import os
import secrets
import signal

import pytest

from chpce_runners.jobs import Job, Layout, Step
from runners.environments.leftovers import command_lines, eventually
from runners.environments.node import start_node
from runners.execution.slices.turns import (
    BARE_METAL,
    WORKERS,
    assert_took_turns,
    job,
    probed,
    python,
    sliced,
)
from support.runtimes import CONTAINERS, ordinary_user, real_runtimes

pytestmark = pytest.mark.slow


def test_all_runtimes_take_turns_in_one_round(runtimes, call):
    specs = [runtimes.spec(name) for name in ("baremetal", "command", *CONTAINERS)]
    assert_took_turns(call(sliced, *((spec, WORKERS) for spec in specs)))


def test_an_ordinary_user_can_slice_them():
    with real_runtimes() as runtimes:
        specs = [runtimes.spec(name) for name in CONTAINERS if name != "docker"]
        account, variables = ordinary_user(runtimes)
        with start_node(variables, cwd="/", **account) as node:
            assert_took_turns(node.call(sliced, *((spec, WORKERS) for spec in specs)))


def test_mpi_ranks_run_in_turns_in_a_real_image(runtimes, call, image, ranks_program):
    ranks = Job(
        (Step((ranks_program.executable,), mpi=True),),
        ranks_program,
        Layout(2),
        turns="stop and continue",
    )
    specs = BARE_METAL, runtimes.spec("chpce", image=image, io="image")
    for outcome in call(sliced, *((spec, ranks) for spec in specs)):
        assert len(outcome.outputs["stdout"].splitlines()) == 2, outcome.reason


def test_the_start_up_counts_though_it_is_not_sliced(runtimes, call):
    _, docker = call(sliced, (BARE_METAL, job("true")), (runtimes.spec("docker"), job("true")))
    assert docker.status == "ok"
    assert docker.seconds > 0.05


def test_a_probe_finds_a_quota_that_a_daemon_sets(runtimes, call):
    outcome = call(probed, runtimes.spec("docker", args=("--cpus=0.5",)), job("true"))
    assert outcome.evidence["cpu_quota"] == 0.5


def test_a_killed_agent_leaves_nothing_stopped_in_docker(runtimes):
    word, docker = secrets.token_hex(8), runtimes.spec("docker")
    endless = python("import os\nos.fork()\nwhile True: pass", word)
    with start_node(runtimes.variables, start_new_session=True) as node:
        node.send(sliced, (docker, endless), (docker, endless))
        # Each side has the client, the gate and two processes.
        assert eventually(lambda: len(command_lines(word)) == 8, 120)
        os.killpg(node._process.pid, signal.SIGKILL)
        assert eventually(lambda: not command_lines(word))
