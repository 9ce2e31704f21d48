"""The micro benchmarks in sliced rounds, where they take turns on command."""

import re
import time
from dataclasses import replace
from itertools import groupby

import psutil
import pytest

from chpce_lab.benchmarks import BENCHMARKS
from chpce_lab.study import load_study
from chpce_runners.environments import RUNTIMES, EnvSpec, Settings
from chpce_runners.execution.block import Block, run_block
from chpce_runners.execution.scratch import open_scratch, open_site
from chpce_runners.execution.slices.on_command import OnCommand
from chpce_runners.execution.trial import plan_launch
from runners.environments.leftovers import eventually
from runners.environments.node import start_node
from support.runtimes import CONTAINERS, real_runtimes

NAMES = ["stream", "dgemm", "gups", "io", "p2p", "alltoallv"]
MPI = ["p2p", "alltoallv"]
# On a loaded machine, threads and ranks that spin would wait for each other's time slices.
YIELDING = {"OMP_WAIT_POLICY": "passive", "OMPI_MCA_mpi_yield_when_idle": "1"}
LOGGED = {**YIELDING, "MICRO_FAULT": "logged"}


@pytest.fixture
def sliced(trial):
    """A trial on two threads or ranks. All tests of one benchmark share its build."""

    def sliced(name, **parameters):
        return trial(name, 2, "none", sliced=True, **parameters)

    return sliced


def bare(fault="none", **variables):
    return EnvSpec("baremetal", Settings(env={**YIELDING, "MICRO_FAULT": fault, **variables}))


def wrapped_in(script):
    return EnvSpec("command", RUNTIMES["command"].settings_type(prefix=("sh", "-c", script, "sh")))


def sliced_round(job, *specs):
    environments = {str(number): spec for number, spec in enumerate(specs)}
    return list(run_block(Block(job, environments, (tuple(environments),), design="slices")))


def processes_of(trial):
    """Return this test's processes of the program, and those that have lost their parent."""
    ours = {process.pid for process in psutil.Process().children(recursive=True)}
    return [
        process
        for process in psutil.process_iter(["exe", "ppid"])
        if process.info["exe"] == trial.prepared.executable
        and (process.pid in ours or process.info["ppid"] == 1)
    ]


def changes_of_side(outcomes):
    readings = sorted(
        (float(reading), side)
        for side, outcome in enumerate(outcomes)
        for reading in re.findall(rb"clock (\d+\.\d{9})", outcome.outputs["stderr"])
    )
    return [len(list(run)) for _, run in groupby(readings, key=lambda reading: reading[1])]


@pytest.mark.parametrize("name", NAMES)
def test_the_sides_alternate_and_pass_their_checks(sliced, name):
    trial = sliced(name, **{"sizes": 100_000, "time_per_size": "6ms"} if name in MPI else {})
    outcomes = sliced_round(trial.job, bare("logged"), bare("logged"))
    assert [trial.read(outcome).problem for outcome in outcomes] == ["", ""]
    assert [outcome.refusal for outcome in outcomes] == ["", ""]
    runs = changes_of_side(outcomes)
    assert len(runs) >= 4
    if name not in MPI:
        # A pass reads the clock twice, so an odd run would be a pass that another side cut into.
        assert all(run % 2 == 0 for run in runs)


# Each is enough for three parts on two threads, which do not divide it evenly.
LONG = {"stream": {"array_size": 8 * (3 * 2**19 + 1001)}, "gups": {"updates": 3 * 2**14 + 1}}


def beyond_the_caches(memory_nodes, fault):
    prefix = ("env", "CHPCE_CACHE_BYTES=1", f"CHPCE_MEMORY_NODES={memory_nodes}")
    variables = {**YIELDING, "MICRO_FAULT": fault}
    return EnvSpec("command", RUNTIMES["command"].settings_type(prefix=prefix, env=variables))


@pytest.mark.parametrize(("name", "kernels"), [("stream", 4), ("gups", 1)])
@pytest.mark.parametrize(("memory_nodes", "parts"), [(1, 3), (2, 1)])
def test_a_long_pass_runs_in_parts_on_one_memory_node(sliced, name, kernels, memory_nodes, parts):
    trial, spec = sliced(name, passes=2, **LONG[name]), beyond_the_caches(memory_nodes, "logged")
    outcomes = sliced_round(trial.job, spec, spec)
    assert [trial.read(outcome).problem for outcome in outcomes] == ["", ""]
    assert changes_of_side(outcomes) == [2] * (2 * 2 * kernels * parts)


