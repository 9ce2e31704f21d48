"""One study that runs the real HPCC in every runtime."""

import pytest

import chpce_lab as lab
from support import require
from support.runtimes import CONTAINERS, NAMES

pytestmark = pytest.mark.slow


def test_one_study_runs_hpcc_in_every_runtime(runtimes, monkeypatch, tmp_path):
    require("hpcc")
    environments = {name: runtimes.entry(name) for name in NAMES}
    for name, value in runtimes.variables.items():
        monkeypatch.setenv(name, value)
    study = {
        "name": "everywhere",
        "baseline": "baremetal",
        "environments": environments,
        "benchmarks": [{"hpcc": {"n": 200}}],
        "threads": [2],
        "repeats": 1,
        "warmup": 0,
    }
    store = lab.run(study, tmp_path / "results", progress=False)

    trials = store.trials().set_index("env")
    assert trials["status"].to_dict() == dict.fromkeys(NAMES, "ok"), trials["reason"].to_dict()
    assert trials["binary"].nunique() == trials["round"].nunique() == 1
    assert set(trials["ranks"]) == {2}
    assert list(trials.index[trials["emulated"]]) == ["qemu"]
    assert trials.loc[[*CONTAINERS, "qemu"], "runtime_details"].str.contains("mounted=").all()
    rates = store.dataset("hpcc")["HPL_Tflops"]
    assert set(rates["env"].values) == set(NAMES)
    assert (rates > 0).all()
