"""Filesystems that a wrapper really mounts, in a mount namespace of its own."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from diagnosis.causes.planting import job, wrapper
from support import require


def mounting(script):
    return wrapper(f"exec unshare -rm sh -ec '{script}; \"$@\"' sh")


@pytest.fixture
def data(folder, node):
    data = Path(tempfile.mkdtemp(dir=folder))
    (data / "table").write_text("1 2 3")
    for path in (data, data / "table"):
        os.chown(path, node.call(os.getuid), node.call(os.getgid))
    return data


def test_a_small_dev_shm(plant, workload):
    pair = plant(mounting("mount -t tmpfs -o size=1m none /dev/shm"))
    assert (pair.keys, pair.found[0].slow) == (["shm:size of /dev/shm"], "1 MiB")
    assert pair.closing(pair.keys[0]) == "undo impose remedy"


@pytest.mark.parametrize("use", [("read", "table"), ("look-up", "absent")], ids=["open", "unseen"])
def test_data_behind_squashfuse_is_replaced_by_a_local_copy(plant, node, workload, data, use):
    require("mksquashfs", "squashfuse")
    if not node.call(os.access, "/dev/fuse", os.W_OK):
        pytest.skip("this user may not use FUSE")
    subprocess.run(["mksquashfs", data, f"{data}.sqfs", "-quiet", "-no-progress"], check=True)
    slow = mounting(f'squashfuse {data}.sqfs {data}; trap "umount {data}" EXIT')
    pair = plant(slow, job(workload, use[0], data / use[1]))
    (found,) = pair.found
    assert (found.what, found.slow) == (f"filesystem under {data}", "fuse.squashfuse")
    assert pair.closing(found.key) == "undo remedy"


def test_an_overlay_under_a_written_file_is_imposed(plant, workload, data):
    layers = f"lowerdir={data},upperdir=$TMPDIR/u,workdir=$TMPDIR/w"
    slow = mounting(f"mkdir $TMPDIR/u $TMPDIR/w; mount -t overlay -o {layers} none {data}")
    pair = plant(slow, job(workload, "append", data / "table"))
    assert pair.keys == [f"filesystem:filesystem under {data}"]
    assert pair.closing(pair.keys[0]) == "impose"
    assert (data / "table").read_text() == "1 2 3x", "only the plain fast side wrote to it"
