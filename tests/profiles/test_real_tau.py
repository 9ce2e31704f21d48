"""Against a real TAU, where one is on PATH."""

import os
import subprocess
import sys

import pytest

import chpce_lab as lab
from chpce_lab.analysis.explain import explain
from chpce_lab.analysis.profiles import exclusive_time, mpi_time
from chpce_lab.profiles import profile, region
from support import require

TWO_ENVS = {"baremetal": {}, "chpce": {"env": {"SLOW": "1"}}}
REGIONS = """
import time
from chpce_lab.profiles import read_profile, region, save_regions

@region("inner")
def nap():
    time.sleep(0.05)

with region("outer"):
    nap(), nap()
own = read_profile(save_regions()).squeeze()
print(own.calls.sel(function="inner").item(), own.inclusive.sel(function="outer").item())
"""


def run(tmp_path, benchmark, tau, environments=TWO_ENVS, threads=1):
    study = {"environments": environments, "benchmarks": [benchmark], "threads": threads}
    study |= {"instruments": [{"tau": {"repeats": 1, **tau}}], "repeats": 1, "warmup": 0}
    store = lab.run(study, tmp_path / "store", progress=False)
    assert set(store.trials()["status"]) == {"ok"}, set(store.trials()["reason"])
    return store


def configuration(tau_bin, *tags):
    found = subprocess.run([tau_bin / "tau-config", "--binding", *tags], capture_output=True)
    if found.returncode:
        pytest.skip(f"this TAU has no configuration for {tags}")
    return tau_bin.parent / "lib" / found.stdout.decode().strip()


@pytest.mark.slow
def test_tau_exec_with_mpi_sampling_and_a_papi_metric(tmp_path, tau_bin, solver):
    configuration(tau_bin, "mpi", "papi")
    entry = solver("-DWITH_MPI", "-no-pie", compiler="mpicc", mpi=True)
    store = run(tmp_path, {"solver": entry}, {"metrics": ["page_faults"]}, threads=2)
    assert set(store.trials()["instrument"]) == {"", "tau"}
    barriers = mpi_time(profile(store, "solver")).query("call == 'MPI_Barrier'")
    assert list(barriers["calls"]) == [1] * 4
    assert explain(store, "solver").query("category == 'compute'")["name"].iloc[0] == "relax"
    faults = profile(store, "solver", "page_faults")["exclusive"].sel(function="MPI_Init")
    assert (faults > 100).all()


@pytest.mark.slow
def test_a_metric_that_cannot_be_counted_costs_no_other(tmp_path, tau_bin, solver):
    configuration(tau_bin, "serial", "papi")
    metrics = ["perf::NO-SUCH-EVENT", "l3i_misses", "system_time", "cpu_time"]
    store = run(tmp_path, {"solver": solver()}, {"metrics": metrics}, {"baremetal": {}})
    seconds = profile(store, "solver", "cpu_time")
    assert seconds["exclusive"].sum() == pytest.approx(0.14, abs=0.05)
    assert "could not count perf::NO-SUCH-EVENT" in seconds.attrs["notes"]


@pytest.mark.slow
def test_perf_names_the_functions_that_tau_cannot(tmp_path, tau_bin, solver):
    require("perf")
    store = run(tmp_path, {"solver": solver("-pie", "-fPIE")}, {})
    assert set(store.trials()["instrument"]) == {"", "tau", "perf-record"}
    assert explain(store, "solver")["name"][0] == "relax"


@pytest.mark.slow
def test_a_program_that_is_compiled_with_tau(tmp_path, tau_bin, solver, monkeypatch):
    tags = configuration(tau_bin, "mpi").name.removeprefix("shared")
    monkeypatch.setenv("TAU_MAKEFILE", str(tau_bin.parent / f"lib/Makefile.tau{tags}"))
    monkeypatch.setenv("TAU_OPTIONS", "-optCompInst -optShared")
    entry = solver("-DWITH_MPI", "-no-pie", compiler="tau_cc.sh", mpi=True)
    store = run(tmp_path, {"solver": entry}, {"sampling": False}, {"baremetal": {}})
    times = exclusive_time(profile(store, "solver"), None).set_index("function")
    assert times["calls"]["relax"] == times["calls"]["assemble"] == 1
    assert times["value"]["assemble"] > 0.09


@pytest.mark.slow
def test_hpcc_by_section(tmp_path, tau_bin):
    require("hpcc")
    configuration(tau_bin, "mpi")
    store = run(tmp_path, {"hpcc": {"n": 200}}, {"sampling": False}, {"chpce": {}}, threads=2)
    calls = mpi_time(profile(store, "hpcc"))
    assert "MPIFFT" in set(calls.query("call == 'MPI_Alltoall'")["phase"])
    assert set(calls.query("call == 'MPI_Init'")["phase"]) == {"all"}
    assert not {"MPI_Send", "MPI_Isend"} & set(calls.query("phase == 'StarDGEMM'")["call"])


@pytest.mark.slow
def test_regions_of_python_code(tmp_path, tau_bin):
    variables = {"PYTHONPATH": str(configuration(tau_bin, "mpi", "python"))}
    variables = os.environ | variables | {"PROFILEDIR": str(tmp_path / "new")}
    shown = subprocess.check_output([sys.executable, "-c", REGIONS], env=variables, text=True)
    calls, microseconds = map(float, shown.split()[-2:])
    assert calls == 2
    assert microseconds > 100_000


def test_without_pytau_the_error_has_a_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "pytau", None)
    with pytest.raises(lab.LabError, match="PYTHONPATH"), region("work"):
        pass