@pytest.mark.parametrize("name", LONG)
def test_a_pass_takes_as_long_as_all_its_parts(sliced, name):
    trial = sliced(name, passes=1, **LONG[name])
    specs = beyond_the_caches(1, "ticks"), beyond_the_caches(2, "ticks")
    in_parts, whole = (trial.read(outcome).values for outcome in sliced_round(trial.job, *specs))
    assert [3 * part.value for part in in_parts] == pytest.approx([each.value for each in whole])


@pytest.mark.parametrize("name", ["stream", "dgemm", "p2p"])
def test_a_waiting_side_uses_no_processor_time(sliced, name):
    trial = sliced(name, **{"n": 300} if name == "dgemm" else {})
    job, spinning = trial.job, bare(OMP_WAIT_POLICY="active", OPENBLAS_THREAD_TIMEOUT="30")
    with open_site(job) as site, open_scratch(site, job, 1) as scratch:
        environment = spinning.at(site)
        side = OnCommand(environment, job, plan_launch(environment, job, job.steps[0], scratch))
        try:
            side.begin()
            side.wait_until_ready()
            while not side.finished:
                side.take_turn()
            processes = processes_of(trial)
            assert sum(process.num_threads() for process in processes) >= 3
            clocks = [(~process.pid << 3) | 2 for process in processes]
            before = sum(map(time.clock_gettime, clocks))
            time.sleep(0.1)
            assert sum(map(time.clock_gettime, clocks)) - before < 0.002
            side.release()
            assert side.finish().ok
        finally:
            side.close()


@pytest.mark.parametrize(
    ("statistic", "milliseconds"), [("best", 1), ("median", 6.5), ("mean", 7.5)]
)
def test_passes_of_1_4_9_and_16_ms_are_summed_up_as_in_an_ordinary_round(
    sliced, statistic, milliseconds
):
    trial = sliced("dgemm", passes=4, statistic=statistic)
    outcome, _ = sliced_round(trial.job, bare("slowing"), bare())
    for reading in trial.read(outcome), trial.reading(MICRO_FAULT="slowing"):
        assert reading.values[0].value == pytest.approx(2 / milliseconds)


def test_a_timer_divides_a_long_serial_product_and_its_stops_are_not_charged(trial):
    product = trial("dgemm", 1, "none", sliced=True, n=768, passes=1)
    job = product.job
    with open_site(job) as site, open_scratch(site, job, 1) as scratch:
        environment = bare("logged").at(site)
        side = OnCommand(environment, job, plan_launch(environment, job, job.steps[0], scratch))
        try:
            side.begin()
            side.wait_until_ready()
            while not side.finished:
                time.sleep(0.002)
                side.take_turn()
            side.release()
            finished = side.finish()
        finally:
            side.close()
    # Each stop lies between two readings of the clock. The first stop comes before the pass.
    readings = [float(each) for each in re.findall(rb"clock (\S+)", finished.stderr)][2:]
    own = [end - start for start, end in zip(readings[::2], readings[1::2], strict=True)]
    assert len(own) >= 3
    (value,) = product.benchmark.read({"stdout": finished.text}).values
    assert 2e-9 * 768**3 / value.value <= sum(own) * 1.001 < readings[-1] - readings[0] - 0.004
    assert 2e-9 * 768**3 / value.value >= sum(own[:-2])


def test_the_sides_start_and_end_together(sliced, tmp_path):
    def meet(own, other):
        return f"touch {tmp_path}/{own}; until [ -e {tmp_path}/{other} ]; do sleep 0.01; done"

    scripts = (f'{meet(a, b)}; "$@"; {meet(a + "-ends", b + "-ends")}' for a, b in ("ab", "ba"))
    outcomes = sliced_round(replace(sliced("gups").job, timeout=10), *map(wrapped_in, scripts))
    assert [outcome.status for outcome in outcomes] == ["ok", "ok"]


def test_many_passes_share_turns(sliced):
    trial = sliced("stream", array_size=1024, passes=512)
    outcomes = sliced_round(trial.job, bare("logged"), bare("logged"))
    assert [trial.read(outcome).problem for outcome in outcomes] == ["", ""]
    assert set(changes_of_side(outcomes)) == {16}


