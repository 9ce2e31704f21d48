"""Names, reuse, staging, and commands that run at once or are killed."""

import errno
import os
import shutil
import signal
from pathlib import Path

import pytest

from chpce_runners.errors import Unavailable
from chpce_runners.images import folders, importing, resolve, resolve_image, staging
from chpce_runners.images.gateway import Gateway
from chpce_runners.images.importing import import_image
from runners.images.builders import file, output_of, python, sha256, symlink, tar, tarball

RESOLVE = """
import sys
from chpce_runners.images import resolve_image
image = resolve_image(sys.argv[1])
print(image.digest, len(list((image.root / "data").iterdir())), image.root.stat().st_ctime_ns)
"""
KILL_AT_TENTH_CALL = """
import itertools, os, signal, sys
from chpce_runners.images import flat
real, calls = getattr(flat, sys.argv[2]), itertools.count(1)
setattr(flat, sys.argv[2], lambda *arguments: (
    os.kill(os.getpid(), signal.SIGKILL) if next(calls) == 10 else real(*arguments)
))
"""


@pytest.fixture
def source(tmp_path):
    return tarball(tmp_path / "root.tar", *(file(f"data/{n}", b"x" * n) for n in range(200)))


@pytest.fixture
def next_run(monkeypatch):
    """Resolve as a new process would."""

    def resolve_afresh(reference):
        monkeypatch.setattr(resolve, "_resolved", {})
        return resolve_image(str(reference))

    return resolve_afresh


def test_names_and_digests_find_the_image(gateway, source):
    digest = import_image(gateway, source, "site/sölver:latest").digest
    for reference in ("site/sölver", "docker://site/sölver:latest", digest, digest[7:19]):
        assert resolve_image(reference).digest == digest


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("solvr", r"Did you mean 'site.example/team/solver:2'\? .*`chpce image pull solvr`"),
        ("root.tar.gz", "`chpce image import root.tar.gz`"),
        ("sha256:" + "0" * 64, "chpce image list"),
        ("/no/such/image", "does not exist"),
        ("/", "image: host"),
    ],
)
def test_unknown_references_say_what_to_do(gateway, source, reference, message):
    import_image(gateway, source, "site.example/team/solver:2")
    with pytest.raises(Unavailable, match=message):
        resolve_image(reference)


@pytest.mark.parametrize("name", ["", "host", "/a", "../a", "sha256:ab", "a\nb", "x" * 300])
def test_unusable_names_are_refused(gateway, source, name):
    with pytest.raises(Unavailable, match="Choose another"):
        import_image(gateway, source, name)


def test_a_folder_that_holds_the_gateway_is_refused(tmp_path):
    with pytest.raises(Unavailable, match="holds the gateway"):
        resolve_image(str(tmp_path))


def test_a_gateway_that_cannot_be_made_names_the_variable(source):
    with pytest.raises(Unavailable, match="CHPCE_IMAGES"):
        import_image(Gateway(source / "below a file"), source, "solver")


def test_a_folder_is_read_again_only_once_it_changed(tmp_path, monkeypatch, next_run):
    monkeypatch.setattr(folders, "_CLOCK_TICK_SECONDS", -1)
    data = tmp_path / "root/deep/data"
    data.parent.mkdir(parents=True)
    data.write_text("old")
    first = next_run(tmp_path / "root")
    with monkeypatch.context() as patch:
        patch.delattr(importing, "flatten")
        patch.delattr(staging, "unpack_flat")
        assert next_run(tmp_path / "root") == first
    before = data.stat()
    while data.stat().st_ctime_ns == before.st_ctime_ns:
        data.write_text("new")
        os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert resolve_image(str(tmp_path / "root")) == first
    second = next_run(tmp_path / "root")
    assert second.digest != first.digest
    assert (second.root / "deep/data").read_text() == "new"


def test_times_as_recent_as_a_coarse_clocks_tick_are_not_trusted(gateway, source, monkeypatch):
    monkeypatch.setattr(folders, "_CLOCK_TICK_SECONDS", 3600)
    resolve_image(str(source))
    assert not (gateway.folder / "sources").exists()


def test_processes_at_once_share_one_file_and_one_staged_copy(gateway, source):
    processes = [python(RESOLVE, source) for _ in range(4)]
    [seen] = {output_of(process) for process in processes}
    digest, count, _ = seen.split()
    assert count == "200"
    assert [path for path in gateway.folder.iterdir() if path.is_file()] == [
        gateway.archive(digest)
    ]


@pytest.mark.parametrize(("step", "images"), [("_write_contents", 0), ("_unpack_file", 1)])
def test_a_killed_process_leaves_nothing_in_use(gateway, source, step, images):
    with python(KILL_AT_TENTH_CALL + RESOLVE, source, step) as process:
        assert process.wait(60) == -signal.SIGKILL
    assert len(gateway.digests()) == images
    assert not list(staging.stage_root().glob("*/root"))
    assert len(list((resolve_image(str(source)).root / "data").iterdir())) == 200


def test_only_old_drafts_are_cleared_out(gateway, source):
    for name in (".draft-old", ".draft-running"):
        (gateway.folder / name / "layout").mkdir(parents=True)
    os.utime(gateway.folder / ".draft-old", (0, 0))
    import_image(gateway, source, "solver")
    assert [path.name for path in gateway.folder.glob(".draft-*")] == [".draft-running"]


def test_an_image_that_others_may_be_reading_is_not_replaced(gateway, source):
    archive = gateway.archive(import_image(gateway, source, "one").digest)
    with archive.open("rb") as reader:
        import_image(gateway, source, "two")
        assert os.path.samestat(os.fstat(reader.fileno()), archive.stat())


def test_a_filesystem_without_hard_links_serves_too(gateway, source, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "no hard links here")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    digest = import_image(gateway, source, "solver").digest
    assert sha256(gateway.archive(digest).read_bytes()) == digest


def test_a_damaged_image_is_refused_until_it_is_imported_again(gateway, source):
    archive = gateway.archive(import_image(gateway, source, "solver").digest)
    archive.write_bytes(archive.read_bytes().replace(b"xxxx", b"rot!", 1))
    with pytest.raises(Unavailable, match="does not match its digest"):
        resolve_image("solver")
    import_image(gateway, source, "solver")
    assert (resolve_image("solver").root / "data/4").read_bytes() == b"xxxx"


def test_a_file_put_into_the_gateway_by_hand_cannot_write_outside(gateway, source, tmp_path):
    description = (resolve_image(str(source)).root / ".chpce-image.json").read_bytes()
    forged = tar(file(".chpce-image.json", description), symlink("a", str(tmp_path)), file("a/out"))
    gateway.archive(sha256(forged)).write_bytes(forged)
    with pytest.raises(Unavailable, match="leads outside"):
        resolve_image(sha256(forged))
    assert not (tmp_path / "out").exists()


def test_a_staged_copy_that_was_cleaned_away_is_made_again(source, next_run):
    root = next_run(source).root
    (root / "data/7").unlink()
    assert (next_run(source).root / "data/7").exists()
    shutil.rmtree(staging.stage_root())
    assert (resolve_image(str(source)).root / "data/7").exists()


def test_a_staging_folder_that_anyone_can_write_to_is_refused(source):
    staging.stage_root().mkdir()
    staging.stage_root().chmod(0o777)
    with pytest.raises(Unavailable, match=r"not yours alone.*CHPCE_STAGE"):
        resolve_image(str(source))
