"""The compiled programs: their results, their arithmetic, their checks and their refusals."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from support import missing

THREADED = ["stream", "dgemm", "gups", "io"]
MPI = ["p2p", "alltoallv"]


@pytest.fixture
def pythons_toolchain(monkeypatch):
    """The compiler and MPICH that come with the environment, in place of the site's."""
    for variable, name in {"CC": "gcc", "MPICC": "mpicc"}.items():
        path = Path(sys.executable).with_name(name)
        if not path.exists():
            missing(f"{name} is not installed beside Python")
        monkeypatch.setenv(variable, str(path))


@pytest.mark.parametrize("name", THREADED + MPI)
def test_a_run_is_valid_on_three_threads(trial, name):
    reading = trial(name, 3, **{"peer": 1} if name == "p2p" else {}).reading()
    assert reading.problem == ""
    assert reading.ranks == (3 if name in MPI else 1)
    assert reading.values


@pytest.mark.usefixtures("pythons_toolchain")
@pytest.mark.parametrize("name", THREADED + MPI)
def test_the_other_toolchain_ends_in_time_on_crowded_cores(trial, name):
    assert trial(name, 4, **{"sizes": 100_000} if name in MPI else {}).reading().problem == ""


@pytest.mark.parametrize("block", [1, 7, 100])
def test_blocks_give_the_same_product_whether_or_not_they_divide_n(trial, block):
    assert trial("dgemm", block=block, passes=1).reading().problem == ""


def test_rounding_over_many_passes_is_no_error(trial):
    assert trial("stream", array_size=1024, passes=50_000).reading().problem == ""


@pytest.mark.parametrize(
    ("name", "fault", "wrong"),
    [
        ("stream", "lost-work", "array elements: 10000"),
        ("gups", "lost-work", "parts of the table: 2"),
        ("dgemm", "one-entry", "rows of the product: 1"),
        ("io", "one-byte", "records read back: 6"),
        ("io", "lost-overwrite", "records read back: 8"),
        ("p2p", "one-byte", "messages: 1"),
        ("p2p", "one-stale-message", "messages: 1"),
        ("alltoallv", "one-byte", "messages: 1"),
        ("alltoallv", "one-stale-message", "messages: 1"),
    ],
)
def test_damaged_work_fails_the_check(trial, name, fault, wrong):
    one_size = {"sizes": 1000} if name in MPI else {}
    reading = trial(name, 2, fault, **one_size).reading()
    assert reading.problem == f"its own check failed: wrong {wrong}"


@pytest.mark.parametrize(
    ("name", "parameters", "expected"),
    [
        ("stream", {}, {"copy": 0.16, "scale": 0.16, "add": 0.24, "triad": 0.24}),
        ("dgemm", {}, {"dgemm": 2}),
        ("gups", {}, {"gups": 0.02}),
        ("io", {"file_sizes": 20_000, "record_sizes": 8000}, {"strided_read": 32}),
        ("alltoallv", {"sizes": 100_000}, {"latency": 1000}),
        (
            "p2p",
            {"sizes": 100_000},
            {
                "latency": 500,
                "bandwidth": 0.2,
                "bidirectional_bandwidth": 0.2,
                "ring_latency": 500,
                "ring_bandwidth": 0.2,
            },
        ),
    ],
)
def test_rates_on_a_clock_where_every_pass_takes_a_millisecond(trial, name, parameters, expected):
    reading = trial(name, 2, "ticks", **parameters).reading()
    assert reading.problem == ""
    values = {value.metric: value.value for value in reading.values}
    assert {metric: values[metric] for metric in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("statistic", "milliseconds"), [("best", 1), ("median", 6.5), ("mean", 7.5)]
)
def test_statistics_of_passes_of_1_4_9_and_16_ms(trial, statistic, milliseconds):
    (value,) = trial("dgemm", 1, "slowing", passes=4, statistic=statistic).reading().values
    assert value.value == pytest.approx(2 / milliseconds)


@pytest.mark.parametrize("name", THREADED)
def test_fewer_threads_than_asked_for_are_invalid(trial, name):
    limits = dict.fromkeys(["OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    assert "1 of the 2 threads" in trial(name, 2).reading(**limits).problem


@pytest.mark.parametrize("name", MPI)
def test_a_rank_that_finds_itself_alone_is_invalid(trial, name):
    alone = trial(name, 2)
    alone.steps = tuple(replace(step, mpi=False) for step in alone.steps)
    reading = alone.reading()
    assert "1 of the 2 ranks" in reading.problem
    assert reading.ranks == 1


def test_binding_variables_leave_the_blas_all_its_cores(trial):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it takes two cores")
    argv = trial("dgemm", 2, n=1000, passes=100_000).steps[0].argv
    variables = {"OMP_PROC_BIND": "close", "OMP_PLACES": "cores", "OPENBLAS_NUM_THREADS": "2"}
    with subprocess.Popen(argv, env=os.environ | variables) as process:
        try:
            while len(threads := list(Path(f"/proc/{process.pid}/task").iterdir())) < 2:
                assert process.poll() is None
            cpus = set().union(*(os.sched_getaffinity(int(thread.name)) for thread in threads))
        finally:
            process.kill()
    assert len(cpus) >= 2


@pytest.mark.parametrize(
    ("name", "argument", "complaint"),
    [
        ("stream", "colour=red", "unknown argument colour=red"),
        ("stream", "passes=3x", "passes must be a whole number from 1 to 1000000, not '3x'"),
        ("stream", "passes=1,2", "passes has too many values"),
        ("stream", "array_size=99999999999999999999", "array_size must be a whole number"),
        ("stream", f"array_size={2**50}", "cannot allocate"),
        ("gups", "statistic=worst", "statistic must be best, median or mean"),
        ("dgemm", "block=101", "block must be a whole number from 0 to 100"),
        ("io", "record_sizes=12", "multiples of 8"),
        ("p2p", "sizes=8,", "sizes must be a whole number"),
        ("p2p", "peer=2", "peer must be a whole number from 1 to 1"),
        ("alltoallv", f"sizes={2**30}", "sizes must be a whole number"),
        ("gups", None, "the argument threads=... is missing"),
    ],
)
def test_bad_arguments_are_refused(trial, name, argument, complaint):
    executable, *good = trial(name, 2).steps[0].argv
    argv = [executable, argument, *good] if argument else [executable]
    finished = subprocess.run(argv, capture_output=True, text=True, timeout=60)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert finished.stderr.startswith(f"micro-{name}: ")
    assert complaint in finished.stderr
