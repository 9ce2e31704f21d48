"""Each setting of the container runtimes, on the real ones."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from chpce_runners.errors import Unavailable
from chpce_runners.execution.block import probe_environment
from chpce_runners.images import resolve_image
from runners.environments.node import output, run_once, shell
from support import require
from support.images import MARKER, MARKER_TEXT
from support.runtimes import CONTAINERS

pytestmark = pytest.mark.slow

# An option of each runtime, and a script that prints `given` only with it.
ARGUMENTS = {
    "docker": (("--hostname", "given"), "uname -n"),
    "podman": (("--hostname", "given"), "uname -n"),
    "apptainer": (("--env", "WORD=given"), "echo $WORD"),
    "apptainer-instance": (("--hostname", "given"), "uname -n"),
    "lxc": (("--define", "lxc.uts.name=given"), "uname -n"),
    "charliecloud": (("--set-env=WORD=given",), "echo $WORD"),
}
MOUNTED = {
    "chpce": "read-only bind of a folder",
    "docker": " layers",
    "podman": "overlay layers",
    "apptainer": "sandbox folder",
    "apptainer-instance": "sandbox folder",
    "lxc": "read-only binds on a writable folder",
    "charliecloud": "read-only folder",
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_extra_arguments_reach_the_runtime(name, runtimes, call):
    args, script = ARGUMENTS[name]
    assert output(call(run_once, runtimes.spec(name, args=args), shell(script))) == "given\n"


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_wrong_argument_is_reported_with_a_remedy(name, runtimes, call):
    with pytest.raises(Unavailable, match="no-such-option") as caught:
        call(probe_environment, runtimes.spec(name, args=("--no-such-option",)))
    assert name == "chpce" or "`args:`" in caught.value.remedy


@pytest.mark.parametrize("name", CONTAINERS)
def test_provenance_has_the_one_digest_and_how_it_was_mounted(name, runtimes, call, image):
    runtime = call(probe_environment, runtimes.spec(name, image=image))
    assert runtime.identity == resolve_image(image).digest
    assert runtime.details["mounted"].endswith(MOUNTED[name])
    assert any(map(str.isalnum, runtime.version))
    assert not runtime.emulated


@pytest.mark.parametrize("real", [False, True], ids=["host", "image"])
@pytest.mark.parametrize("name", CONTAINERS)
def test_io_in_the_image_and_on_binds(name, real, runtimes, call, image, tmp_path):
    """The trial also sees its scratch folder through a bind, which shows where its writes go."""
    for folder in ("work", "data"):
        (tmp_path / folder).mkdir()
    mode = "rw" if name == "charliecloud" else "ro"
    binds = (f"{tmp_path}/work:/mnt/node's work", f"{tmp_path}/data:/new/data:{mode}")
    script = """cat given > made; rm given; touch "/mnt/node's work/touched" /new/data/touched
        cd "/mnt/node's work"/*/trial-* && ls"""
    job = shell(script, files={"given": b"x"}, collect=("*",), workdir=str(tmp_path / "work"))
    for io, on_the_node in [("image", "given\n"), ("bind", "made\n")][: 2 if real else 1]:
        spec = runtimes.spec(name, io=io, binds=binds, image=image if real else "host")
        outcome = call(run_once, spec, job)
        assert output(outcome) == on_the_node
        assert outcome.outputs.keys() == {"made", "stdout", "stderr"}
        assert outcome.outputs["made"] == b"x"
    assert (tmp_path / "work/touched").exists()
    assert (tmp_path / "data/touched").exists() == (mode == "rw")
    assert not any((resolve_image(image).root / path).exists() for path in ("new", "chpce-io"))


@pytest.mark.parametrize("name", [name for name in CONTAINERS if name != "charliecloud"])
def test_the_hosts_own_files_are_read_only(name, runtimes, call):
    outcome = call(run_once, runtimes.spec(name), shell("test -w /usr/bin || echo read-only"))
    assert output(outcome) == "read-only\n"


def test_podman_does_not_cap_the_threads(runtimes, call):
    job = shell("cd /sys/fs/cgroup; cat pids/pids.max || cat pids.max")
    assert output(call(run_once, runtimes.spec("podman"), job)).strip() != "2048"


def test_dockers_networks(runtimes, call):
    def interfaces(network):
        spec = runtimes.spec("docker", network=network)
        return set(output(call(run_once, spec, shell("ls /sys/class/net"))).split())

    assert interfaces("bridge") - interfaces("none") == {"eth0"}
    assert "docker0" in interfaces("host")
    with pytest.raises(Unavailable, match="docker network ls"):
        call(probe_environment, runtimes.spec("docker", network="absent"))


def test_a_docker_daemon_that_is_down_is_named(runtimes, call):
    nowhere = f"unix://{runtimes.folder}/no-daemon.sock"
    with pytest.raises(Unavailable, match="Start the daemon"):
        call(probe_environment, runtimes.spec("docker"), DOCKER_HOST=nowhere)


def test_singularity_runs_a_sif_file(runtimes, call, image, tmp_path):
    require("singularity")
    sif = tmp_path / "image.sif"
    build = ["singularity", "build", "--mksquashfs-args=-noI -noD -noF", sif, image]
    subprocess.run(build, env=os.environ | runtimes.variables, check=True, capture_output=True)
    spec = runtimes.spec("apptainer", runtime="singularity", image=str(sif), env={"A": "$b c"})
    mounted = call(probe_environment, spec).details["mounted"]
    assert re.fullmatch(r"SIF file( through squashfuse| on a loop device|, unpacked.*)", mounted)
    outcome = call(run_once, spec, shell(f'cat {MARKER}; echo "$A"'))
    assert output(outcome) == f"{MARKER_TEXT}$b c\n"
    assert Path(outcome.argv[0]).name == "singularity"
