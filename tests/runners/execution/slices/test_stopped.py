"""Stopping and continuing programs on bare metal, through the real agent."""

import os
import secrets
import signal
import time

import psutil
import pytest

from chpce_runners.environments import EnvSpec, Settings
from chpce_runners.environments.command import CommandSettings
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
from support import require

SPIN = "import time\nwhile time.process_time() < {}: pass"


@pytest.fixture(scope="module")
def node():
    require("cc")
    with start_node({}) as started:
        yield started


def bare(*jobs):
    return [(BARE_METAL, each) for each in jobs]


def test_three_sides_take_turns_with_all_their_processes(node):
    assert_took_turns(node.call(sliced, *bare(WORKERS, WORKERS, WORKERS)))


def test_each_side_is_charged_only_its_own_turns(node):
    began = time.perf_counter()
    short, long = node.call(sliced, *bare(python(SPIN.format(0.1)), python(SPIN.format(0.2))))
    assert short.seconds + long.seconds < time.perf_counter() - began
    assert short.seconds > 0.1
    assert long.seconds > 0.2


def test_a_sleep_is_charged_in_full(node):
    naps = python("import time\nfor _ in range(5): time.sleep(0.04)")
    sleeper, _ = node.call(sliced, *bare(naps, python(SPIN.format(0.15))))
    assert sleeper.seconds > 0.19


def test_each_side_keeps_its_own_ending_and_output(node):
    jobs = (
        job("/bin/sh", "-c", "echo error: no mesh >&2; exit 3"),
        job("/bin/sh", "-c", "kill -SEGV $$"),
        job("no-such-program"),
        python("while True: pass", timeout=0.2),
        job("head", "-c", "3000000", "/dev/zero"),
    )
    failed, killed, missing, endless, talker = node.call(sliced, *bare(*jobs))
    assert failed.reason == "exit status 3: error: no mesh"
    assert killed.exit_code == -signal.SIGSEGV
    assert "cannot start no-such-program" in missing.reason
    assert (endless.status, endless.seconds <= 0.2) == ("timeout", True)
    assert (talker.status, len(talker.outputs["stdout"])) == ("ok", 3_000_000)


def test_the_sides_share_a_fresh_hash_seed_unless_one_is_set(node):
    show = job("/bin/sh", "-c", "echo $PYTHONHASHSEED")
    own = EnvSpec("baremetal", Settings(env={"PYTHONHASHSEED": "7"}))
    first, second, third = node.call(sliced, *bare(show, show), (own, show))
    (later,) = node.call(sliced, *bare(show))
    assert first.outputs["stdout"] == second.outputs["stdout"] != later.outputs["stdout"]
    assert third.outputs["stdout"] == b"7\n"


def test_a_wrapper_starts_the_program_itself(node):
    wrapper = EnvSpec("command", CommandSettings(prefix=("echo",)))
    (outcome,) = node.call(sliced, (wrapper, job("solver", "case.in")))
    assert outcome.outputs["stdout"] == b"solver case.in\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_ended_agent_leaves_no_process(number):
    require("cc")
    word = secrets.token_hex(8)
    endless = python("import os\nos.fork() or os.setsid()\nwhile True: pass", word)
    with start_node({}, start_new_session=True) as node:
        node.send(sliced, *bare(endless, endless))
        agent = psutil.Process(node._process.pid)
        assert eventually(lambda: len(command_lines(word)) == 6)  # A gate and two for each side.
        assert eventually(lambda: any(p.status() == "stopped" for p in agent.children(True)))
        os.killpg(agent.pid, number)
        assert eventually(lambda: not command_lines(word))


def test_a_probe_tells_waiting_from_working(node):
    working = node.call(probed, BARE_METAL, python(SPIN.format(0.2))).evidence
    waiting = node.call(probed, BARE_METAL, job("sleep", "0.2")).evidence
    assert working["waiting"] < 0.2 < 0.5 < waiting["waiting"]
    assert waiting["seconds"] > 0.2


def test_a_probe_sees_a_sleep_while_another_process_spins(node):
    script = "while :; do :; done & sleep 0.2"
    assert node.call(probed, BARE_METAL, job("/bin/sh", "-c", script)).evidence["waiting"] > 0.5


def test_a_probe_tells_the_working_set_from_the_memory(node):
    source = "import time\nidle, used = b'x' * 2**26, b'x' * 2**23\n"
    source += "end = time.process_time() + 0.4\nwhile time.process_time() < end: used.find(b'y')"
    found = node.call(probed, BARE_METAL, python(source)).evidence
    assert found["memory"] > 2**26
    assert 2**22 < found["working_set"] < 2**26


def test_a_killed_gate_and_agent_leave_nothing_stopped():
    require("cc")
    word = secrets.token_hex(8)
    endless = python("import os\nos.fork()\nwhile True: pass", word)
    with start_node({}, start_new_session=True) as node:
        node.send(sliced, *bare(endless, endless))
        agent = psutil.Process(node._process.pid)
        assert eventually(lambda: len(command_lines(word)) == 6)
        agent.suspend()  # No side gets another turn.
        gates = [p for p in agent.children(True) if p.name() == "chpce-gate"]
        programs = [p for gate in gates for p in gate.children(True)]
        assert eventually(lambda: all(p.status() == "stopped" for p in programs))
        for process in (*gates, agent):
            process.kill()
        assert eventually(lambda: not command_lines(word))
