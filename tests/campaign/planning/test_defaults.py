"""A plug-in's changed default makes another problem, whose trials are never pooled with the old."""

import os
from textwrap import dedent

import pytest

import chpce_lab as lab
from support.commands import chpce, write_study

PLUG_IN = """
from dataclasses import dataclass

from chpce_lab.benchmarks.base import *
from chpce_runners.environments import Environment, Settings
from chpce_runners.jobs import Step
from chpce_runners.programs import Program

class Grid(Strict):
    rows: int = 1
    columns: int = {columns}

class SayParameters(Parameters):
    blocks: int = {blocks}
    grid: Grid = Grid()
    {more}

class Say(Benchmark[SayParameters]):
    parameters_type = SayParameters
    def metrics(self):
        return {{"time": Metric("s", "lower", headline=True)}}
    def program(self, study_folder):
        return Program("sh")
    def task(self, executable, layout):
        size = self.parameters.blocks * self.parameters.grid.columns
        return Task((Step((executable, "-c", f"echo $(({{size}} * ${{{{FACTOR:-1}}}}))")),))
    def read(self, outputs):
        return Reading([Value("time", float(outputs["stdout"]), "s")])

@dataclass(frozen=True, kw_only=True)
class ScaledSettings(Settings):
    factor: int = {factor}

class Scaled(Environment[ScaledSettings]):
    settings_type = ScaledSettings
    def command(self, launch):
        return ["env", f"FACTOR={{self.settings.factor}}", *launch.argv]
"""


@pytest.fixture
def run_with(tmp_path):
    """Install the plug-in with these defaults, and run one study into a store."""
    (tmp_path / "say-1.dist-info").mkdir()
    (tmp_path / "say-1.dist-info/METADATA").write_text("Name: say\nVersion: 1\n")
    points = """
        [chpce_lab.benchmarks]
        say = say:Say
        [chpce_lab.runtimes]
        scaled = say:Scaled
    """
    (tmp_path / "say-1.dist-info/entry_points.txt").write_text(dedent(points))
    variables = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}

    def run(repeats, store="results", **defaults):
        defaults = {"blocks": 10, "columns": 1, "factor": 2, "more": ""} | defaults
        (tmp_path / "say.py").write_text(PLUG_IN.format(**defaults))
        study = {"environments": ["baremetal", "scaled"], "repeats": repeats, "warmup": 0}
        study["benchmarks"] = [{"say": {"grid": {"rows": 2}}}]
        chpce("run", write_study(tmp_path, study), "--store", tmp_path / store, env=variables)
        return lab.open_store(tmp_path / store)

    return run


def values_by_cell(store):
    found = {}
    for trial in store.results("say").trials:
        found.setdefault(trial["cell"], set()).add(trial["values"][0][1])
    return sorted(map(sorted, found.values()))


@pytest.mark.parametrize(
    ("changed", "cells"),
    [
        ({"blocks": 300}, [[10], [20], [300], [600]]),
        ({"columns": 30}, [[10], [20], [300], [600]]),
        ({"factor": 3}, [[10], [20], [30]]),
        ({"more": "verbose: bool = False"}, [[10], [20]]),
    ],
    ids=["parameter", "nested", "setting", "new parameter"],
)
def test_only_a_changed_default_starts_new_cells(run_with, changed, cells):
    run_with(1)
    store = run_with(2, **changed)
    assert values_by_cell(store) == cells
    assert store.trials()["parameters"].str.contains("blocks=10 ").sum() >= 2


def test_stores_of_different_defaults_stay_apart_when_merged(run_with, tmp_path):
    first, second = run_with(1, "one"), run_with(1, "two", blocks=300)
    chpce("merge", second.path, "--store", first.path)
    assert values_by_cell(first) == [[10], [20], [300], [600]]
