"""What micro-io does about the page cache, its folder and its sizes."""

import resource
import tempfile
from pathlib import Path

import pytest

from chpce_runners.system.facts import filesystem_of
from support import missing

FILE = 4 * 2**20


@pytest.fixture
def disk(tmp_path):
    if filesystem_of(tmp_path) not in {"ext4", "xfs"}:
        pytest.skip("the temporary folder is not on a plain local disk")
    return str(tmp_path)


def bytes_from_the_device(run):
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock
    assert run.reading().problem == ""
    return 512 * (resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock - before)


@pytest.mark.parametrize(
    ("parameters", "reads"),
    [({"page_cache": "keep"}, 0), ({"page_cache": "drop"}, 3), ({"direct": True}, 6)],
)
def test_reads_reach_the_device_unless_the_cache_is_kept(trial, disk, parameters, reads):
    """There are three timed reads of the file, and three untimed ones for the check."""
    run = trial("io", directory=disk, file_sizes=FILE, record_sizes="64k", **parameters)
    assert bytes_from_the_device(run) / FILE == pytest.approx(reads, abs=0.5)


def test_memory_is_not_passed_off_as_a_disk(trial):
    if filesystem_of(Path("/dev/shm")) != "tmpfs":
        missing("/dev/shm is no tmpfs")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        outcome = trial("io", directory=folder, page_cache="drop").outcome()
        assert outcome.status == "failed"
        assert "stay in memory" in outcome.reason
        assert "page_cache: keep" in outcome.reason
        assert trial("io", directory=folder, page_cache="keep").reading().problem == ""
        assert not list(Path(folder).iterdir())


def test_the_directory_is_taken_as_text(trial, tmp_path):
    folder = tmp_path / "données a=b, $x %s"
    outcome = trial("io", 2, directory=str(folder)).outcome()
    assert f"cannot create a file in {folder}: No such file" in outcome.reason
    folder.mkdir()
    assert trial("io", 2, directory=str(folder)).reading().problem == ""


def test_records_larger_than_a_file_are_left_out(trial):
    reading = trial("io", file_sizes=[5000, 65536], record_sizes=[24, 8192]).reading()
    assert reading.problem == ""
    positions = {(value.keys["file_size"], value.keys["record_size"]) for value in reading.values}
    assert positions == {(5000, 24), (65536, 24), (65536, 8192)}


def test_short_writes_are_completed(trial):
    assert trial("io", 1, "short-writes").reading().problem == ""
