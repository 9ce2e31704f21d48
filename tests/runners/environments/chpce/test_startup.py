"""The `startup` benchmark."""

import json
import sys

import pytest
from hypothesis import given, settings, strategies

from chpce_lab.benchmarks.startup import Startup, StartupParameters
from chpce_runners.environments import RUNTIMES, EnvSpec
from chpce_runners.execution.block import Block, run_block
from chpce_runners.jobs import Job
from chpce_runners.programs import prepare_program
from runners.environments.node import start_node
from support.runtimes import NAMES, real_runtimes

BENCHMARK = Startup(StartupParameters())
WITHOUT_INSTANCE = {"start", "teardown", "memory"}


def trial(spec):
    program = prepare_program(BENCHMARK.program(None))
    steps = BENCHMARK.task(program.executable, BENCHMARK.layout(1)).steps
    job = Job(steps, program, procedure=Startup.procedure)
    (outcome,) = run_block(Block(job, {"env": spec}, (("env",),)))
    return outcome


def spec(runtime, **chosen):
    return EnvSpec(runtime, RUNTIMES[runtime].settings_type(**chosen))


def values(outcome):
    assert outcome.status == "ok", outcome.reason
    reading = BENCHMARK.read({"stdout": outcome.outputs["stdout"].decode()})
    assert not reading.problem
    found = {value.metric: value.value for value in reading.values}
    assert all(found[name] > 0 for name in found.keys() - {"memory"})
    return found


def test_bare_metal_has_no_exec_and_adds_no_memory():
    found = values(trial(spec("baremetal")))
    assert found.keys() == WITHOUT_INSTANCE
    assert found["memory"] == 0


def test_chpce_has_all_four(root):
    for image in ("host", str(root)):
        found = values(trial(spec("chpce", image=image)))
        assert found.keys() == BENCHMARK.metrics().keys()
        assert found["memory"] > 0


@pytest.mark.parametrize(("before", "after"), [(0.2, 0), (0, 0.2)])
def test_a_wrappers_delays_and_memory_land_in_their_metrics(before, after):
    script = (
        "import subprocess, sys, time; held = b'x' * 30_000_000; "
        f"time.sleep({before}); subprocess.run(sys.argv[1:]); time.sleep({after})"
    )
    found = values(trial(spec("command", prefix=(sys.executable, "-S", "-c", script))))
    assert found["start"] >= 1000 * before
    assert found["teardown"] >= 1000 * after
    assert 30 < found["memory"] < 60


@pytest.mark.parametrize(
    ("prefix", "said"), [("false", "exit status 1"), ("true", "cannot tell that it has started")]
)
def test_a_wrapper_that_does_not_run_the_command_fails(prefix, said):
    outcome = trial(spec("command", prefix=(prefix,)))
    assert outcome.status == "failed"
    assert said in outcome.reason


def test_reading_converts_to_milliseconds_and_megabytes():
    report = {"start": 0.25, "teardown": 0.5, "memory": 2_000_000, "exec": None}
    reading = BENCHMARK.read({"stdout": json.dumps(report)})
    assert [(value.metric, value.value, value.unit) for value in reading.values] == [
        ("start", 250, "ms"),
        ("teardown", 500, "ms"),
        ("memory", pytest.approx(2), "MB"),
    ]


@settings(max_examples=40)
@given(
    strategies.text()
    | strategies.dictionaries(
        strategies.sampled_from(list(BENCHMARK.metrics())),
        strategies.none() | strategies.floats() | strategies.integers() | strategies.text(),
    ).map(json.dumps)
)
def test_reading_gives_measurements_or_a_problem(text):
    reading = BENCHMARK.read({"stdout": text})
    assert bool(reading.problem) != bool(reading.values)
    assert all(0 <= value.value < float("inf") for value in reading.values)


@pytest.mark.slow
@pytest.mark.parametrize("runtime", [name for name in NAMES if name not in ("baremetal", "chpce")])
def test_every_real_runtime(runtime):
    with real_runtimes() as runtimes:
        chosen = runtimes.spec(runtime)
        with start_node(runtimes.variables) as node:
            found = values(node.call(trial, chosen))
    if runtime in ("charliecloud", "command"):
        assert found.keys() == WITHOUT_INSTANCE
    else:
        assert found.keys() == BENCHMARK.metrics().keys()
        assert found["memory"] > 0
