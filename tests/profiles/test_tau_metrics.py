"""TAU's PAPI metrics, planned against stand-ins for TAU and for a processor with two counters."""

import os
import subprocess

import pytest

from chpce_lab.profiles import profile
from chpce_lab.store.writer import Writer
from chpce_lab.study.instruments import read_instruments
from chpce_runners.instruments import FOLDER, Subject, plan_passes
from chpce_runners.jobs import Job, Step
from support.profiles import add_instrumented, tau_text
from support.stores import make_cell

METRICS = ["cycles", "instructions", "l1d_misses", "l2d_misses", "stall_cycles", "l1i_misses"]


@pytest.fixture
def plan(tmp_path, monkeypatch, small_pmu_library):
    def passes(papi, sampling=False, mpi=False):
        source = "int PAPI_library_init(int); int f(void) { return PAPI_library_init(0); }"
        library, tau_exec = tmp_path / "libTAU.so", tmp_path / "tau_exec"
        linking = [f"-L{small_pmu_library.parent}", f"-Wl,-rpath,{small_pmu_library.parent}"]
        argv = ["cc", "-shared", "-fPIC", "-xc", "-", *linking, "-lpapi", "-o", library]
        subprocess.run(argv, input=source if papi else "int f;", text=True, check=True)
        tau_exec.write_text(f"#!/bin/sh\necho export LD_PRELOAD={library}\n")
        tau_exec.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        (spec,) = read_instruments({"tau": {"metrics": METRICS, "sampling": sampling}})
        return plan_passes(spec, Subject(Job((Step(("true",), mpi=mpi),))))

    return passes


def asked_of_tau(made):
    return made.job.files[f"{FOLDER}/rank.sh"].decode().partition("TAU_METRICS=")[2].split()[0]


def test_metrics_that_do_not_fit_together_are_split_over_passes(plan):
    passes = plan(papi=True)
    assert list(map(asked_of_tau, passes)) == [
        "TIME,PAPI_TOT_CYC,PAPI_TOT_INS",
        "TIME,PAPI_L1_DCM,PAPI_L2_DCM",
        "TIME,PAPI_RES_STL",
    ]
    assert passes[0].notes == ("TAU's PAPI could not count l1i_misses.",)


def test_a_tau_without_papi_or_bfd_says_what_it_lacks(plan):
    made, sampler = plan(papi=False, sampling=True)
    assert asked_of_tau(made) == "TIME"
    assert f"has no PAPI, so it cannot count {', '.join(METRICS)}" in made.notes[0]
    assert f"without -bfd cannot name its samples, so {sampler.instrument} runs" in made.notes[1]


def test_a_tau_without_mpi_is_not_used_for_an_mpi_program(plan):
    (made,) = plan(papi=True, mpi=True)
    assert "stands in for tau: this TAU has no configuration for mpi" in " ".join(made.notes)


def test_the_passes_join_and_a_metric_that_tau_dropped_is_named(tmp_path):
    passes = [{"PAPI_TOT_CYC": 40}, {"PAPI_L1_DCM": 7}, {"PAPI_L2_DCM": None}]
    with Writer(tmp_path) as writer:
        for counts in passes:
            files = {
                f"MULTI__{metric}/profile.0.0.0": tau_text([("solve", 1, n, n)], metric)
                for metric, n in {"TIME": 2e6, **counts}.items()
                if n
            }
            add_instrumented(writer, make_cell("native"), "tau", files, {"metrics": list(counts)})
    for metric, value in {"time": 2, "cycles": 40, "l1d_misses": 7}.items():
        assert profile(tmp_path, "solver", metric)["exclusive"].item() == value
    assert "TAU wrote no profile of l2d_misses" in profile(tmp_path, "solver").attrs["notes"]
