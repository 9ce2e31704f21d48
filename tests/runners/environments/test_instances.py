"""Long-running instances, and what is seen and left when a study is stopped."""

import secrets
from pathlib import Path

import psutil
import pytest

from chpce_runners.execution.scratch import plan_site
from runners.environments.leftovers import command_lines, eventually, leftovers
from runners.environments.node import (
    close_instance,
    open_instance,
    output,
    outside_processes,
    run_once,
    shell,
    start_node,
    trial,
)
from support.runtimes import CONTAINERS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["docker", "podman", "apptainer", "lxc"])
def test_commands_enter_one_resident_instance(name, runtimes, image):
    spec = runtimes.spec(name, image=image, env={"WORD": "a b"})
    job = shell('readlink /proc/self/ns/mnt; cat given; echo "$WORD"', files={"given": b"given\n"})
    with start_node(runtimes.variables) as node:
        site = node.call(open_instance, spec, job, True)
        try:
            processes = list(map(psutil.Process, node.call(outside_processes)))
            namespace, *rest = output(node.call(trial, job)).splitlines()
            assert rest == ["given", "a b"]
            assert namespace in [_mount_namespace(process) for process in processes]
            assert node.call(trial, shell("exit 3")).exit_code == 3
        finally:
            node.call(close_instance)
        assert eventually(lambda: not any(process.is_running() for process in processes))
    assert eventually(lambda: not leftovers(site, name, runtimes.variables))


@pytest.mark.parametrize("name", CONTAINERS)
def test_no_command_line_shows_a_secret_and_a_stopped_study_leaves_nothing(
    name, runtimes, tmp_path
):
    secret, nap = secrets.token_hex(), f"86400.{secrets.randbelow(10**9)}"
    spec = runtimes.spec(name, env={"STUDYS_TOKEN": secret, "LINES_TOKEN": f"a\n{secret}"})
    script = 'trap exit TERM; sleep "$1" & touch started; wait'
    with start_node(runtimes.variables | {"USERS_TOKEN": secret}) as node:
        node.send(run_once, spec, shell(script, nap, workdir=str(tmp_path), timeout=300))
        [started] = eventually(lambda: list(tmp_path.glob("*/*/started")), 120)
        assert command_lines(nap)
        assert command_lines(secret) == []
    site = plan_site(shell("", workdir=str(tmp_path)), started.parents[1].name)
    place = site, spec.runtime, runtimes.variables
    assert eventually(lambda: not leftovers(*place)), leftovers(*place)
    assert command_lines(nap) == []


def _mount_namespace(process):
    return str(Path(f"/proc/{process.pid}/ns/mnt").readlink())
