import shutil
from dataclasses import replace

import pytest
import xarray as xr

import chpce_lab as lab
from chpce_lab.exchange.importing import reading
from chpce_lab.exchange.importing.reread import reread_store
from chpce_lab.store.journal import encode_records
from chpce_lab.store.merge import merge_stores
from chpce_lab.store.records import Context, Trial
from chpce_lab.store.writer import Writer
from support.outputs import output, stream_text, write
from support.stores import fill_store, make_cell


def machine(path, arch="x86_64", **fields):
    cells = [make_cell(env, arch=arch, **fields) for env in ("baremetal", "vm")]
    return fill_store(path, cells, lambda cell, rep: [["elapsed", 20 - len(cell.env) + rep / 9]])


def test_merged_stores_keep_values_pairing_and_output(tmp_path, store, contents):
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
    for sources, archs in (([source, tmp_path], []), ([source], ["a", "b"])):
        with pytest.raises(lab.LabError):
            merge_stores(sources, store, archs)
    assert not store.exists()
    with pytest.raises(lab.LabError, match="to merge into"):
        merge_stores([source], source)


def test_imports_of_two_sizes_meet_in_one_dataset(tmp_path, store, take):
    for size in (5, 6):
        take(write(tmp_path / f"{size}.out", stream_text(elements=size)), into=tmp_path / f"{size}")
    merge_stores([tmp_path / "5", tmp_path / "6"], store)
    assert lab.open_store(store).dataset("stream")["elements"].to_numpy().tolist() == [5, 6]
    assert take(tmp_path / "5.out").total("added") == 0


FAULTS = {
    "wrong-value": lambda runs: [replace(r, values=[replace(r.values[3], value=7)]) for r in runs],
    "wrong-size": lambda runs: [replace(run, parameters={}) for run in runs],
    "wrong-tool": lambda runs: [replace(run, benchmark="other") for run in runs],
    "refused": lambda runs: [replace(run, problem="unheard of") for run in runs],
    "one-too-few": lambda runs: runs[:1],
    "one-too-many": lambda runs: [*runs, runs[0]],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_mended_reader_mends_imports(fault, tmp_path, store, take, monkeypatch, contents):
    log, real = write(tmp_path / "log", stream_text(1000) + stream_text(2000)), reading.find_runs
    with monkeypatch.context() as patch:
        patch.setattr(reading, "find_runs", lambda *given: FAULTS[fault](real(*given)))
        take(log, env="vm")
    log.unlink()
    elsewhere = shutil.copytree(store, tmp_path / "elsewhere")
    before = contents(store)
    assert reread_store(store, dry_run=True).changed
    assert contents(store) == before
    assert reread_store(store).changed
    assert before.items() < contents(store).items()
    assert not reread_store(store).changed
    merge_stores([store], elsewhere)
    for path in (store, elsewhere):
        (dataset,) = lab.open_store(path).datasets(all_variants=True)
        assert dataset["triad"].sel(env="vm").to_numpy().ravel().tolist() == [1, 2]


def test_trials_of_a_study_are_read_again_and_nothing_runs(tmp_path, store):
    witness = tmp_path / "ran"
    rule = {"elapsed": {"regex": r"took (\S+)", "better": "lower", "unit": "s"}}
    own = {"command": ["touch", str(witness)], "build": ["touch", str(witness)], "metrics": rule}
    cases = [
        (make_cell("vm", parameters={**own, "mpi": False, "threads_per_rank": 1}), b"took 2.5"),
        (
            replace(make_cell("vm", "hpl", tool="hpl", metrics={}), ranks=2),
            output("hpl.out").encode(),
        ),
        (make_cell("vm", "foreign", tool="os:system"), b"took 1"),
    ]
    with Writer(tmp_path / "theirs") as writer:
        for cell, text in cases:
            trial = Trial(id=cell.id, round=cell.id, round_size=1, status="invalid", reason="odd")
            writer.add_trial(cell, Context(), trial, {"stdout": text})
    merge_stores([tmp_path / "theirs"], store)
    report = reread_store(store)
    assert report.changed == {"hpl": 1, "solver": 1}
    assert "os:system, is not installed" in next(iter(report.failures))
    results = lab.open_store(store)
    assert results.dataset("solver")["elapsed"].item() == 2.5
    assert results.dataset("hpl")["gflops"].item() == 2.0143
    assert not witness.exists()


def test_damaged_output_keeps_only_its_own_trial_from_being_read_again(store):
    rule = {"elapsed": {"regex": r"', (\d+)", "better": "lower", "unit": "s"}}
    machine(store, parameters={"command": ["solver"], "metrics": rule})
    (raw,) = store.glob("raw/*")
    raw.write_bytes(b"!" + raw.read_bytes()[1:])
    report = reread_store(store)
    assert report.read == 15
    assert [str(raw) in failure for failure in report.failures] == [True]
