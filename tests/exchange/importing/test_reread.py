import shutil
from dataclasses import replace

import pytest

import chpce_lab as lab
from chpce_lab.exchange.importing import reading
from chpce_lab.exchange.importing.reread import reread_store
from chpce_lab.store.merge import merge_stores
from support.outputs import stream_text, write

FAULTS = {
    "wrong-value": lambda runs: [replace(r, values=[replace(r.values[3], value=7)]) for r in runs],
    "wrong-size": lambda runs: [replace(run, parameters={}) for run in runs],
    "wrong-tool": lambda runs: [replace(run, benchmark="other") for run in runs],
    "refused": lambda runs: [replace(run, problem="unheard of") for run in runs],
    "one-too-few": lambda runs: runs[:1],
    "one-too-many": lambda runs: [*runs, runs[0]],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fixed_reader_corrects_imports(fault, tmp_path, store, take, monkeypatch, contents):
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
