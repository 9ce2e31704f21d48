"""Causes that a real runtime's own options plant, and the options that remove them."""

import os
import re
import subprocess
from contextlib import ExitStack

import pytest

from chpce_runners.environments import RUNTIMES
from diagnosis.causes.planting import BARE, Pair, job
from runners.environments.node import start_node
from support import require
from support.commands import CHPCE
from support.images import make_root

pytestmark = pytest.mark.slow

QUOTA, MEMORY = "quota:CPU quota", "memory-limit:memory limit"
CPUS, SHM = "affinity:allowed CPUs (cpuset or affinity)", "shm:size of /dev/shm"
SECCOMP, NETWORK = "system-calls:seccomp filter", "network:network path"


@pytest.fixture
def contained(runtimes, workload, folder):
    if os.geteuid():
        pytest.skip("only root may make control groups here")
    with ExitStack() as stack:

        def contained(runtime, work=None, **settings):
            slow = runtimes.entry(runtime, binds=[str(folder)], **settings)
            node = stack.enter_context(start_node(runtimes.variables))
            return Pair(node, work or job(workload, "spin", 0.002), slow, BARE)

        yield contained


@pytest.mark.parametrize("runtime", ["podman", "docker"])
def test_oci_options(contained, cpus, runtime):
    args = ["--cpus", "0.5", f"--cpuset-cpus={cpus[0]}", "--shm-size=1m", "--memory=256m"]
    pair = contained(runtime, args=[*args, "--ulimit=nofile=99:99"], network="none")
    flags = {
        QUOTA: "leave out --cpus=0.5",
        CPUS: f"leave out --cpuset-cpus={cpus[0]}",
        MEMORY: "leave out --memory=256m",
        SHM: f"--shm-size={pair.sides['fast'].main.shm.size}",
        SECCOMP: "--security-opt=seccomp=unconfined",
        NETWORK: "--network=host",
        "rlimit:rlimit nofile": "--ulimit=nofile={}:{}".format(
            *pair.sides["fast"].main.rlimits["nofile"]
        ),
    }
    assert {key: pair[key].remedy.flag for key in flags} == flags
    # To the tests' Docker daemon, the host's network is a namespace too.
    assert pair.left_after_undoing(flags) == [NETWORK] * (runtime == "docker")


def test_chpce_s_settings(contained, cpus):
    pair = contained("chpce", cpu_limit=0.5, cpus=cpus[0], memory_limit="256M")
    assert pair[QUOTA].remedy.study == "cpu_limit: null"
    assert pair.left_after_undoing([QUOTA, CPUS, MEMORY]) == []


def test_a_sif_file_is_unpacked(contained, runtimes, workload, tmp_path):
    require("apptainer")
    root, image = make_root(tmp_path / "root", ["sh", "echo", workload]), tmp_path / "image.sif"
    variables = os.environ | runtimes.variables
    subprocess.run(["apptainer", "-q", "build", image, root], env=variables, check=True)
    pair = contained("apptainer", image=str(image), args=["--userns"])
    found = pair["filesystem:filesystem of the image"]
    assert (found.remedy.study, found.remedy.flag) == ("unpack: true", "--unsquash")
    assert pair.left_after_undoing([found.key]) == []


@pytest.mark.parametrize("name", ["podman", "docker", "apptainer", "charliecloud", "chpce"])
def test_the_tool_has_every_option_that_its_runtime_declares(runtimes, name):
    runtimes.entry(name)
    commands = {"apptainer": ["apptainer", "exec"], "charliecloud": ["ch-run"]}
    argv = [*(commands | {"chpce": [CHPCE, "exec"]}).get(name, [name, "run"]), "--help"]
    variables = os.environ | runtimes.variables | {"USER": "tester", "COLUMNS": "200"}
    manual = subprocess.check_output(argv, env=variables, text=True)
    options = RUNTIMES[name].declared_options.values()
    words = {word.split("=")[0] for each in options for word in (each.flag, *each.aliases) if word}
    # Podman's --runtime is an option of all its commands.
    unknown = [word for word in words if not re.search(rf"(?<![\w-]){word}", manual)]
    assert unknown == ["--runtime"] * (name == "podman")


@pytest.mark.parametrize("runtime", ["chpce", "podman", "apptainer"])
def test_an_ordinary_user_s_container(nobody, runtimes, runtime):
    variables = {"SOLVER_CHECKS": "1", "LD_PRELOAD": "libresolv.so.2"}
    slow = runtimes.entry(runtime, env=variables, changes=["thp off"])
    pair = Pair(nobody, job("/bin/true"), slow, BARE)
    keys = ["variable:SOLVER_CHECKS", "preload:preloaded library libresolv.so.2"]
    assert pair.left_after_undoing([*keys, "huge-pages:transparent huge pages"]) == []
