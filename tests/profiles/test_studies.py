"""Whole studies with instruments, on the real tools."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import chpce_lab as lab
from chpce_lab.analysis.counters import counter_rates, counter_totals
from chpce_lab.analysis.explain import explain
from chpce_lab.analysis.profiles import exclusive_time, mpi_time
from chpce_lab.campaign.progress import Watcher
from chpce_lab.profiles import counters, profile
from chpce_runners.system.facts import node_facts
from support import require
from support.commands import chpce, script_study
from support.hosts import ssh_hosts
from support.images import make_root
from support.runtimes import real_runtimes

pytestmark = pytest.mark.slow
ONCE = {"repeats": 1, "warmup": 0}


class Notes(Watcher):
    text = ""

    def note(self, message):
        self.text += f"{message}\n"


@pytest.fixture
def without_tau(monkeypatch):
    folders = os.environ["PATH"].split(os.pathsep)
    kept = [folder for folder in folders if not shutil.which("tau_exec", path=folder)]
    monkeypatch.setenv("PATH", os.pathsep.join(kept))


def test_a_study_fills_the_datasets_and_explain_finds_the_slowed_function(
    tmp_path, solver, libpapi, without_tau
):
    require("perf", "valgrind")
    study = {
        "environments": {"baremetal": {}, "chpce": {"env": {"SLOW": "1"}}},
        "benchmarks": [{"solver": solver()}],
        "instruments": ["papi", "tau"],
        **ONCE,
    }
    store = lab.run(study, tmp_path, progress=(notes := Notes()))
    trials = store.trials()
    assert set(trials["status"]) == {"ok"}, set(trials["reason"])
    assert store.dataset("solver").sizes["rep"] == 1

    totals = counter_totals(counters(store, "solver")).set_index(["event", "env"])
    assert totals["value"]["cpu_time", "chpce"] > 2 * totals["value"]["cpu_time", "baremetal"]
    assert (totals["value"]["l1d_misses"] > 0).sum() == 2
    simulated = set(totals["source"]["l1d_misses"]) == {"simulated"}
    assert simulated == ("cachegrind simulates" in notes.text)

    functions = profile(store, "solver")
    assert "perf-record stands in for tau" in notes.text
    assert "perf-record stands in for tau" in functions.attrs["notes"]
    longest = exclusive_time(functions, None).query("category == 'compute'").groupby("env").first()
    assert dict(longest["function"]) == {"baremetal": "assemble", "chpce": "relax"}

    first = explain(store, "solver").iloc[0]
    assert (first["name"], first["clear"]) == ("relax", True)
    shown = chpce("explain", "--store", tmp_path).stdout.splitlines()
    assert shown[shown.index(next(s for s in shown if "functions" in s)) + 1].split()[0] == "relax"

    assert len(lab.run(study, tmp_path, progress=False).trials()) == len(trials)


def test_simulated_misses_of_a_stream_match_its_array_size(tmp_path):
    require("valgrind")
    size, passes = 4 * node_facts().caches["L2"], 2
    study = {
        "environments": ["baremetal"],
        "benchmarks": [{"micro-stream": {"array_size": size, "passes": passes}}],
        "instruments": ["cachegrind"],
        **ONCE,
    }
    store = lab.run(study, tmp_path, progress=False)
    line = int(Path("/sys/devices/system/cpu/cpu0/cache/index0/coherency_line_size").read_text())
    for event in ("l1d_misses", "l2d_misses"):
        triad = profile(store, "micro-stream", event).sel(function="stream_triad")
        assert triad["exclusive"].item() == pytest.approx(3 * passes * size / line, rel=0.1)
        assert triad["source"].item() == "simulated"
        # Ten arrays in each pass, and three each to fill and to check them.
        whole = counters(store, "micro-stream")["value"].sel(event=event).item()
        assert whole == pytest.approx((10 * passes + 6) * size / line, rel=0.1)


def test_events_are_split_over_passes_and_a_resume_adds_only_what_is_missing(tmp_path, small_pmu):
    def run(repeats):
        study = script_study(instruments=[{"papi": {"repeats": repeats}}], **ONCE)
        return lab.run(study, tmp_path, progress=False)

    assert list(run(1).trials()["instrument"]).count("papi") == 3 * 2
    store = run(2)
    assert list(store.trials()["instrument"]).count("papi") == 3 * 2 * 2
    assert "cachegrind" not in set(store.trials()["instrument"])
    dataset = counters(store, "solver")
    assert "l3d_misses" not in dataset["event"]
    rates = counter_rates(dataset).query("env == 'other'").set_index("quantity")
    assert (rates["value"]["ipc"], rates["value"]["l2d_mpki"]) == (2, 5)
    assert set(rates["source"]) == {"hardware"}


def test_a_failing_instrument_costs_one_trial_and_no_result(tmp_path, small_pmu):
    script = '[ -n "$SIDE" ] && [ -d chpce-instrument ] && exit 3; echo elapsed 1'
    study = script_study(script, instruments=[{"perf-record": {"repeats": 2}}], **ONCE)
    require("perf")
    store = lab.run(study, tmp_path, progress=False)
    own = store.trials().query("kind == 'instrumented'").groupby("env")["status"].agg(list)
    assert dict(own) == {"baremetal": ["ok", "ok"], "other": ["failed"]}
    assert set(store.progress()["state"]) == {"done"}
    shown = chpce("explain", "--store", tmp_path, status=2).stderr
    assert "failed under perf-record in other: exit status 3" in " ".join(shown.split())


def test_hpcc_is_measured_by_section_and_rank(tmp_path, libpapi):
    require("hpcc", "perf")
    study = {
        "environments": ["chpce"],
        "benchmarks": [{"hpcc": {"n": 800}}],
        "threads": 2,
        "instruments": {
            "papi": {"repeats": 1, "events": "system"},
            "perf-record": {"repeats": 1, "frequency": 9973},
        },
        **ONCE,
    }
    store = lab.run(study, tmp_path, progress=False)
    cpu_time = counters(store, "hpcc")["value"].sel(event="cpu_time").squeeze()
    assert cpu_time.sizes == {"phase": 17, "rank": 2}
    assert (cpu_time > 0).all()
    assert (cpu_time.drop_sel(phase="all").sum("phase") < cpu_time.sel(phase="all")).all()

    functions = profile(store, "hpcc")
    times = exclusive_time(functions, None)
    in_blas = set(times["phase"][times["function"].str.contains("gemm|blas")])
    assert {"HPL", "StarDGEMM", "SingleDGEMM"} <= in_blas
    assert not any("RandomAccess" in phase or "STREAM" in phase for phase in in_blas)
    assert set(mpi_time(functions).query("phase == 'MPIRandomAccess'")["rank"]) == {0, 1}


def test_ranks_on_two_nodes_are_all_measured(tmp_path, solver):
    require("perf", "mpicc")
    with ssh_hosts(2) as hosts:
        study = {
            "environments": ["baremetal"],
            "benchmarks": [{"solver": solver("-DWITH_MPI", compiler="mpicc", mpi=True)}],
            "instruments": {"perf-record": {"repeats": 1}},
            "cluster": hosts.cluster(),
            **ONCE | {"threads": 2, "nodes": 2, "binding": "none"},
        }
        store = lab.run(study, tmp_path, progress=False)
    assert set(store.trials()["status"]) == {"ok"}, set(store.trials()["reason"])
    assemble = profile(store, "solver")["exclusive"].sel(function="assemble").squeeze()
    assert list(assemble["rank"][assemble > 0.02]) == [0, 1]


def test_where_one_environment_forbids_perf_ptrace_samples_all(tmp_path, monkeypatch, without_tau):
    require("perf")
    guard = tmp_path / "tools" / "bin" / "perf"
    guard.parent.mkdir(parents=True)
    guard.write_text(f'#!/bin/sh\n[ -z "$FORBIDDEN" ] && exec {shutil.which("perf")} "$@"\n')
    guard.chmod(0o755)
    monkeypatch.setenv("PATH", f"{guard.parent}{os.pathsep}{os.environ['PATH']}")
    guarded = {"runtime": "baremetal", "env": {"FORBIDDEN": "1"}}
    study = {
        "environments": {"baremetal": {}, "guarded": guarded},
        "benchmarks": [{"nap": {"command": ["sleep", "0.05"]}}],
        "instruments": [{"tau": {"repeats": 1}}],
        **ONCE,
    }
    store = lab.run(study, tmp_path / "store")
    assert set(store.trials()["status"]) == {"ok"}
    functions = profile(store, "nap")
    assert (functions["instrument"] == "ptrace").all()
    assert (functions["exclusive"].sel(function="[waiting]") > 0.02).all()
    assert "In guarded: perf-record was skipped" in functions.attrs["notes"]
    assert len(lab.run(study, tmp_path / "store").trials()) == len(store.trials())


def test_no_cache_is_simulated_unless_cache_events_are_asked_for(tmp_path, libpapi):
    study = script_study(instruments=[{"papi": {"events": ["system"], "repeats": 1}}], **ONCE)
    store = lab.run(study, tmp_path, progress=(notes := Notes()))
    assert set(store.trials()["instrument"]) == {"", "papi"}
    assert "cachegrind" not in notes.text


@pytest.mark.parametrize(("runtime", "programs"), [("docker", ()), ("podman", ("sh",))])
def test_the_functions_of_an_image_without_perf_are_named(tmp_path, monkeypatch, runtime, programs):
    require("cc", "perf")
    for name, flags in (("node", ()), ("image", ("-Drelax=relax_of_image", "-Dgetenv=strdup"))):
        (tmp_path / name).mkdir()
        argv = ["cc", "-O1", "-w", *flags, Path(__file__).with_name("solver.c")]
        subprocess.run([*argv, "-o", tmp_path / name / "solver"], check=True)
    root = make_root(tmp_path / "root", ["echo", *programs, tmp_path / "image/solver"])
    monkeypatch.setenv("PATH", f"{tmp_path / 'node'}{os.pathsep}{os.environ['PATH']}")
    with real_runtimes() as runtimes:
        entry = runtimes.entry(runtime, image=str(root), programs="image")
        for variable, value in runtimes.variables.items():
            monkeypatch.setenv(variable, value)
        study = {
            "environments": {"baremetal": {}, runtime: entry},
            "benchmarks": [{"solver": {"command": ["solver"]}}],
            "instruments": [{"perf-record": {"repeats": 1}}],
            **ONCE,
        }
        store = lab.run(study, tmp_path / "store", progress=False)
    first = explain(store, "solver").query("kind == 'function'").iloc[0]
    assert (first["name"], first["library"]) == ("relax_of_image", "solver")
    assert 0.2 < first["gap"] < 0.4
