"""What an agent has started is removed even if the agent is killed."""

import os
import secrets
import subprocess
from pathlib import Path

import psutil
import pytest

from runners.environments.node import open_instance, shell, start_node, trial
from support.commands import wait_until


def having(word):
    return [p for p in psutil.process_iter(["cmdline"]) if word in (p.info["cmdline"] or ())]


@pytest.mark.parametrize(
    ("runtime", "with_guard"),
    [
        ("baremetal", False),
        ("baremetal", True),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [("docker", False), ("docker", True), ("podman", False), ("lxc", False)]
        ),
    ],
)
def test_the_guard_or_else_the_next_agent_removes_everything(
    runtimes, runtime, with_guard, tmp_path
):
    spec = runtimes.spec(runtime, **({} if runtime == "baremetal" else {"image": "host"}))
    word = f"600.{secrets.randbelow(10**9)}"
    job = shell(f"trap '' TERM; setsid sleep {word} & env -i sleep {word}; :")
    lock = {"CHPCE_NODE_LOCK": str(tmp_path / "lock")}
    with start_node(runtimes.variables | lock) as node:
        agent = psutil.Process(node.call(os.getpid))
        site = node.call(open_instance, spec, job)
        node.send(trial, job)
        wait_until(lambda: len(having(word)) == 2, 120)
        with start_node(runtimes.variables | lock) as other:
            other.call(os.getpid)
        assert len(having(word)) == 2, "a live agent's trial is left alone"
        for process in [agent.parent()] * with_guard + [agent]:
            process.kill()
    if with_guard:
        wait_until(lambda: not agent.is_running() or agent.status() == psutil.STATUS_ZOMBIE)
        assert site.work.exists()
        # The list, not the next agent's environment, says which daemon has the container.
        with start_node(lock | {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}) as node:
            node.call(os.getpid)
    wait_until(lambda: not having(word))
    assert not [path for path in (site.work, site.temporary, *tmp_path.iterdir()) if path.exists()]
    if runtime in ("docker", "podman"):
        variables = os.environ | runtimes.variables
        listed = subprocess.check_output([runtime, "ps", "--all"], env=variables, text=True)
        assert site.name not in listed


def test_a_list_that_others_may_write_is_ignored(tmp_path):
    (kept := tmp_path / "kept").mkdir()
    listed = Path(f"{tmp_path}/lock.agent-00000000")
    listed.write_text(f'["{kept}", "", {{}}]\n["cut sh')
    for mode, stays in [(0o666, True), (0o600, False)]:
        listed.chmod(mode)
        with start_node({"CHPCE_NODE_LOCK": str(tmp_path / "lock")}) as node:
            node.call(os.getpid)
        assert kept.exists() == stays
