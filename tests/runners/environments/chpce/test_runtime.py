"""cHPCe as a study's runtime. ../test_contract.py has what every runtime must do."""

import os
import sys
from pathlib import Path

import pytest

from chpce_runners.environments import EnvSpec
from chpce_runners.environments.chpce import mounts as chpce_mounts
from chpce_runners.environments.chpce.runtime import CHPCeSettings
from chpce_runners.errors import Unavailable
from chpce_runners.execution.block import Block, probe_environment, run_block
from chpce_runners.jobs import Job, Step
from support.images import MARKER, MARKER_TEXT


def spec(**settings):
    return EnvSpec("chpce", CHPCeSettings(**settings))


def trials(script, rounds=1, **settings):
    job = Job((Step(("sh", "-ec", script)),))
    return list(run_block(Block(job, {"c": spec(**settings)}, (("c",),) * rounds)))


def stdout(outcome):
    assert outcome.status == "ok", outcome.reason
    return outcome.outputs["stdout"].decode()


def test_the_image_and_its_mounting_are_recorded(root):
    runtime = probe_environment(spec(image=str(root), overlay=True))
    assert runtime.identity.startswith("sha256:")
    assert runtime.details["mounted"] == "overlay on a folder"


def test_each_trial_gets_a_fresh_overlay(root):
    script = f"cat {MARKER}; echo changed >{MARKER}"
    outcomes = trials(script, rounds=2, image=str(root), overlay=True)
    assert list(map(stdout, outcomes)) == [MARKER_TEXT] * 2


def test_a_write_to_the_image_fails_with_the_remedy(root):
    (outcome,) = trials("touch /etc/new", image=str(root))
    assert "`overlay: true`" in outcome.reason


def test_cpus_replace_the_trials_binding():
    cpu = max(os.sched_getaffinity(0))
    (outcome,) = trials("grep Cpus_allowed_list /proc/self/status", cpus=cpu)
    assert stdout(outcome).split()[1] == str(cpu)


def test_a_limit_that_cannot_be_set_is_refused_before_any_trial():
    with pytest.raises(Unavailable, match="delegated control group"):
        probe_environment(spec(pids_limit=100, cgroup="/absent"))


def test_software_below_tmp_stays_visible(tmp_path, monkeypatch):
    tool = tmp_path / "bin/tool"
    tool.parent.mkdir()
    tool.write_text("#!/bin/sh\necho found\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tool.parent), prepend=os.pathsep)
    assert stdout(*trials("tool")) == "found\n"


def test_the_gpu_drivers_files_are_added_to_an_image(root, tmp_path, monkeypatch):
    """Stand-ins for the driver, which is found through `ldconfig -p` and PATH."""
    (tmp_path / "libcuda.so.1").write_bytes(Path(sys.executable).read_bytes()[:64])
    (tmp_path / "libnvidia-32.so.1").write_bytes(b"\x7fELF\x01".ljust(64, b"\0"))
    listing = "".join(f"echo '{f.name} (libc6) => {f}'\n" for f in tmp_path.glob("lib*"))
    for name, script in {"ldconfig": listing, "nvidia-smi": "ls $LD_LIBRARY_PATH"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    assert stdout(*trials("nvidia-smi", image=str(root), gpu=True)) == "libcuda.so.1\n"


def test_gpu_is_refused_on_a_node_without_one():
    if chpce_mounts.has_gpu():
        pytest.skip("this node has a GPU")
    with pytest.raises(Unavailable, match="no GPU"):
        probe_environment(spec(gpu=True))
