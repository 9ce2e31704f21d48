"""The suspects that `compare` and `ab` print under a slower row, from real observations."""

import json
import os

import pytest

import chpce_lab as lab
from chpce_lab.cli.common.output import VerdictOutput
from chpce_lab.diagnosis.causes import CAUSES
from support.commands import chpce, script_study

SCRIPT = "echo elapsed $((1 + ${MALLOC_ARENA_MAX:-0})).000"
HARMLESS = [f"NOTE_{number}=x" for number in range(30)]


def run(folder, environments, script=SCRIPT, warmup=1):
    study = script_study(script, environments=environments, warmup=warmup, repeats=6)
    return lab.run(study, folder, progress=False, netcdf=False)


def behind(*variables):
    return {"runtime": "command", "prefix": ["env", *variables]}


def shown(capsys, *stores, form=""):
    table = lab.compare(stores[0], against=stores[1] if stores[1:] else None)
    output = VerdictOutput(form == "json", form == "markdown", False, None)
    output.show(table, *(store.path for store in stores))
    return capsys.readouterr().out


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    slow = behind("MALLOC_ARENA_MAX=1", *HARMLESS)
    environments = {"baremetal": {}, "site": slow, "harmless": behind(*HARMLESS)}
    return run(tmp_path_factory.mktemp("suspects"), environments)


def test_the_likeliest_difference_stands_under_the_slower_row_alone(store, capsys):
    lines = shown(capsys, store).splitlines()
    at = lines.index("    Suspect: MALLOC_ARENA_MAX: 1 in site, unset in baremetal")
    assert lines[at + 1].startswith("    Less likely: NOTE_0")
    assert [line.split()[0] for line in lines[:at] if line.startswith("  site")] == ["site"]
    assert sum("Suspect:" in line for line in lines) == 1
    assert "were not tested" in " ".join(lines)
    assert len(lab.open_store(store.path).trials()) == 3 * 7


def test_json_and_markdown_have_them_too(store, capsys):
    ((row, lines),) = json.loads(shown(capsys, store, form="json"))["suspects"].items()
    assert "site" in row.split()
    assert "MALLOC_ARENA_MAX" in lines[0]
    assert "- Suspect: MALLOC" in shown(capsys, store, form="markdown")


def test_against_an_earlier_store_each_side_is_read_from_its_own(store, capsys, tmp_path):
    earlier = run(tmp_path, {"baremetal": {}, "site": behind(*HARMLESS)})
    text = " ".join(shown(capsys, store, earlier).split())
    assert "Suspect: MALLOC_ARENA_MAX: 1 in this one, unset in the earlier store" in text


def test_equally_unlikely_differences_are_not_ranked(capsys, tmp_path):
    environments = {"baremetal": {}, "site": behind(*HARMLESS)}
    store = run(tmp_path, environments, 'echo elapsed "1${NOTE_9:+0}"')
    assert "No suspect stands out among 30 differences" in shown(capsys, store)


def test_without_observations_there_are_only_verdicts(capsys, tmp_path):
    store = run(tmp_path, {"baremetal": {}, "site": behind("MALLOC_ARENA_MAX=1")}, warmup=0)
    text = shown(capsys, store)
    assert "slower" in text
    assert "uspect" not in text


def test_a_kind_of_cause_that_fails_costs_no_verdict(store, capsys, monkeypatch, caplog):
    monkeypatch.setattr(CAUSES["quota"], "differences", lambda *_: 1 / 0)
    assert "site is slower" in shown(capsys, store)
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.slow
def test_ab_suspects_a_prefix_of_one_program_and_nothing_between_two(tmp_path):
    script = tmp_path / "script"
    script.write_text(f"#!/bin/sh\n{SCRIPT}\n")
    script.chmod(0o755)
    commands = script, f"env MALLOC_ARENA_MAX=1 {script}", "/bin/echo elapsed 5.000"
    options = "--json", "--repeats=6", r"--metric=elapsed (\S+)"
    printed = json.loads(chpce("ab", *options, *map(os.fspath, commands)).stdout)
    assert [row["verdict"] for row in printed["rows"]] == ["slower", "slower"]
    assert list(printed["suspects"].values()) == [["Suspect: MALLOC_ARENA_MAX: 1 in b, unset in a"]]
