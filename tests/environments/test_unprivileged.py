"""The runtimes without a daemon, as the ordinary user who runs them on a cluster."""

import json
import os
import pwd
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from chpce_runners.jobs import Job, Layout, Step
from environments.node import output, run_once, start_node
from support import ROOT
from support.runtimes import CONTAINERS, real_runtimes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def user(image, ranks_program):
    """Yield `nobody`'s own runtimes and agent. Its folder holds the image and the program."""
    if os.geteuid() != 0:
        pytest.skip("the other tests already run as an ordinary user")
    nobody = pwd.getpwnam("nobody")
    account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "cwd": "/"}
    readable = ["test", "-r", ROOT / "tests/conftest.py", "-a", "-x", sys.executable]
    if subprocess.run(readable, **account).returncode:
        pytest.skip("other users cannot read this checkout or its Python")
    with real_runtimes() as runtimes:
        home = runtimes.folder
        shutil.copytree(image, home / "image", symlinks=True)
        shutil.copy2(ranks_program.executable, home / "ranks")
        (home / "run").mkdir(mode=0o700)
        subprocess.run(["chown", "-R", f"{nobody.pw_uid}:{nobody.pw_gid}", home], check=True)
        own = {
            "HOME": str(home),
            "PATH": ":".join(f for f in os.get_exec_path() if not f.startswith("/root")),
            "XDG_RUNTIME_DIR": f"{home}/run",
            "CHPCE_CACHE": f"{home}/cache",
            "CHPCE_STAGE": f"{home}/staged",
        }
        with start_node(runtimes.variables | own, **account) as node:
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
