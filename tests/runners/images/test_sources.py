"""The kinds of source, their digests and their architectures."""

import bz2
import gzip
import lzma
import os
import subprocess

import pytest

from chpce_runners.errors import Unavailable
from chpce_runners.images import resolve_image
from chpce_runners.images.architectures import machine_name
from chpce_runners.images.importing import import_image
from runners.images import builders as build
from runners.images.builders import FOREIGN, NATIVE, file, oci_layout, sha256, tar, tarball
from support import missing, require
from support.images import MARKER, MARKER_TEXT, make_root

LAYERS = (tar(file("old"), file("kept", b"k" * 2000)), tar(file(".wh.old"), file("new", b"n")))


def resolve(path, arch=None):
    return resolve_image(str(path), arch)


def zstd(content):
    require("zstd")
    return subprocess.run(["zstd"], input=content, capture_output=True, check=True).stdout


def test_programs_run_in_a_staged_folder(tmp_path):
    require("unshare")
    if subprocess.run(["unshare", "-r", "true"]).returncode:
        missing("user namespaces are not allowed")
    image = resolve(make_root(tmp_path / "root"))
    argv = ["unshare", "-r", f"--root={image.root}", "/bin/sh", "-c", f"/usr/bin/cat {MARKER}"]
    assert subprocess.check_output(argv, text=True) == MARKER_TEXT
    assert image.arch == machine_name()
    assert image.digest == sha256(image.archive.read_bytes())


@pytest.mark.parametrize("what", [["-C", "root", "."], ["root"]])
def test_a_folder_and_its_tarball_are_one_image(tmp_path, what):
    root = make_root(tmp_path / "root", ["true"])
    (root / "twin").hardlink_to(root / "bin/true")
    with (root / "sparse").open("wb") as sparse:
        sparse.seek(100_000)
        sparse.write(b"end")
    os.mkfifo(root / "pipe")
    subprocess.run(["tar", "-cSf", "root.tar", *what], cwd=tmp_path, check=True)
    image = resolve(root)
    assert resolve(tmp_path / "root.tar") == image
    assert (image.root / "twin").samefile(image.root / "bin/true")


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_compression_is_undone_and_checked(tmp_path, compress):
    (tmp_path / "plain").write_bytes(LAYERS[0])
    (tmp_path / "packed").write_bytes(compress(LAYERS[0]))
    (tmp_path / "cut").write_bytes(compress(LAYERS[0])[:-5])
    assert resolve(tmp_path / "packed") == resolve(tmp_path / "plain")
    with pytest.raises(Unavailable, match="cannot import"):
        resolve(tmp_path / "cut")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a tar file"),
        (b"text\n" * 500, "not a tar file"),
        (tar(), "holds no files"),
        (LAYERS[0][:512], "cut short"),
        (LAYERS[0][:1500], "unexpected end"),
        (LAYERS[0][:512] + b"X" + LAYERS[0][513:], "damaged"),
        (tar(file("oci-layout"), file("index.json", b"[]")), "manifest is damaged"),
        (tar(file("oci-layout")), "'index.json', which is missing"),
    ],
    ids=range(8),
)
def test_damaged_archives_are_refused(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(Unavailable, match=message):
        resolve(tmp_path / "bad")


def test_a_root_may_have_a_manifest_of_its_own(tmp_path):
    image = resolve(tarball(tmp_path / "app.tar", file("manifest.json", b'{"name": "app"}')))
    assert (image.root / "manifest.json").is_file()


@pytest.mark.parametrize(
    "destination",
    [
        ["docker-archive:out:solver:1"],
        ["oci-archive:out"],
        ["--dest-compress-format=zstd", "oci:out"],
    ],
)
def test_what_skopeo_writes_gives_the_same_image(tmp_path, destination):
    require("skopeo", "zstd")
    layout = oci_layout(tmp_path / "layout", *LAYERS, env=["PATH=/opt/bin", "A=b=c é"])
    argv = ["skopeo", "--insecure-policy", "copy", "-q", "oci:layout:v1", *destination]
    subprocess.run(argv, cwd=tmp_path, check=True)
    image = resolve(tmp_path / "out")
    assert image == resolve(layout)
    assert image.variables == {"PATH": "/opt/bin", "A": "b=c é"}
    assert [(image.root / name).exists() for name in ("old", "kept", "new")] == [False, True, True]


def test_a_changed_layer_of_a_docker_archive_is_refused(tmp_path):
    require("skopeo")
    oci_layout(tmp_path / "layout", *LAYERS)
    argv = ["skopeo", "--insecure-policy", "copy", "-q", "oci:layout:v1", "docker-archive:out"]
    subprocess.run(argv, cwd=tmp_path, check=True)
    (tmp_path / "out").write_bytes((tmp_path / "out").read_bytes().replace(b"kkkk", b"evil", 1))
    with pytest.raises(Unavailable, match="content of layer 1 does not match"):
        resolve(tmp_path / "out")


def test_every_blob_of_a_layout_is_verified(tmp_path):
    blobs = list((oci_layout(tmp_path / "layout", *LAYERS) / "blobs/sha256").iterdir())
    assert len(blobs) == 4
    for blob in blobs:
        content = blob.read_bytes()
        blob.write_bytes(content + b"\0")
        with pytest.raises(Unavailable, match=f"does not match its digest sha256:{blob.name}"):
            resolve(tmp_path / "layout")
        blob.write_bytes(content)


def test_a_verified_layer_needs_no_end_marker(tmp_path):
    image = resolve(oci_layout(tmp_path / "layout", b"", tar(file("a", b"abc"))[:515]))
    assert (image.root / "a").read_bytes() == b"abc"


def test_variables_are_part_of_the_digest_and_travel_with_the_file(tmp_path):
    one = resolve(oci_layout(tmp_path / "one", *LAYERS, env=["A=1"]))
    two = resolve(oci_layout(tmp_path / "two", *LAYERS, env=["A=2"]))
    assert one.digest != two.digest
    assert resolve(one.archive) == one


def test_one_of_several_images_is_chosen_by_tag(tmp_path, gateway):
    layout = tmp_path / "layout"
    tags = {tag: build.add_manifest(layout, [tar(file(tag))]) for tag in ("first", "second")}
    build.write_index(layout, **tags)
    with pytest.raises(Unavailable, match=r"several images match.*first.*second.*--tag"):
        resolve(layout)
    import_image(gateway, layout, "solver", tag="second")
    assert (resolve("solver").root / "second").exists()


def test_one_name_serves_several_architectures(tmp_path, gateway):
    layout = build.two_architectures(tmp_path / "layout")
    import_image(gateway, layout, "solver", FOREIGN)
    with pytest.raises(Unavailable, match=f"is for {FOREIGN}, not {machine_name()}"):
        resolve("solver")
    import_image(gateway, layout, "solver")
    assert (resolve("solver").root / "arch").read_text() == NATIVE
    assert (resolve("solver", FOREIGN).root / "arch").read_text() == FOREIGN


def test_a_foreign_root_is_known_by_its_programs_and_used_only_on_request(tmp_path):
    s390x = b"\x7fELF\x02\x02".ljust(18, b"\0") + b"\0\x16"
    source = tarball(tmp_path / "root.tar", file("opt/solver", s390x, mode=0o755))
    image = resolve(source, "s390x")
    assert image.arch == "s390x"
    for reference, arch in [(source, None), (image.digest, None), (source, "arm64")]:
        with pytest.raises(Unavailable, match="is for s390x, not"):
            resolve(reference, arch)
