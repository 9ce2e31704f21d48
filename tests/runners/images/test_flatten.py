"""What layers become, and which entries are refused."""

import os
import stat
import tarfile

import pytest

from chpce_runners.errors import Unavailable
from chpce_runners.images import resolve_image, tree
from runners.images.builders import (
    entry,
    file,
    folder,
    hardlink,
    oci_layout,
    snapshot,
    symlink,
    tar,
)


@pytest.fixture
def flattened(tmp_path):
    def flatten(*layers):
        layout = oci_layout(tmp_path / "layout", *(tar(*layer) for layer in layers))
        return resolve_image(str(layout)).root

    return flatten


def names(path):
    return sorted(item.name for item in path.iterdir())


def test_whiteouts_hide_files_and_folders_of_earlier_layers_only(flattened):
    root = flattened(
        [file("a/gone"), file("a/tree/deep"), file("a/kept")],
        [file("a/new"), file("a/.wh.new"), file("a/.wh.gone"), file("a/.wh.tree"), file(".wh.no")],
    )
    assert names(root / "a") == ["kept", "new"]


@pytest.mark.parametrize("position", [0, 1, 2])
def test_an_opaque_folder_keeps_its_own_layer_wherever_the_marker_stands(flattened, position):
    upper = [file("a/new"), file("a/sub/new")]
    upper.insert(position, file("a/.wh..wh..opq"))
    root = flattened([file("a/old"), file("a/sub/old")], upper)
    assert (names(root / "a"), names(root / "a/sub")) == (["new", "sub"], ["new"])


def test_an_opaque_folder_in_place_of_a_link_spares_the_links_target(flattened):
    root = flattened([file("b/kept"), symlink("a", "b")], [folder("a"), file("a/.wh..wh..opq")])
    assert (names(root / "a"), names(root / "b")) == ([], ["kept"])


def test_hard_links_outlive_their_first_name(flattened):
    root = flattened(
        [file("a", b"old"), hardlink("b", "a")], [hardlink("c", "/b"), file("a", b"new")]
    )
    assert [(root / name).read_bytes() for name in "abc"] == [b"new", b"old", b"old"]
    assert (root / "b").samefile(root / "c")


def test_absolute_links_and_names_mean_places_in_the_image(flattened, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "precious").write_text("the host's")
    before = snapshot(outside)
    root = flattened(
        [symlink("link", str(outside)), symlink("last", f"{outside}/precious")],
        [file("link/.wh.precious"), file("link/one", b"1"), file(f"{outside}/two"), file("last")],
    )
    assert snapshot(outside) == before
    assert (root / "link").readlink() == outside
    assert names(root / outside.relative_to("/")) == ["one", "two"]
    assert not (root / "last").is_symlink()


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ([file("../escaped")], "leads outside"),
        ([file("a/../../escaped")], "leads outside"),
        ([file("../.wh.escaped")], "leads outside"),
        ([symlink("up", ".."), file("up/escaped")], "leads outside"),
        ([symlink("a/top", "/"), symlink("up", "a/top/.."), file("up/escaped")], "leads outside"),
        ([hardlink("stolen", "../entries")], "leads outside"),
        ([hardlink("stolen", __file__)], "not to a file of the image"),
        ([symlink("a", __file__[: __file__.rfind("/")]), hardlink("b", "a/builders.py")], "not to"),
        ([folder("a"), hardlink("b", "a")], "not to a file of the image"),
        ([file("a/.wh...")], "whiteout of no file"),
        ([symlink(".", "elsewhere")], "replace the root"),
        ([symlink("a", "b"), symlink("b", "a"), file("a/x")], "loop"),
        ([symlink("a", "")], "without a valid target"),
        ([file("a"), file("a/x")], "not a folder"),
        ([file("x" * 256)], "too long"),
        ([file("a/" * 200 + "x")], "folders deep"),
        ([file("proc")], "mount point /proc is a file"),
    ],
)
def test_bad_entries_are_refused_and_nothing_is_kept(flattened, gateway, tmp_path, layer, message):
    with pytest.raises(Unavailable, match=message):
        flattened(layer)
    assert names(gateway.folder) == []
    assert set(names(tmp_path)) == {"layout", gateway.folder.name}


def test_too_many_entries_are_refused(flattened, monkeypatch):
    monkeypatch.setattr(tree, "MAX_ENTRIES", 20)
    with pytest.raises(Unavailable, match="more than 20 entries"):
        flattened([file(f"f{number}") for number in range(21)])


def test_devices_owners_and_setuid_bits_are_dropped(flattened, gateway):
    root = flattened(
        [file("x/disk", b"replaced by a device")],
        [
            entry("x/disk", tarfile.BLKTYPE),
            entry("x/null", tarfile.CHRTYPE),
            entry("x/pipe", tarfile.FIFOTYPE),
            hardlink("x/null2", "x/null"),
            file("x/su", mode=0o6755, uid=1234, uname="someone"),
        ],
    )
    assert names(root / "x") == ["su"]
    assert stat.S_IMODE((root / "x/su").stat().st_mode) == 0o755
    with tarfile.open(gateway.archive(*gateway.digests())) as archive:
        assert {(item.uid, item.uname, item.mode & 0o6000) for item in archive} == {(0, "", 0)}


def test_the_owner_can_read_everything_and_times_are_kept(flattened):
    root = flattened([folder("shut", 0), file("shut/shadow", b"x", mode=0, mtime=1234567)])
    assert snapshot(root / "shut") == {"shadow": ["-r--------", b"x", 1234567, {"shadow"}]}
    assert stat.filemode((root / "shut").stat().st_mode) == "drwx------"


def test_awkward_names_survive(flattened):
    awkward = ["é è", "-rf", "new\nline", "x" * 255, os.fsdecode(b"\xff\xfe")]
    root = flattened([file(f"a/{name}") for name in awkward])
    assert names(root / "a") == sorted(awkward)


def test_mount_points_exist_and_stay_inside_when_seen_from_the_host(flattened):
    root = flattened(
        [
            symlink("tmp", "/var/tmp"),
            symlink("etc", "/usr/etc"),
            file("usr/share/users", b"mine"),
            symlink("etc/passwd", "/usr/share/users"),
            symlink("etc/resolv.conf", "/run/dangling"),
        ]
    )
    for name in ("proc", "sys", "dev", "tmp", "etc/passwd", "etc/group", "etc/resolv.conf"):
        assert (root / name).resolve(strict=True).is_relative_to(root)
    assert (root / "etc/passwd").read_bytes() == b"mine"
    assert stat.S_IMODE((root / "tmp").stat().st_mode) == 0o1777
