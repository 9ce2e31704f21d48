import json

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from analysis.builders import dataset, planted, store_of, times
from chpce_lab import LabError
from chpce_lab.analysis import compare, gate
from chpce_lab.cli import compare as command
from support.stores import fill_store, make_cell


def run(store, *options):
    app = typer.Typer()
    app.command()(command.compare)
    return CliRunner().invoke(app, ["--store", str(store), *options], catch_exceptions=False)


@pytest.mark.parametrize(
    ("by_env", "lenient", "strict"),
    [
        (planted(vm=1), "", ""),
        (planted(vm=0.5), "", ""),
        (planted(vm=1.2), "Confirmed slowdown", "Confirmed slowdown"),
        (planted(noise=0, vm=np.linspace(1.001, 1.054, 20)), "", "not ruled out"),
        (planted(vm=np.tile([0.8, 1.25], 10)), "", "not ruled out"),
        (planted(5, vm=1), "Too few runs", "Too few runs"),
        (planted((30, 7), vm=1.2), "Too few runs", "Too few runs"),
        (planted((30, 7), vm=2), "Confirmed slowdown", "Confirmed slowdown"),
        (planted((30, 6), vm=1), "", ""),
        (planted(vm=np.nan), "No overhead", "No overhead"),
        (planted(), "Nothing to compare", "Nothing to compare"),
    ],
)
def test_what_each_gate_lets_through(by_env, lenient, strict):
    table = compare(dataset(by_env))
    for fail_on, expected in (("slower", lenient), ("undecided", strict)):
        assert [expected in text for text in gate(table, fail_on)] == [True] * bool(expected)


def test_a_minor_row_fails_when_confirmed_but_need_not_be_decided():
    ds = dataset(planted(vm=1))
    for cost, fails in ((2, True), (np.tile([0.8, 1.25], 10), False)):
        ds["minor"] = dataset(planted(vm=cost))["elapsed"].assign_attrs(headline=0)
        assert bool(gate(compare(ds), "undecided")) == fails
        assert gate(compare(ds), "undecided", all_metrics=True)


def test_an_unfinished_study_fails(tmp_path):
    cells = [make_cell("baremetal"), make_cell("vm")]
    table = compare(fill_store(tmp_path, cells, times(lambda *_: 1), max_rounds=9))
    assert table["verdict"].tolist() == ["equivalent"]
    assert gate(table) == ["Unfinished: solver baremetal, solver vm. chpce status says why."]


def test_a_damaged_store_fails(tmp_path):
    store_of(tmp_path, {"baremetal": 1, "vm": 1})
    journal = next(path for path in tmp_path.rglob("*.jsonl") if "solver" in str(path.parent))
    journal.write_bytes(b"garbage\n" + journal.read_bytes())
    (reason,) = gate(compare(tmp_path))
    assert "unreadable record" in reason


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("store")
    return store_of(path, {"baremetal": 1, "same": 1, "slow": 1.2}).path


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("", 0),
        ("--fail-on slower", 1),
        ("--fail-on slower --markdown", 1),
        ("--fail-on slower --margin 30%", 0),
        ("--fail-on slower --baseline slow", 0),
        ("--fail-on undecided --select env=same", 0),
        ("--fail-on undecided --select env=same --margin 0.01%", 1),
        ("--fail-on faster", 2),
    ],
)
def test_exit_status(store, options, status):
    result = run(store, *options.split())
    assert result.exit_code == status
    assert ("Gate failed" in result.stderr) == (status == 1)


def test_a_failed_gate_leaves_the_json_whole(store):
    result = run(store, "--json", "--fail-on", "slower")
    document = json.loads(result.stdout)
    assert (result.exit_code, document["gate"]["passed"]) == (1, False)
    assert [row["verdict"] for row in document["rows"]] == ["equivalent", "slower"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--json --markdown", "Choose one"),
        ("--select threads", "like threads=1,2"),
        ("--select benchmark=solvr", "Did you mean 'solver'"),
        ("--select thread=1", "Did you mean 'threads'"),
    ],
)
def test_bad_options_are_explained(store, options, message):
    with pytest.raises(LabError, match=message):
        run(store, *options.split())
