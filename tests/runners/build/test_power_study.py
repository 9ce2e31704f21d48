"""Studies on ppc64le under qemu-user, with Debian's own hpcc, Open MPI and OpenBLAS for it."""

import platform

import numpy as np
import pytest

import chpce_lab as lab
from chpce_lab.diagnosis.observed import observation_of
from support import require

pytestmark = pytest.mark.slow

POWER = "ppc64le-emulated"
MESSAGES = {"sizes": [8, 100_000], "time_per_size": "1ms"}
MICRO = {
    "micro-stream": {"array_size": "80kB", "passes": 3},
    "micro-dgemm": {"n": 64, "passes": 2},
    "micro-gups": {"table_size": "100kB", "updates": 10_000, "passes": 2},
    "micro-io": {"file_sizes": "200k", "record_sizes": "8k", "passes": 1, "page_cache": "keep"},
    "micro-p2p": MESSAGES,
    "micro-alltoallv": MESSAGES,
}


def run(folder, benchmarks, node_types):
    require("mpiexec.openmpi")
    study = {
        "name": "power",
        "environments": {"baremetal": {}, "chpce": {}},
        "benchmarks": [{name: entry} for name, entry in benchmarks.items()],
        "threads": [2],
        "repeats": 1,
        "warmup": 0,
        "cluster": {"node_types": node_types},
    }
    store = lab.run(study, folder, progress=False)
    trials = store.trials()
    assert set(trials["status"]) == {"ok"}, trials.to_string()
    assert len(trials) == 2 * len(benchmarks) * len(node_types)
    return store


def test_debians_hpcc_passes_on_two_ranks(tmp_path, power_root):
    emulated = {"emulate": "ppc64le", "root": str(power_root)}
    dataset = run(tmp_path, {"hpcc": {"n": 64, "nb": 16}}, {POWER: emulated}).dataset("hpcc")
    assert list(dataset["arch"].values) == [POWER]
    assert dataset["emulated"].all()
    assert (dataset["HPL_Tflops"] > 0).all()
    assert (dataset["AvgPingPongLatency_usec"] > 0).all()


def test_the_micro_suite_runs_beside_the_nodes_own_arch(tmp_path, power_root):
    own = platform.machine()
    store = run(tmp_path, MICRO, {own: {}, POWER: {"emulate": "ppc64le", "root": str(power_root)}})
    trials = store.trials()
    assert list(trials["emulated"]) == list(trials["arch"] == POWER)
    assert trials["binary"].nunique() == 2 * len(MICRO)
    for name in MICRO:
        dataset = store.dataset(name)
        assert all(np.isfinite(values).all() for values in dataset.data_vars.values())
        assert dataset["emulated"].sel(arch=POWER).all()
        assert not dataset["emulated"].sel(arch=own).any()


def test_an_emulated_program_is_observed_with_its_own_libraries(tmp_path, power_root):
    study = {
        "environments": {"baremetal": {}},
        "benchmarks": [{"micro-dgemm": MICRO["micro-dgemm"]}],
        "threads": 1,
        "cluster": {"node_types": {POWER: {"emulate": "ppc64le", "root": str(power_root)}}},
    }
    store = lab.run(study | {"repeats": 1}, tmp_path, progress=False, netcdf=False)
    observation = observation_of(store, *store.results("micro-dgemm").cells.values())
    assert observation.emulated
    assert observation.main.emulator.startswith("qemu-ppc64le")
    assert "ppc64le" in {library.machine for library in observation.main.libraries}
