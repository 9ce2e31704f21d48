from dataclasses import replace

import pytest

import chpce_lab as lab
from chpce_lab.store.merge import merge_stores
from chpce_lab.store.records import Context, Trial
from chpce_lab.store.reread import reread_trials
from chpce_lab.store.writer import Writer
from support.outputs import output
from support.stores import fill_store, make_cell


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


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
    report = reread_trials(store)
    assert report.changed == {"hpl": 1, "solver": 1}
    assert "os:system, is not installed" in next(iter(report.failures))
    results = lab.open_store(store)
    assert results.dataset("solver")["elapsed"].item() == 2.5
    assert results.dataset("hpl")["gflops"].item() == 2.0143
    assert not witness.exists()


def test_damaged_output_keeps_only_its_own_trial_from_being_read_again(store):
    rule = {"elapsed": {"regex": r"', (\d+)", "better": "lower", "unit": "s"}}
    parameters = {"command": ["solver"], "metrics": rule}
    cells = [make_cell(env, parameters=parameters) for env in ("baremetal", "vm")]
    fill_store(store, cells, lambda cell, rep: [["elapsed", 1.5]])
    (raw,) = store.glob("raw/*")
    raw.write_bytes(b"!" + raw.read_bytes()[1:])
    report = reread_trials(store)
    assert report.read == 15
    assert [str(raw) in failure for failure in report.failures] == [True]
