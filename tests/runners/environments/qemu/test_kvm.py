"""KVM is believed only after a boot, and emulation is used only where the study allows it."""

import os
import platform
import shutil

import pytest

from chpce_runners.environments.qemu import kvm
from chpce_runners.environments.qemu.hardware import BOARDS
from chpce_runners.errors import Unavailable
from chpce_runners.execution.scratch import plan_site
from chpce_runners.system.cache import cache_root
from support.vm import booted, require_vm, shell_job, small_vm


def inspect(**settings):
    return small_vm(kvm=True, **settings).at(plan_site(shell_job(""))).inspect()


@pytest.fixture
def qemu_that(tmp_path, monkeypatch):
    """Put a script in QEMU's place, and a plain file in that of /dev/kvm. Return its log."""
    require_vm()
    name = BOARDS[platform.machine()].program
    real, log = shutil.which(name), tmp_path / "starts"
    (tmp_path / "kvm").touch()
    monkeypatch.setattr(kvm, "DEVICE", tmp_path / "kvm")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def install(script):
        query = f'case "$*" in --version | "-device help") exec {real} "$@";; esac'
        start = f"{query}\necho started >> {log}\nreal={real}"
        (tmp_path / name).write_text(f"#!/bin/bash\n{start}\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return log

    return install


def test_a_guest_that_hangs_is_no_proof_and_is_probed_once(qemu_that, monkeypatch):
    monkeypatch.setattr(kvm, "PROBE_SECONDS", 0.5)
    log = qemu_that("exec sleep 600")
    with pytest.raises(Unavailable, match=r"did not boot within 0\.5 s.*`emulate: true`") as error:
        inspect(emulate=False)
    assert f"remove {cache_root()}" in error.value.reason
    log.write_text("")
    runtime = inspect(emulate=True)
    assert (runtime.emulated, runtime.details["accelerator"]) == (True, "tcg")
    assert "accelerator=tcg" in runtime.identity
    assert runtime.needs_portable_builds
    assert log.read_text() == ""


def test_qemus_own_refusal_is_passed_on(qemu_that):
    qemu_that('echo "${0##*/}: failed to initialize kvm: Device or resource busy" >&2; exit 1')
    with pytest.raises(Unavailable, match="failed to initialize kvm: Device or resource busy"):
        inspect(emulate=False)


def test_a_node_without_the_device_starts_no_probe(qemu_that):
    log = qemu_that("exit 1")
    kvm.DEVICE.unlink()
    with pytest.raises(Unavailable, match="there is no"):
        inspect(emulate=False)
    assert not log.exists()


@pytest.mark.slow
def test_a_probe_guest_that_boots_is_proof(qemu_that, monkeypatch):
    """The script makes an emulated guest pass for KVM, so that any machine can take this path."""
    monkeypatch.setattr(kvm, "PROBE_SECONDS", 300)
    qemu_that(
        'words=(); for w; do case $w in kvm) w=tcg;; host) w=max;; esac; words+=("$w"); done\n'
        'exec $real "${words[@]}"'
    )
    runtime = inspect(emulate=True)
    assert not runtime.emulated
    assert (runtime.details["accelerator"], runtime.details["cpu"]) == ("kvm", "host")
    assert not runtime.needs_portable_builds


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads an x86 guest's clock sources")
def test_the_label_is_true_on_this_machine(monkeypatch):
    monkeypatch.setattr(kvm, "PROBE_SECONDS", 5)
    with booted(small_vm(kvm=True, vcpus=1)) as guest:
        clocks = guest.output("cat /sys/devices/system/clocksource/*/available_clocksource")
        assert guest.environment.inspect().emulated == ("kvm-clock" not in clocks)
