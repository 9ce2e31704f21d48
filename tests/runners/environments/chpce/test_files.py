"""The container's view of the filesystem."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from chpce_runners.build.static import build_static
from chpce_runners.networks.namespace import NETNS
from runners.environments.chpce.accounts import output, refusal
from support import missing, require
from support.images import MARKER, MARKER_TEXT

OWN = ("/dev", "/proc", "/tmp")


def mount_flags(mountinfo):
    """Later lines are mounted on top of earlier ones."""
    return {line.split()[4]: set(line.split()[5].split(",")) for line in mountinfo.splitlines()}


AT_FIRST = mount_flags(Path("/proc/self/mountinfo").read_text())


def assert_sealed(mountinfo):
    # What other tests mount meanwhile may propagate into a container, with its own flags.
    lines = [x for x in mountinfo.splitlines() if " master:" not in x or x.split()[4] in AT_FIRST]
    flags = mount_flags("\n".join(lines))
    assert "/" in flags
    for point, found in flags.items():
        own = any(map(Path(point).is_relative_to, OWN))
        assert found >= ({"nosuid"} if own else {"ro", "nosuid", "nodev"}), point


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture
def image(user, root):
    """A copy of the image that the user could write to."""
    copy = shutil.copytree(root, user.folder / "image", symlinks=True)
    for path in (copy, *copy.rglob("*")):
        os.lchown(path, user.uid, user.gid)
    return copy


def test_the_host_is_read_only_nosuid_and_nodev(user, mode):
    assert_sealed(user.shell("cat /proc/self/mountinfo", *mode))
    assert "Read-only" in user.run(*mode, "--", "touch", user.folder / "file").stderr


def test_an_image_is_read_only_nosuid_and_nodev_and_stays_unchanged(user, image):
    before = snapshot(image)
    assert user.shell(f"cat {MARKER}", "--root", image) == MARKER_TEXT.strip()
    assert_sealed(user.shell("cat /proc/self/mountinfo", "--root", image))
    for path in ("/file", "/etc/file", MARKER):
        assert "Read-only" in user.run("--root", image, "--", "touch", path).stderr
    assert snapshot(image) == before


def test_it_is_sealed_on_kernels_without_mount_setattr(user, root):
    require("strace")
    old = ("strace", "-f", "-e", "trace=mount_setattr", "-e", "inject=mount_setattr:error=ENOSYS")
    for image in ("/", root):
        options = ("--root", image, "--ro-bind", user.folder, "/a b")
        done = user.host(*old, user.engine, *options, "--", "cat", "/proc/self/mountinfo")
        assert "INJECTED" in done.stderr
        assert_sealed(output(done))


def test_nothing_of_the_host_lies_above_an_image(user, root):
    listing = user.shell("ls /../.. /tmp/../..", "--root", root).split()
    assert "etc" in listing
    assert "var" not in listing


def test_binds_of_folders_and_files(user, image):
    shared, single = user.make("a b,c:d"), user.folder / "single"
    single.write_text("from the host")
    binds = ("--bind", shared, "/new/deep er", "--ro-bind", shared, "/etc/view")
    options = ("--root", image, *binds, "--ro-bind", single, MARKER)
    script = f"echo made >'/new/deep er/out'; cat /etc/view/out {MARKER}"
    assert user.shell(script, *options) == "made\nfrom the host"
    assert (shared / "out").stat().st_uid == user.uid
    for path in ("/etc/view/other", "/new/other", "/etc/other"):
        assert "Read-only" in user.run(*options, "--", "touch", path).stderr
    assert not (image / "new").exists()


def test_a_link_in_the_image_leads_a_bind_to_a_place_in_the_image(user, image):
    outside, source = user.make("outside"), user.make("source")
    (source / "file").touch()
    (image / "link").symlink_to(outside / "point")
    assert user.shell("ls /link/", "--root", image, "--bind", source, "/link") == "file"
    assert not any(outside.iterdir())


@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm"])
def test_temporary_folders_are_private(user, name, folder):
    assert user.shell(f"ls -A {folder}; touch {folder}/{name}; ls -A {folder}") == name
    assert not Path(folder, name).exists()
    assert user.shell(f"ls -A {folder}") == ""


def test_shared_memory_is_as_large_as_the_hosts(user):
    blocks, size = map(int, user.shell("stat -f -c '%b %S' /dev/shm").split())
    assert blocks * size == shutil.disk_usage("/dev/shm").total


def test_infiniband_and_gpu_device_files_pass_through(user, root):
    """They stand for /dev/zero here, in a /dev of the test's own."""
    require("unshare", "mount")
    script = """
        mkdir dev dev/infiniband dev/shm
        for node in infiniband/uverbs0 nvidia0; do
            touch dev/$node; mount --bind /dev/zero dev/$node
        done
        mount --rbind dev /dev
        "$0" --root "$1" -- sh -ec '
            for node in /dev/infiniband/uverbs0 /dev/nvidia0; do test -c $node; echo >$node; done
            ls /sys/class'
    """
    done = user.host(
        "unshare", "--map-root-user", "--mount", "sh", "-ec", script, user.engine, root
    )
    assert set(output(done).split()) == {path.name for path in Path("/sys/class").iterdir()}


