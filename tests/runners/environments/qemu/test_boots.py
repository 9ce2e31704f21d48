"""When a guest is booted, kept, and shut down."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from chpce_runners.environments.qemu import resources
from chpce_runners.execution.block import Block, run_block
from chpce_runners.system.capture import Capture
from support import ROOT
from support.vm import require_vm, shell_job, small_vm

pytestmark = pytest.mark.slow

BOOT_ID = "/proc/sys/kernel/random/boot_id"


def guests():
    return [child for child in psutil.Process().children() if child.name().startswith("qemu")]


def rounds(spec, count):
    """Return each trial's boot id and instance, and how many guests were alive after it."""
    require_vm()
    earlier = guests()
    block = Block(shell_job(f"cat {BOOT_ID}"), {"vm": spec}, (("vm",),) * count)
    seen = []
    for outcome in run_block(block):
        assert outcome.status == "ok", outcome.reason
        seen.append((outcome.outputs["stdout"], outcome.instance, len(guests()) - len(earlier)))
    assert guests() == earlier
    assert Path(BOOT_ID).read_bytes() not in [boot for boot, _, _ in seen]
    return zip(*seen, strict=True)


def test_each_round_has_a_fresh_boot_by_default():
    boots, instances, alive = rounds(small_vm(vcpus=1), 2)
    assert boots[0] != boots[1]
    assert instances == ("", "")
    assert alive == (0, 0)


def test_rounds_that_share_a_boot_share_an_instance():
    boots, instances, alive = rounds(small_vm(vcpus=1, rounds_per_boot=2), 3)
    assert boots[0] == boots[1] != boots[2]
    assert instances[0] == instances[1] != instances[2]
    assert alive == (1, 0, 1)


def test_a_guest_is_shut_down_where_the_workload_would_not_fit_beside_it(monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 64 * 2**20)
    _, _, alive = rounds(small_vm(vcpus=1, rounds_per_boot=5), 1)
    assert alive == (0,)


def test_a_guest_that_dies_fails_one_trial_and_keeps_its_output():
    require_vm()
    job = shell_job("echo before; sleep 600")
    with pytest.MonkeyPatch.context() as patch:
        # As the node's out-of-memory killer would, once the command has printed.
        earlier, add = guests(), Capture.add

        def add_and_kill(capture, chunk):
            add(capture, chunk)
            if chunk == b"before\n":
                (ours,) = set(guests()) - set(earlier)
                ours.kill()

        patch.setattr(Capture, "add", add_and_kill)
        (outcome,) = run_block(Block(job, {"vm": small_vm(vcpus=1)}, (("vm",),)))
    assert outcome.status == "failed"
    assert "QEMU was killed" in outcome.reason
    assert outcome.outputs["stdout"] == b"before\n"


def test_a_paused_guest_does_not_outlive_its_killed_owner(tmp_path, monkeypatch):
    require_vm()
    script = (
        "from support.vm import booted, small_vm\n"
        "with booted(small_vm(vcpus=1)) as guest:\n"
        "    guest.environment.pause()\n"
        "    print(*guest.environment.outside_processes(), flush=True)\n"
        "    input()"
    )
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT / "tests", **pipes) as owner:
        qemu = psutil.Process(int(owner.stdout.readline()))
        owner.kill()
    deadline = time.monotonic() + 60
    with suppress(psutil.NoSuchProcess):
        while qemu.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