@pytest.mark.parametrize(
    ("name", "fault", "status"),
    [("gups", "dies", "failed"), ("p2p", "dies", "failed"), ("gups", "hangs", "timeout")],
)
def test_a_side_that_dies_or_hangs_leaves_no_process(sliced, name, fault, status):
    trial = sliced(name)
    environments = {"bad": bare(fault), "good": bare()}
    own = {"bad": replace(trial.job, timeout=0.5)} if fault == "hangs" else {}
    bad, good = run_block(Block(trial.job, environments, (("bad", "good"),), own, "slices"))
    assert bad.status == status
    assert trial.read(good).problem == ""
    assert eventually(lambda: not processes_of(trial), 5)


def test_a_program_that_cannot_reach_the_node_is_not_sliced(sliced):
    trial = sliced("gups")
    prefix = ("env", "CHPCE_TURNS=/nowhere")
    cut_off = EnvSpec("command", RUNTIMES["command"].settings_type(prefix=prefix))
    first, second = sliced_round(trial.job, bare(), cut_off)
    assert first.refusal == ""
    assert "cannot reach" in second.refusal


@pytest.mark.parametrize(("helper", "named"), [("yes", "`yes` works beside"), ("sleep 60", "")])
def test_a_wrappers_helper_is_a_reason_if_it_works(sliced, helper, named):
    trial = sliced("gups", updates=10**6, passes=64)
    scripts = f'{helper} >/dev/null & "$@"; kill $!', 'exec "$@"'
    wrapped, other = sliced_round(trial.job, *map(wrapped_in, scripts))
    assert wrapped.refusal.startswith(named) if named else wrapped.refusal == ""
    assert other.refusal == ""


def test_another_sides_benchmark_is_no_helper_even_below_a_runtime_of_no_side(sliced):
    trial = sliced("gups", updates=10**6, passes=64)
    # Like a container runtime, it passes the variable on without having it.
    runtime = """exec env -u CHPCE_TURNS sh -c 'CHPCE_TURNS=$0 "$@"; :' "$CHPCE_TURNS" "$@" """
    outcomes = sliced_round(trial.job, bare(), wrapped_in(runtime))
    assert [(outcome.status, outcome.refusal) for outcome in outcomes] == [("ok", "")] * 2


def test_a_temporary_folder_may_be_longer_than_a_sockets_path(sliced, tmp_path, monkeypatch):
    trial = sliced("gups")
    (folder := tmp_path / ("x" * 120)).mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    outcomes = sliced_round(trial.job, bare(), bare())
    assert [(outcome.status, outcome.refusal) for outcome in outcomes] == [("ok", "")] * 2


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({}, None),
        ({"fsync": False, "direct": True}, None),
        ({"fsync": False}, "written back"),
        ({"page_cache": "keep"}, "cached files"),
    ],
)
def test_files_take_turns_only_where_each_phase_reaches_the_device(parameters, reason):
    kind = BENCHMARKS["micro-io"]
    said = kind(kind.parameters_type(**parameters)).why_not_sliced()
    assert reason in said if reason else said == ""


@pytest.mark.parametrize(("interleave", "turns"), [("rounds", False), ("slices", True)])
def test_only_a_sliced_study_changes_the_build(interleave, turns):
    study = {"environments": ["baremetal"], "benchmarks": ["micro-gups"], "interleave": interleave}
    (workload,) = load_study(study).workloads
    assert ("-DTURNS" in workload.program.executable.flags) == turns


@pytest.mark.slow
def test_turns_reach_the_ranks_in_every_container(sliced):
    trial = sliced("alltoallv", sizes=100_000)
    with real_runtimes() as runtimes:
        specs = [runtimes.spec(name, env=LOGGED) for name in CONTAINERS]
        with start_node(runtimes.variables) as node:
            outcomes = node.call(sliced_round, trial.job, *specs)
    said = [trial.read(outcome).problem + outcome.refusal for outcome in outcomes]
    assert dict(zip(CONTAINERS, said, strict=True)) == dict.fromkeys(CONTAINERS, "")
    assert len(changes_of_side(outcomes)) > 2 * len(CONTAINERS)
