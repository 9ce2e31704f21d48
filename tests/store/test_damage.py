import gzip
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chpce_lab import open_store
from chpce_lab.errors import StoreError
from chpce_lab.store.journal import encode_records
from chpce_lab.store.writer import Writer
from support.stores import add_round, fill_store, make_cell

CELLS = [make_cell("baremetal"), make_cell("chpce")]


def make_store(path):
    return fill_store(path, CELLS, lambda _, rep: [["elapsed", rep + 1]], rounds=4)


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    store = make_store(tmp_path_factory.mktemp("store"))
    (path,) = store.path.glob("journal/*/*.jsonl")
    values = {trial["id"]: trial["values"] for trial in store.results("solver").trials}
    return store.path, path, path.read_bytes(), values


@settings(max_examples=200)
@given(st.data())
def test_a_journal_cut_anywhere_keeps_every_whole_trial(journal, data):
    root, path, content, _ = journal
    kept = content[: data.draw(st.integers(0, len(content)))]
    path.write_bytes(kept)
    store = open_store(root)
    whole = [line for line in content.splitlines() if line in kept and b'"type":"trial"' in line]
    assert len(store.results("solver").trials) == len(whole)
    assert store.damage == []
    torn = kept.splitlines()[-1:] not in ([], *([line] for line in content.splitlines()))
    line = kept.count(b"\n") + 1
    assert store.unfinished == [f"{path}, line {line} is cut short"] * torn


@settings(max_examples=200)
@given(st.data(), st.integers(1, 255))
def test_a_damaged_byte_is_named_and_costs_one_trial_at_most(journal, data, flip):
    root, path, content, values = journal
    at = data.draw(st.integers(0, len(content) - 2))
    path.write_bytes(content[:at] + bytes([content[at] ^ flip]) + content[at + 1 :])
    store = open_store(root)
    found = {trial["id"]: trial["values"] for trial in store.results("solver").trials}
    assert len(found) >= len(values) - 1
    assert all(values[trial] == found[trial] for trial in found)
    line = content[:at].count(b"\n") + 1
    assert store.damage[0] == f"{path}, line {line} is damaged"


@pytest.mark.parametrize("keep_originals", [False, True])
def test_compressed_journals_read_like_their_originals_and_can_grow(tmp_path, keep_originals):
    before = make_store(tmp_path).trials()
    for path in list(tmp_path.rglob("*.jsonl")):
        path.with_suffix(".jsonl.gz").write_bytes(gzip.compress(path.read_bytes()))
        if not keep_originals:
            path.unlink()
    store = open_store(tmp_path)
    assert store.trials().equals(before)
    assert store.damage == []
    assert list(make_store(tmp_path).trials()["trial"][:8]) == list(before["trial"])
    assert store.dataset("solver")["elapsed"].count() == 16


@pytest.mark.parametrize(
    "harm", [lambda z: z[:-30], lambda z: z[:40] + bytes(20) + z[60:], lambda z: b"text" + z]
)
def test_a_damaged_compressed_journal_is_named(tmp_path, harm):
    (path,) = make_store(tmp_path).path.glob("journal/*/*.jsonl")
    packed = path.rename(path.with_suffix(".jsonl.gz"))
    packed.write_bytes(harm(gzip.compress(packed.read_bytes())))
    assert open_store(tmp_path).damage[-1].startswith(f"{packed} is damaged")


def test_damaged_raw_output_leaves_the_values(tmp_path):
    store = make_store(tmp_path)
    trial = store.trials()["trial"][0]
    assert store.output(trial) == {"stdout": "[['elapsed', 1]]"}
    next(tmp_path.glob("raw/*")).write_bytes(b"gone")
    with pytest.raises(StoreError, match="not affected"):
        store.output(trial)
    assert store.dataset("solver")["elapsed"].count() == 8


@pytest.mark.parametrize("journal", ["studies", "journal/solver"])
def test_what_no_version_wrote_is_named_and_the_rest_is_read(tmp_path, journal):
    store, folder = make_store(tmp_path), tmp_path / journal
    (folder / "later.jsonl").write_bytes(encode_records([{"type": "of a later version"}]))
    assert store.damage == []
    os.mkfifo(folder / "pipe.jsonl")
    (folder / "link.jsonl").symlink_to("nowhere")
    (tmp_path / "datasets").mkdir()
    os.mkfifo(tmp_path / "datasets/solver.nc")
    trial = store.results("solver").trials[0]
    lacking = {k: v for k, v in trial.items() if k not in ("crc", "started")} | {"id": "odd"}
    (folder / "odd.jsonl").write_bytes(encode_records([{"type": "study"}, lacking]))
    assert len(store.damage) == 4
    assert len(store.trials()) == store.dataset("solver")["elapsed"].count() == 8


@pytest.mark.parametrize("closed", ["studies", "journal", "journal/solver"])
def test_a_folder_that_may_not_be_read_does_not_pass_for_empty(tmp_path, monkeypatch, closed):
    store, real = make_store(tmp_path), Path.iterdir

    def iterdir(folder):  # Rights do not bind root, who may be running the tests.
        if folder == tmp_path / closed:
            raise PermissionError(13, "Permission denied")
        return real(folder)

    monkeypatch.setattr(Path, "iterdir", iterdir)
    with pytest.raises(StoreError, match=f"{closed}: Permission denied"):
        store.dataset("solver")


def test_a_newer_format_is_refused_and_untouched(tmp_path):
    make_store(tmp_path)
    (tmp_path / "store.json").write_text('{"format": 99}')
    before = snapshot(tmp_path)
    for touch in (open_store, Writer):
        with pytest.raises(StoreError, match=r"format 99.*Upgrade"):
            touch(tmp_path)
    assert snapshot(tmp_path) == before


def test_a_folder_of_other_files_does_not_become_a_store(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(StoreError, match="holds other files"):
        Writer(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_reading_changes_nothing(tmp_path):
    store = make_store(tmp_path)
    before = snapshot(tmp_path)
    assert store.datasets()
    assert len(store.trials()) == 8
    assert snapshot(tmp_path) == before


def test_two_writers_never_share_a_file_and_trials_make_no_new_ones(tmp_path):
    with Writer(tmp_path) as first, Writer(tmp_path) as second:
        for writer in [first, second] * 10:
            add_round(writer, CELLS, lambda _: [["elapsed", 1]])
    assert open_store(tmp_path).dataset("solver").sizes["rep"] == 20
    assert len(snapshot(tmp_path)) == 5
