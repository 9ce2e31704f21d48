"""Output whose middle was left out never gives an earlier match as its result."""

import pytest

from chpce_lab.benchmarks.base import Benchmark, Metric, Parameters, Reading, Value
from chpce_lab.benchmarks.command import Command, CommandParameters
from chpce_lab.store.values import read_values
from chpce_runners.jobs import Outcome
from chpce_runners.system.capture import Capture
from support.commands import ELAPSED

FLOOD = "...\n" * 100


class PlugIn(Benchmark):
    """Takes the last line with a result, and knows nothing of cuts."""

    parameters_type = Parameters
    program = task = None

    def metrics(self):
        return {"elapsed": Metric("s", "lower", headline=True)}

    def read(self, outputs):
        lines = [line for line in outputs["stdout"].splitlines() if "elapsed" in line]
        return Reading([Value("elapsed", float(line.split()[1]), "s") for line in lines[-1:]])


def command(**rule):
    metrics = {"elapsed": ELAPSED["elapsed"] | rule}
    return Command(CommandParameters(command=["true"], metrics=metrics))


def read(benchmark, **texts):
    captures = {name: Capture(200) for name in texts}
    for name, capture in captures.items():
        capture.add(texts[name].encode())
    outputs = {name: capture.content() for name, capture in captures.items()}
    values, reason = read_values(benchmark, Outcome("ok", 0, outputs=outputs, truncated=True), 1)
    return values[0][1] if values else reason


@pytest.mark.parametrize("benchmark", [command(), PlugIn(Parameters())], ids=["command", "plug-in"])
def test_only_a_result_after_the_cut_counts(benchmark):
    assert "was not kept" in read(benchmark, stdout=f"elapsed 1\n{FLOOD}elapsed 2\n{FLOOD}")
    assert read(benchmark, stdout=f"elapsed 1\n{FLOOD}elapsed 2\n") == 2
    assert read(benchmark, stdout=f"elapsed 1\n{FLOOD}elapsed 1\n") == 1
    assert read(benchmark, stdout="elapsed 3\n", stderr=FLOOD) == 3


def test_nor_does_another_stream_a_file_or_the_note_stand_in():
    middle = f"{FLOOD}elapsed 2\n{FLOOD}"
    assert "was not kept" in read(command(), stdout=middle, stderr="elapsed 1\n")
    assert "was not kept" in read(command(file="log"), log=f"elapsed 1\n{middle}")
    assert "was not kept" in read(command(regex=r"(\d+) bytes"), stdout=FLOOD)
