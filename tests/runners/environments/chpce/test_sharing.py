"""Containers that several commands share: instances, and those of a launcher's ranks."""

import os
import signal
from contextlib import ExitStack

import pytest

from runners.environments.chpce.accounts import PATIENCE, alive, eventually, output, refusal

WHERE = "readlink /proc/self/ns/user; read line"


def containers(user, *commands):
    """Start commands at once, each with options and variables; count the containers."""
    with ExitStack() as stack:
        processes = [
            stack.enter_context(user.started(user.engine, *words, "--", "sh", "-c", WHERE, env=env))
            for words, env in commands
        ]
        found = [process.stdout.readline() for process in processes]
    assert all(line.startswith("user:") for line in found)
    return len(set(found))


def test_an_instance_keeps_its_state_until_it_is_stopped(user, instance):
    user.shell("echo kept >/tmp/state", "--enter", instance)
    assert user.shell("cat /tmp/state", "--enter", instance) == "kept"
    assert "already running" in refusal(user.run("--start", instance))
    keeper = int(output(user.run("--describe", instance)))
    with user.running("echo ready; read line", "--enter", instance) as process:
        output(user.run("--stop", instance))
        assert process.wait(PATIENCE) == -signal.SIGKILL
    eventually(lambda: not alive(keeper))
    assert "no instance named" in refusal(user.run("--enter", instance, "--", "true"))
    output(user.run("--start", instance))
    assert user.shell("ls /tmp", "--enter", instance) == ""


def test_a_killed_command_leaves_the_others_running(user, instance):
    script = "echo ready; read line; echo $line"
    with user.running(script, "--enter", instance) as survivor:
        with user.running(script, "--enter", instance) as victim:
            os.killpg(victim.pid, signal.SIGKILL)
        user.shell("true", "--enter", instance)
        assert survivor.communicate("still\n")[0] == "still\n"


def test_an_instance_is_its_owners_alone(user, ordinary, instance):
    done = ordinary.run("--enter", instance, "--", "echo", "entered")
    if user.uid == ordinary.uid:
        assert output(done) == "entered"
    else:
        assert "no instance named" in refusal(done)


def test_a_held_instance_ends_with_its_holder(user, name):
    with user.started(user.engine, "--hold", name) as holder:
        keeper = int(holder.stdout.readline())
        with user.running("echo ready; sleep 600", "--enter", name) as command:
            assert alive(keeper)
            holder.kill()
            assert command.wait(PATIENCE) == -signal.SIGKILL
            eventually(lambda: not alive(keeper))


def test_a_start_that_fails_frees_the_name(user, name):
    assert "cannot open /absent" in refusal(user.run("--root", "/absent", "--start", name))
    assert "no instance named" in refusal(user.run("--describe", name))


@pytest.mark.parametrize("bad", ["", "a/b", "a b", "x" * 65])
def test_bad_names_are_refused(ordinary, bad):
    assert "cannot name an instance" in refusal(ordinary.run("--start", bad))


def test_commands_that_start_at_once_share_one_container(user, name):
    assert containers(user, *[(("--join", name), {})] * 12) == 1


def test_commands_that_come_and_go_all_run(user, name):
    script = 'for i in 1 2 3 4; do (for j in $(seq 8); do "$@"; done) & done; wait'
    done = user.host("sh", "-c", script, "sh", user.engine, "--join", name, "--", "echo", "ran")
    assert (done.stdout, done.stderr) == ("ran\n" * 32, "")


def test_the_container_outlives_the_rank_that_made_it(user, name):
    script = "touch /tmp/$$; echo ready; read line; ls /tmp | wc -l"
    with (
        user.running(script, "--join", name) as first,
        user.running(script, "--join", name) as last,
    ):
        assert first.communicate("\n", timeout=PATIENCE)[0] == "2\n"
        assert last.communicate("\n", timeout=PATIENCE)[0] == "2\n"
    assert user.shell("ls /tmp", "--join", name) == ""


def test_only_ranks_of_one_step_with_equal_mounts_share(user, name):
    def rank(step, *words):
        return ("--join-ranks", *words), {"SLURM_JOB_ID": name, "SLURM_STEP_ID": step}

    assert containers(user, rank("0"), rank("0")) == 1
    assert containers(user, rank("0"), rank("1")) == 2
    assert containers(user, rank("0"), rank("0", "--ro-bind", "/etc", "/mnt")) == 2
    assert containers(user, *[(("--join-ranks",), {})] * 2) == 2