def test_an_overlay_is_writable_and_ends_with_the_container(user, image):
    before, options = snapshot(image), ("--root", image, "--overlay")
    script = f"echo new >{MARKER}; mkdir /made; rm /bin/id; cat {MARKER}"
    assert user.shell(script, *options) == "new"
    assert user.shell(f"cat {MARKER}", *options) == MARKER_TEXT.strip()
    flags = mount_flags(user.shell("cat /proc/self/mountinfo", *options))
    assert flags["/"] >= {"rw", "nosuid", "nodev"}
    assert snapshot(image) == before


def test_an_overlay_on_the_host_leaves_the_host_unchanged(user, name):
    assert user.shell(f"mkdir /{name}; echo x >/{name}/x; cat /{name}/x", "--overlay") == "x"
    assert not Path("/", name).exists()


def test_an_overlays_folder_keeps_the_changes_and_serves_one_container(user, image):
    options = ("--root", image, "--overlay-folder", user.folder / "layer,:s")
    with user.running("echo kept >/etc/new; echo ready; read line", *options) as first:
        assert "another container uses" in refusal(user.run(*options, "--", "true"))
        first.communicate()
    assert user.shell("cat /etc/new", *options) == "kept"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--root /absent", "cannot open /absent"),
        ("--bind /absent /mnt", "cannot open /absent"),
        ("--bind /etc /", "absolute path other than /"),
        ("--bind /etc mnt", "absolute path other than /"),
        ("--bind /etc/passwd /etc", "cannot mount a file on /etc"),
        ("--cwd /absent", "Bind it"),
        ("--env =x", "NAME=VALUE"),
        ("--pids-limit -1", "positive whole number"),
        ("--cgroup job", "must start with /"),
        ("--speed", "unknown option"),
    ],
)
def test_bad_options_are_refused(ordinary, words, said):
    assert said in refusal(ordinary.run(*words.split(), "--", "true"))


def after_mounting(user, mounting, *argv):
    """Run a command as the user, in a private mount namespace that a script has changed."""
    if os.geteuid() != 0:
        missing("only root can lock the flags of a mount")
    become = ("setpriv", f"--reuid={user.uid}", f"--regid={user.gid}", "--clear-groups")
    script = ("sh", "-ec", f'{mounting}; exec "$@"', "sh")
    return replace(user, uid=0).host(
        "unshare", "--mount", "--propagation=private", *script, *become, *argv
    )


@pytest.mark.parametrize("times", ["noatime", "strictatime", "nodiratime", "noatime,nodiratime"])
def test_it_starts_whatever_flags_the_nodes_mounts_have(user, times):
    require("strace")
    mounting = f"mount -o remount,bind,{times} /proc; mount -o remount,bind,{times} /sys; "
    mounting += f"mount -t tmpfs -o noexec,nodev,{times} tmpfs {user.make('data')}"
    old = ("strace", "-f", "-e", "trace=mount_setattr", "-e", "inject=mount_setattr:error=ENOSYS")
    command = ("--ro-bind", user.folder / "data", "/data", "--", "cat", "/proc/self/mountinfo")
    for kernel in ((), old):
        flags = mount_flags(output(after_mounting(user, mounting, *kernel, user.engine, *command)))
        wanted = set(times.split(",")) - {"strictatime"}
        assert flags["/proc"] >= wanted
        assert flags["/data"] >= {"ro", "noexec", *wanted}


def test_a_network_of_its_own_is_listed_where_sys_is_noatime(ordinary, name):
    netns = shutil.copy(build_static(NETNS), ordinary.folder)
    show = f"read ready; {netns} join {name} ls /sys/class/net; echo >stop"
    script = f"mkfifo stop; cat stop | {netns} hold {name} | ({show}) "
    done = after_mounting(ordinary, "mount -o remount,bind,noatime /sys", "sh", "-c", script)
    assert output(done).split() == ["lo"]


def test_a_mount_that_hides_part_of_proc_is_named(user):
    done = after_mounting(user, "mount --bind /dev/null /proc/uptime", user.engine, "--", "true")
    assert "a mount hides /proc/uptime on this node" in refusal(done)
