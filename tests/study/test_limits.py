"""Studies that are too large, or whose text is no text."""

import json

import pytest

from chpce_lab import LabError
from chpce_lab.study import load_study
from support.commands import script_study

SWEEP = {"command": ["echo", "{a}", "{b}"], "a": range(100), "b": range(100)}
VMS = {"runtime": "qemu", "memory": [f"{n}M" for n in range(600, 700)], "image": ["x"] * 100}


@pytest.mark.parametrize(
    "large",
    [
        {"benchmarks": {f"b{n}": SWEEP for n in range(200)}},
        {"environments": {f"e{n}": VMS for n in range(200)}},
        {"benchmarks": {"b": {**SWEEP, "at_threads": range(1, 101)}}},
    ],
)
def test_sweeps_are_counted_before_any_is_expanded(large, monkeypatch):
    for module in ("workloads", "environments"):
        monkeypatch.delattr(f"chpce_lab.study.{module}.expand_sweeps")
    with pytest.raises(LabError, match=r"up to [48],000,000 trials, and the limit"):
        load_study(script_study(**large))


def test_a_huge_range_is_not_listed():
    with pytest.raises(LabError, match="more than 50,000 values"):
        load_study(script_study(threads=range(10**20)))


def studies_with(text):
    yield script_study(f"echo {text}")
    yield script_study(name=text)
    yield script_study("echo {n}", {"n": [text, 1]})
    yield script_study(entry={"metrics": {"m": {"regex": "(1)", "better": "lower", "unit": text}}})
    for variables in ({"X": text}, {text: "x"}):
        yield script_study(environments={"baremetal": {"env": variables}})


@pytest.mark.parametrize("study", list(studies_with("a\ud800")))
def test_a_lone_surrogate_is_refused_with_its_line(tmp_path, study):
    (file := tmp_path / "study.yml").write_text(json.dumps(study, indent=1))
    with pytest.raises(LabError, match=r"line \d+: .*holds '\\ud800', which is no character"):
        load_study(file)


@pytest.mark.parametrize("number", ["00110000", "ffffffff"])
def test_an_escape_past_unicode_is_refused_with_its_line(tmp_path, number):
    (tmp_path / "s.yml").write_text(f'seed: 1\nname: "\\U{number}"')
    with pytest.raises(LabError, match="line 2: This escape names no character"):
        load_study(tmp_path / "s.yml")


def test_a_pair_of_surrogates_is_one_character(tmp_path):
    (file := tmp_path / "study.yml").write_text(json.dumps(script_study("echo \N{ROCKET}")))
    assert load_study(file).workloads[0].benchmark.parameters.command[-1] == "echo \N{ROCKET}"
