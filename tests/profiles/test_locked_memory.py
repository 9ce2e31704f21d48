"""Sampling many ranks as an ordinary user, who may lock little memory."""

import os
import resource
import shutil

import pytest

from chpce_lab.profiles import profile
from chpce_lab.study.instruments import read_instruments
from chpce_runners.instruments import Subject, plan_passes
from chpce_runners.jobs import Job, Layout, Step
from support import require
from support.commands import chpce, write_study
from support.runtimes import ordinary_user, real_runtimes

RANKS = 6


@pytest.mark.parametrize(("ranks", "instrument"), [(12, "perf-record"), (64, "ptrace")])
def test_ptrace_stands_in_where_no_buffer_fits(monkeypatch, ranks, instrument):
    require("perf", "cc")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(resource, "getrlimit", lambda _: (2**16, 2**16))
    job = Job((Step(("true",), mpi=True),), layout=Layout(ranks=ranks))
    (made,) = plan_passes(*read_instruments("perf-record"), Subject(job))
    assert made.instrument == instrument
    assert ("Raise `ulimit -l` to" in " ".join(made.notes)) == (instrument == "ptrace")


@pytest.mark.slow
def test_six_ranks_are_sampled_under_a_limit_of_64_kib(solver):
    require("perf", "mpicc")
    study = {
        "environments": ["baremetal"],
        "benchmarks": [{"solver": solver("-DWITH_MPI", compiler="mpicc", mpi=True)}],
        "instruments": {"perf-record": {"repeats": 1}},
        "threads": RANKS,
        "repeats": 1,
        "warmup": 0,
    }
    with real_runtimes() as runtimes:
        home = runtimes.folder
        shutil.copy("solver.c", home)
        write_study(home, study)
        account, variables = ordinary_user(runtimes)
        chpce(
            *("run", "study.yml", "--store", "results"),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (2**16, 2**16)),
            **{"cwd": home, "env": os.environ | variables, **account},
        )
        sampled = profile(home / "results", "solver")
    assert sampled["instrument"].item() == "perf-record", sampled.attrs["notes"]
    assert (sampled["exclusive"].sel(function="assemble") > 0.02).sum() == RANKS
