"""Settings, kernels and memory, without a boot."""

import gzip
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chpce_lab.quantities import parse_size
from chpce_runners.environments.qemu import QemuSettings, resources
from chpce_runners.environments.qemu.kernel import find_kernel
from chpce_runners.environments.qemu.settings import MIB, mebibytes
from chpce_runners.errors import Unavailable
from chpce_runners.execution.scratch import plan_site
from support.vm import booted, require_vm, shell_job, small_vm


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vcpus": 0}, "vcpus must be between"),
        ({"memory": "4"}, "not a size with a unit"),
        ({"memory": "64M"}, "at least 256M"),
        ({"disk": "9T"}, "between 16M and 8T"),
        ({"rounds_per_boot": 0}, "at least 1"),
        ({"kvm": False}, "needs `emulate: true`"),
        ({"image": "debian:12"}, "full path of a disk image"),
        ({"args": ("-machine", "q35,accel=tcg")}, "set `kvm` and `emulate`"),
        ({"args": ("-enable-kvm",)}, "set `kvm` and `emulate`"),
        ({"args": ("-m", "2G")}, "set `memory`"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        QemuSettings(**settings)


@given(st.integers(1, 4096), st.sampled_from(["M", "G", "GB", "GiB", "MB"]))
def test_sizes_mean_what_they_mean_elsewhere_in_a_study(number, unit):
    assert mebibytes(f"{number}{unit}") == parse_size(f"{number}{unit}") // MIB


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"memory": "4000T"}, "Lower `memory`"),
        ({"image": "/no/such.qcow2"}, "not a file that you can read"),
        ({"kernel": "/no/vmlinuz"}, "not a file that you can read"),
    ],
)
def test_what_the_node_lacks_is_named_before_a_boot(settings, message):
    require_vm()
    with pytest.raises(Unavailable, match=message):
        small_vm(**settings).at(plan_site(shell_job(""))).inspect()


def test_qemus_complaint_about_a_setting_is_passed_on():
    with pytest.raises(Unavailable, match="Pentium9000"), booted(small_vm(cpu="Pentium9000")):
        pass


def unpack_kernel(root, release, modules, built_in=()):
    """Lay out a kernel's package. Each module is its file's name and its dependencies."""
    folder = root / "lib/modules" / release
    folder.mkdir(parents=True)
    (root / "boot").mkdir(exist_ok=True)
    (root / f"boot/vmlinuz-{release}").touch()
    for name, depends in modules.items():
        pack = {"xz": lzma.compress, "gz": gzip.compress, "ko": bytes}[name[-2:]]
        (folder / name).write_bytes(pack(f"\0depends={depends}\0".encode()))
    (folder / "modules.order").write_text("\n".join(f"{n.split('.')[0]}.ko" for n in modules))
    (folder / "modules.builtin").write_text("\n".join(f"kernel/{name}.ko" for name in built_in))


def test_the_newest_kernel_with_the_drivers_is_chosen(tmp_path):
    unpack_kernel(tmp_path, "6.1.0-9", {"9p.ko": ""}, ["ext4"])
    unpack_kernel(tmp_path, "6.1.0-10", {"9p.ko": ""}, ["ext4"])
    unpack_kernel(tmp_path, "6.2.0-cloud", {}, ["ext4"])
    assert find_kernel(None, ["9p", "ext4"], tmp_path).release == "6.1.0-10"
    with pytest.raises(Unavailable, match=r"6\.2\.0-cloud lacks the drivers 9p"):
        find_kernel(str(tmp_path / "boot/vmlinuz-6.2.0-cloud"), ["9p", "ext4"])
    with pytest.raises(Unavailable, match="no kernel"):
        find_kernel(None, [], tmp_path / "lib")


def test_modules_are_unpacked_and_follow_their_dependencies(tmp_path):
    unpack_kernel(tmp_path, "6", {"9p.ko.xz": "net-fs,9pnet", "9pnet.ko.gz": "", "net-fs.ko": ""})
    modules = find_kernel(None, [], tmp_path).read_modules(["9p", "9pnet", "absent"])
    assert list(modules) == ["net_fs", "9pnet", "9p"]
    assert modules["9p"] == b"\0depends=net-fs,9pnet\0"


@pytest.mark.parametrize(
    ("limit", "usage"),
    [
        ("memory.max", "anon {0}\nfile 999999999\nshmem {0}"),
        ("memory.limit_in_bytes", "rss 7\ntotal_cache 999999999\ntotal_rss {0}\ntotal_shmem {0}"),
    ],
)
def test_a_batch_jobs_memory_limit_counts_and_its_page_cache_does_not(
    tmp_path, monkeypatch, limit, usage
):
    (tmp_path / limit).write_text(f"{100 * MIB}\n")
    (tmp_path / "memory.stat").write_text(usage.format(20 * MIB))
    monkeypatch.setattr(resources, "control_groups", lambda _: [tmp_path])
    assert resources.leaves_room(50 * MIB)
    assert not resources.leaves_room(60 * MIB)
