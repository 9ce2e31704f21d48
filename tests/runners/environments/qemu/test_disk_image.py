"""A guest on the user's disk image, with hardware of the user's choice."""

import platform
import shutil
import struct
import subprocess

import pytest

from chpce_runners.errors import Unavailable
from chpce_runners.jobs import Job, Step
from chpce_runners.programs import Program, prepare_program
from chpce_runners.system.cache import file_digest
from support import require
from support.images import MARKER, MARKER_TEXT, PROGRAMS, make_root
from support.vm import booted, require_vm, shell_job, small_vm

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="it names an x86 processor"),
]

MIB = 2**20
MKE2FS = shutil.which("mke2fs") or "/sbin/mke2fs"


def partitioned_image(folder):
    """As in cloud images, the root is not the first partition."""
    raw, boot = folder / "disk.raw", folder / "boot"
    boot.mkdir()
    table = b""
    for content, start, size in ((boot, 1, 8), (make_root(folder / "root", PROGRAMS), 9, 32)):
        options = ["-qF", "-t", "ext4", "-d", content, "-E", f"offset={start * MIB}"]
        raw.touch()
        subprocess.run([MKE2FS, *options, raw, f"{size}M"], check=True)
        table += struct.pack("<4xB3xII", 0x83, start * 2048, size * 2048)
    with raw.open("r+b") as file:
        file.truncate(42 * MIB)
        file.seek(446)
        file.write(table.ljust(64, b"\0") + b"\x55\xaa")
    image = folder / "my disk, v2.qcow2"
    subprocess.run(["qemu-img", "convert", "-O", "qcow2", raw, image], check=True)
    return image


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    require_vm()
    require("qemu-img")
    path = partitioned_image(tmp_path_factory.mktemp("image"))
    return path, file_digest(path)


@pytest.fixture(scope="module")
def guest(image):
    spec = small_vm(image=str(image[0]), vcpus=3, memory="384M", cpu="Nehalem", nic="rtl8139")
    with booted(spec, prepare_program(Program("tac"))) as guest:
        yield guest


def test_the_chosen_hardware_is_seen_inside(guest):
    cpuinfo = guest.output("cat /proc/cpuinfo")
    assert cpuinfo.count("Nehalem Class") == 3
    assert "avx" not in cpuinfo.split()
    assert 280 < int(guest.output("cat /proc/meminfo").split()[1]) / 1024 <= 384
    assert guest.output("ls -l /sys/class/net/eth0/device/driver").endswith("/8139cp")


def test_a_blas_core_type_that_the_guest_cannot_run_is_dropped(guest, monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
    assert guest.output('echo "[$OPENBLAS_CORETYPE]"') == "[]"
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")
    assert guest.output('echo "[$OPENBLAS_CORETYPE]"') == "[Nehalem]"


def test_the_image_is_the_root_and_is_never_changed(guest, image):
    assert guest.output(f"cat {MARKER}") == MARKER_TEXT.strip()
    guest.output(f"echo changed > {MARKER}")
    # The guest has flushed that write before it starts the next command.
    assert guest.output(f"cat {MARKER}") == "changed"
    path, digest = image
    assert file_digest(path) == digest
    assert f"image=sha256:{digest}" in guest.environment.inspect().identity


def test_the_nodes_program_runs_beside_the_image_and_no_other(guest):
    job = Job((Step((shutil.which("tac"), "lines")),), files={"lines": b"1\n2\n"}, bind=False)
    assert guest.run(job).outputs["stdout"] == b"2\n1\n"
    assert "The image must hold" in guest.run(shell_job("sort /dev/null")).reason


def test_an_image_without_a_system_is_refused(tmp_path):
    (tmp_path / "blank.raw").write_bytes(bytes(MIB))
    spec = small_vm(image=str(tmp_path / "blank.raw"), vcpus=1)
    with pytest.raises(Unavailable, match="no filesystem that mounts and holds /bin"), booted(spec):
        pass
