"""A node like RHEL's: QEMU is /usr/libexec/qemu-kvm, and has no 9p."""

import os
import platform
import shutil
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from chpce_runners.environments.qemu import config, sharing, virtiofsd
from chpce_runners.environments.qemu.hardware import BOARDS
from chpce_runners.errors import Unavailable
from chpce_runners.execution.scratch import plan_site
from runners.environments.qemu.test_parts import unpack_kernel
from support import missing
from support.vm import booted, require_vm, shell_job, small_vm


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def qemu_kvm(tmp_path, monkeypatch):
    """The real QEMU, under RHEL's name only, and with 9p hidden."""
    require_vm()
    board = BOARDS[platform.machine()]
    real = shutil.which(board.program)
    renamed = {platform.machine(): replace(board, program="qemu-system-absent")}
    monkeypatch.setattr(config, "BOARDS", renamed)
    monkeypatch.setattr(sharing, "RHEL_FOLDER", str(tmp_path))
    cases = f'"-device help") {real} "$@" | grep -v 9p;; *-fsdev*) exit 1;; *) exec {real} "$@";;'
    return script(tmp_path / "qemu-kvm", f'case "$*" in {cases} esac')


@pytest.mark.slow
def test_a_guest_runs_over_virtiofs(qemu_kvm):
    try:
        virtiofsd.find_virtiofsd()
    except Unavailable as error:
        missing(error.reason)
    with booted(small_vm()) as guest:
        runtime = guest.environment.inspect()
        assert "share=virtiofs" in runtime.identity
        assert runtime.details["mounted"] == "virtiofs, read-only"
        assert guest.output("stat -f -c %T /usr") in ("fuse", "fuseblk", "virtiofs")
        assert guest.output("cat /etc/os-release") == Path("/etc/os-release").read_text().strip()
        assert "read-only" in guest.run(shell_job("touch /usr/chpce-test")).reason
        guest.environment.pause()
        guest.environment.resume()
        content = os.urandom(2**20)
        job = shell_job("mkdir a; mv in/x a/y", files={"in/x": content}, collect=("*/*",))
        assert guest.run(job).outputs["a/y"] == content
        qemu, *daemons = map(psutil.Process, guest.environment.outside_processes())
        assert [daemon.name() for daemon in daemons] == ["virtiofsd"] * 2
        qemu.kill()
        assert not psutil.wait_procs(daemons, 60)[1]


def test_9p_comes_first_and_keeps_its_identity():
    require_vm()
    assert "share" not in small_vm().at(plan_site(shell_job(""))).inspect().identity


@pytest.mark.parametrize(
    ("daemon", "drivers", "words"),
    [
        (None, ["virtiofs"], "virtiofsd is not found. Install virtiofsd 1.0"),
        ("-o source=PATH", ["virtiofs"], "QEMU's old daemon, which only root can run"),
        ("--shared-dir", [], "the kernel 5.14 lacks the drivers virtiofs"),
    ],
)
def test_what_is_missing_is_named(daemon, drivers, words, qemu_kvm, tmp_path, monkeypatch):
    unpack_kernel(tmp_path, "5.14", {f"{name}.ko.xz": "" for name in drivers})
    monkeypatch.setattr(virtiofsd, "FOLDERS", [str(tmp_path)])
    monkeypatch.setattr(virtiofsd, "user_variables", lambda: {"PATH": str(tmp_path)})
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    if daemon:
        script(tmp_path / "virtiofsd", f"echo '{daemon}'")
    with pytest.raises(Unavailable, match="qemu-kvm lacks the device virtio-9p-pci") as refusal:
        sharing.choose_sharing(qemu_kvm, None, str(tmp_path / "boot/vmlinuz-5.14"), [])
    assert words in str(refusal.value)


def test_a_kernel_without_9p_uses_virtiofs(tmp_path, monkeypatch):
    require_vm()
    unpack_kernel(tmp_path, "5.14", {"virtiofs.ko.xz": ""})
    script(tmp_path / "virtiofsd", "echo --shared-dir")
    monkeypatch.setattr(virtiofsd, "FOLDERS", [str(tmp_path)])
    qemu, kernel = sharing.find_qemu(BOARDS[platform.machine()]), tmp_path / "boot/vmlinuz-5.14"
    assert sharing.choose_sharing(qemu, None, str(kernel), [])[0] == "virtiofs"
