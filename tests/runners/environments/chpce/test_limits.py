"""Affinity, and limits through control groups v1. test_guest.py has those of v2."""

import os
import re
import signal
from pathlib import Path

import pytest

from runners.environments.chpce.accounts import eventually, output, refusal

MIB = 2**20


@pytest.fixture
def delegate(user, name):
    """Make the user a group below the tests' own; return its folder and the engine's option."""
    made = []

    def delegate(controller):
        listing = Path("/proc/self/cgroup").read_text()
        own = re.search(rf"^\d+:(?:\w+,)*{controller}(?:,\w+)*:(.*)", listing, re.MULTILINE)
        parent = own and Path(f"/sys/fs/cgroup/{controller}{own[1]}")
        if not (parent and os.access(parent, os.W_OK)):
            pytest.skip(f"no v1 group with the {controller} controller is writable here")
        (parent / name).mkdir()
        made.append(user.own(parent / name))
        return parent / name, ("--cgroup", Path(own[1], name))

    yield delegate
    for folder in made:
        left = groups_in(folder)
        for group in (*left, folder):
            group.rmdir()
        assert not left


def groups_in(folder):
    return [path for path in folder.iterdir() if path.is_dir()]


def test_cpu_affinity(user, mode):
    cpu = max(os.sched_getaffinity(0))
    line = user.shell("grep Cpus_allowed_list /proc/self/status", "--cpus", cpu, *mode)
    assert line.split()[1] == str(cpu)


def test_memory_node_affinity(user, mode):
    if not Path("/proc/self/numa_maps").exists():
        pytest.skip("this kernel has no NUMA support")
    node = re.search(r"Mems_allowed_list:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    lines = user.shell("cat /proc/self/numa_maps", "--memory-nodes", node, *mode).splitlines()
    assert {line.split()[1] for line in lines} == {f"bind:{node}"}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--cpus 0-8191", "not all available"),
        ("--cpus 3-1", "a list such as"),
        ("--cpus 0,", "a list such as"),
        ("--cpus 99999999999999999999", "a list such as"),
        ("--memory-nodes 1023", "not all available|does not offer"),
        ("--pids-limit 5 --cgroup /absent", "delegated"),
    ],
)
def test_what_the_node_lacks_is_refused(ordinary, words, said):
    assert re.search(said, refusal(ordinary.run(*words.split(), "--", "true")))


@pytest.mark.parametrize("limit", ["--memory-limit", "--cpu-limit", "--pids-limit"])
def test_a_limit_without_a_delegated_group_is_refused(ordinary, limit):
    said = refusal(ordinary.run(limit, 10**6, "--cgroup", "/", "--", "echo", "ran"))
    assert "needs a delegated control group" in said
    assert "systemd-run" in said


def test_the_memory_limit_holds(user, delegate):
    _, group = delegate("memory")
    taking = ("dd", "if=/dev/zero", "of=/dev/null", "bs=32M", "count=1")
    assert user.run(*group, "--memory-limit", 16 * MIB, "--", *taking).returncode == -signal.SIGKILL
    assert user.run(*group, "--memory-limit", 64 * MIB, "--", *taking).returncode == 0


def test_the_cpu_limit_throttles(user, delegate):
    folder, group = delegate("cpu")
    with user.running("echo ready; while :; do :; done", *group, "--cpu-limit", 20) as process:
        (made,) = groups_in(folder)
        assert (made / "cpu.cfs_quota_us").read_text() == "2000\n"
        eventually(lambda: "nr_throttled 0" not in (made / "cpu.stat").read_text())
        process.terminate()
        process.wait()


def test_the_commands_of_an_instance_share_its_limit(user, delegate, name):
    _, group = delegate("pids")
    output(user.run(*group, "--pids-limit", 2, "--start", name))
    try:
        assert user.shell("env true; echo forked", "--enter", name) == "forked"
        with user.running("echo ready; read line", "--enter", name):
            done = user.run("--enter", name, "--", "sh", "-c", "echo began; env true; echo forked")
        assert done.stdout == "began\n"
        assert "fork" in done.stderr
    finally:
        output(user.run("--stop", name))


def test_the_group_of_a_killed_container_is_removed_by_the_next(user, delegate):
    folder, group = delegate("pids")
    options = (*group, "--pids-limit", 10)
    with user.running("echo ready; read line", *options) as process:
        (stale,) = groups_in(folder)
        os.killpg(process.pid, signal.SIGKILL)
    eventually(lambda: user.run(*options, "--", "true").returncode == 0 and not stale.exists())


def test_a_refused_container_leaves_no_group(user, delegate):
    folder, group = delegate("pids")
    done = user.run(*group, "--pids-limit", 10, "--cwd", "/absent", "--", "true")
    assert "/absent" in refusal(done)
    assert not groups_in(folder)
