"""A study that really runs, with a slowdown planted in one environment."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import chpce_lab as lab
from analysis.builders import verdicts

pytestmark = pytest.mark.slow

# The shortest of three real waits: a loaded machine seldom stretches them all.
PROGRAM = """
import os, time, timeit
seconds = 0.02 * float(os.environ.get("SLOWDOWN", 1))
print("elapsed", min(timeit.repeat(lambda: time.sleep(seconds), number=1, repeat=3)))
"""
MOST_ROUNDS = 40


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    (folder / "wait.py").write_text(PROGRAM)
    benchmark = {
        "command": [sys.executable, "-S", str(folder / "wait.py")],
        "metrics": {"elapsed": {"regex": r"elapsed (\S+)", "unit": "s", "better": "lower"}},
    }
    study = {
        "name": "planted",
        "baseline": "baremetal",
        "environments": {
            "baremetal": {},
            "unchanged": {"runtime": "baremetal", "env": {"SLOWDOWN": "1"}},
            "planted": {"runtime": "baremetal", "env": {"SLOWDOWN": "3"}},
        },
        "benchmarks": [{"wait": benchmark}],
        "repeats": {"min": 6, "max": MOST_ROUNDS},
        "margin": "25%",
        "control": True,
    }
    return lab.run(study, store=folder / "results", progress=False)


def test_the_planted_slowdown_is_found_and_nothing_else(store):
    table = lab.compare(store)
    assert verdicts(table) == {
        "unchanged": "equivalent",
        "planted": "slower",
        "control": "equivalent",
    }
    planted = table.set_index("env").loc["planted"]
    assert planted[["paired", "confirmed", "beyond_margin"]].all()
    assert 1 < planted["overhead"] < 3
    assert table["rounds"].min() < MOST_ROUNDS
    assert table.attrs["noise_floor"]
    assert table.attrs["missing"] == []


def test_the_command_gates_on_it(store):
    def gate(*options):
        command = [Path(sys.executable).with_name("chpce"), "compare", "--store", store.path]
        return subprocess.run([*command, "--json", *options], capture_output=True, text=True)

    failed = gate("--fail-on", "slower")
    assert failed.returncode == 1
    reasons = json.loads(failed.stdout)["gate"]["reasons"]
    (reason,) = reasons
    assert reason.startswith("Confirmed slowdown past the margin: wait elapsed planted. It is slow")
    assert gate("--fail-on", "undecided", "--select", "env=unchanged").returncode == 0
    mistyped = gate("--baseline", "baremetl")
    assert mistyped.returncode == 2
    assert "Did you mean 'baremetal'?" in mistyped.stderr
