"""Streams, signals, exit status, and what is left afterwards."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from chpce_runners.execution.startup import descendants
from runners.environments.chpce.accounts import PATIENCE, alive, eventually, output

# One child in a session of its own, and one orphan.
LITTER = "setsid sleep 600 & (sleep 600 &); echo ready; read line"


@pytest.fixture(scope="session")
def counter(public):
    source = Path(__file__).with_name("signals.c")
    subprocess.run(["cc", source, "-o", public / "signals"], check=True)
    return public / "signals"


def test_streams_and_arguments_pass_through(user, mode):
    words = ["", "a b", "--", "--root", "$HOME", "line\nbreak", "é"]
    script = 'cat; printf "<%s>" "$@"; echo problem >&2'
    done = user.run(*mode, "--", "sh", "-c", script, "sh", *words, stdin="in")
    assert (done.stdout, done.stderr) == ("in" + "".join(f"<{w}>" for w in words), "problem\n")


def test_a_closed_stream_stays_closed(user):
    script = """exec "$0" -- sh -c 'test -e /proc/$$/fd/0 || echo closed' <&-"""
    assert output(user.host("sh", "-c", script, user.engine)) == "closed"


def test_the_exit_status_passes_through(user, mode):
    for script, status in [("exit 0", 0), ("exit 3", 3), ("exit 255", 255)]:
        assert user.run(*mode, "--", "sh", "-c", script).returncode == status
    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV):
        assert user.run(*mode, "--", "sh", "-c", f"kill -{number} $$").returncode == -number
    assert user.run(*mode, "--", "absent").returncode == 127
    assert user.run(*mode, "--", "/etc/passwd").returncode == 126


def test_signals_reach_the_command(user, mode):
    numbers = [signal.SIGHUP, signal.SIGUSR1, signal.SIGTERM, signal.SIGXCPU, signal.SIGRTMIN + 1]
    traps = "".join(f"trap 'echo {number:d}' {number:d}; " for number in numbers)
    with user.running(f"{traps} sleep 600 & echo ready; until wait; do :; done", *mode) as process:
        for number in numbers:
            process.send_signal(number)
            assert process.stdout.readline() == f"{number:d}\n"
        process.send_signal(signal.SIGALRM)
        assert process.wait(PATIENCE) == -signal.SIGALRM


def test_a_signal_for_the_process_group_arrives_once(user, mode, counter):
    with user.running(f"exec {counter}", *mode) as process:
        os.killpg(process.pid, signal.SIGRTMIN)
        process.send_signal(signal.SIGRTMAX)
        assert process.stdout.readline() == "1\n"


def test_job_control_stops_and_continues_the_command(user, mode):
    def stopped():
        states = [
            Path(f"/proc/{pid}/stat").read_text().split()[2] for pid in (process.pid, command)
        ]
        return states == ["T", "T"]

    with user.running("echo ready; read line; echo $line", *mode) as process:
        command = descendants(process.pid)[-1]
        os.killpg(process.pid, signal.SIGTSTP)
        eventually(stopped)
        os.killpg(process.pid, signal.SIGCONT)
        assert process.communicate("on\n", timeout=PATIENCE)[0] == "on\n"


def test_blocked_and_ignored_signals_are_the_callers(user, mode):
    prefix = ("env", "--ignore-signal=HUP,CHLD", "--block-signal=USR2")
    question = ("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status")
    inside = user.host(*prefix, user.engine, *mode, "--", *question)
    assert output(inside) == output(user.host(*prefix, *question))


def test_nothing_outlives_the_command(user, mode):
    with user.running(LITTER, *mode) as process:
        family = descendants(process.pid)
        assert len(family) >= 4
        process.stdin.close()
        process.wait(PATIENCE)
        assert not any(map(alive, family))


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_nothing_outlives_a_killed_engine(user, mode, kill):
    with user.running(LITTER, *mode) as process:
        family = descendants(process.pid)
        assert len(family) >= 4
        kill(process.pid, signal.SIGKILL)
        eventually(lambda: not any(map(alive, family)))
