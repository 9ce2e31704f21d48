import shutil

import pytest
import xarray as xr

import chpce_lab as lab
from chpce_lab.store.journal import encode_records
from chpce_lab.store.merge import merge_stores
from support.outputs import write
from support.stores import fill_store, make_cell


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def machine(path, arch="x86_64", **fields):
    cells = [make_cell(env, arch=arch, **fields) for env in ("baremetal", "vm")]
    return fill_store(path, cells, lambda cell, rep: [["elapsed", 20 - len(cell.env) + rep / 9]])


def test_merged_stores_keep_values_pairing_and_output(tmp_path, store):
    sources = [machine(tmp_path / arch, arch) for arch in ("x86_64", "ppc64le")]
    paths, untouched = [source.path for source in sources], contents(sources[0].path)
    assert merge_stores(paths, store).added == 32
    before, merged = contents(store), lab.open_store(store)
    assert merge_stores(paths, store).known == 32
    assert (contents(store), contents(paths[0])) == (before, untouched)
    for source in sources:
        own = source.dataset("solver")
        xr.testing.assert_equal(merged.dataset("solver", arch=own["arch"].item()), own)
        trial = source.trials()["trial"][0]
        assert merged.output(trial) == source.output(trial)
    assert lab.compare(merged)["paired"].tolist() == [True, True]


def test_machines_of_one_family_get_their_own_labels(tmp_path, store):
    paths = [machine(tmp_path / cpu, cpu=cpu, binary=cpu).path for cpu in ("EPYC", "Xeon")]
    assert "EPYC and Xeon" in merge_stores(paths, tmp_path / "plain").warnings[0]
    assert merge_stores(paths, store, ["amd", "intel"]).warnings == []
    merged = lab.open_store(store)
    assert sorted(lab.compare(merged)["arch"]) == ["amd", "intel"]
    assert set(merged.progress()["state"]) == {"done"}


def test_a_damaged_store_gives_what_it_has(tmp_path, store):
    source = machine(tmp_path / "source").path
    shutil.rmtree(source / "raw")
    write(source / "journal/solver/odd.jsonl", encode_records([{"type": "trial"}]))
    report = merge_stores([source], store)
    assert report.added == 16
    assert all(any(part in w for w in report.warnings) for part in ("lacks fields", "raw output"))


def test_bad_sources_leave_no_store(tmp_path, store):
    source = machine(tmp_path / "source").path
    with pytest.raises(lab.LabError, match="There is no store in"):
        merge_stores([source, tmp_path], store)
    with pytest.raises(lab.LabError, match="--arch once for each"):
        merge_stores([source], store, ["a", "b"])
    assert not store.exists()
    with pytest.raises(lab.LabError, match="to merge into"):
        merge_stores([source], source)
