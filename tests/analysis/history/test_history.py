"""`history` on stores of synthetic nights."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import chpce_lab as lab
from chpce_lab.analysis.history import cache, history_gate
from chpce_lab.analysis.history.text import opening_sentences
from chpce_lab.cli.main import app
from chpce_lab.shipped import shipped
from support.nights import NODE, add_night, fill_nights
from support.stores import make_cell, metric

USUAL, SLOW = (1.0, 1.1), (1.0, 1.5)


def nights_with(table, column="changed"):
    return np.flatnonzero(table[column]).tolist()


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """A new image slows the container on night 8, and a new kernel the machine on night 12."""
    path = tmp_path_factory.mktemp("nights") / "results"
    fill_nights(path, [USUAL] * 8)
    fill_nights(path, [SLOW] * 4, 8, "sha256:bbbb")
    return fill_nights(path, [(2.0, 3.0)] * 3, 12, "sha256:bbbb", node=NODE | {"kernel": "6.8"})


def test_steps_are_placed_and_explained(upgraded):
    table = lab.history(upgraded.path)
    assert (nights_with(table), nights_with(table, "machine changed")) == ([8], [12])
    assert table["differs"][table["differs"] != ""].to_dict() == {
        8: "image aaaa to bbbb",
        12: "kernel 6.1 to 6.8",
    }
    assert table["step size"][8] == pytest.approx(1.5 / 1.1 - 1, abs=0.02)
    assert str(table["started"][8]) == "2026-01-09 01:00:00+00:00"
    assert (table["baseline low"] < table["baseline"]).all()
    assert (table["baseline"] < table["baseline high"]).all()
    _, machine, container = opening_sentences(table)
    assert "the machine got slower" in machine
    assert "elapsed docker got slower" in container


@pytest.mark.parametrize(
    ("nights", "kernel", "steps"), [(2, "6.1", []), (2, "6.8", [8, 10]), (3, "6.1", [8, 11])]
)
def test_a_machine_that_is_briefly_busy_has_no_step(tmp_path, nights, kernel, steps):
    fill_nights(tmp_path, [USUAL] * 8)
    fill_nights(tmp_path, [(2.0, 2.2)] * nights, 8, node=NODE | {"kernel": kernel})
    table = lab.history(fill_nights(tmp_path, [USUAL] * 5, 8 + nights))
    assert (nights_with(table), nights_with(table, "machine changed")) == ([], steps)


def test_the_newest_rows_are_those_of_compare(upgraded):
    for store in (upgraded, lab.open_store(shipped("data") / "sample")):
        benchmark = {"benchmark": [name for name in store.benchmarks() if name != "hpcc"][:4]}
        verdicts, table = (f(store, select=benchmark) for f in (lab.compare, lab.history))
        assert set(verdicts) <= set(table)
        same = [name for name in verdicts if "in table" not in name]
        ours, theirs = (
            rows[same].astype(object).map(lambda v: round(v, 9) if isinstance(v, float) else v)
            for rows in (table[table["is newest"]], verdicts)
        )
        as_text = [
            set(map(str, rows.replace(np.nan, None).to_numpy().tolist())) for rows in (ours, theirs)
        ]
        assert as_text[0] == as_text[1]


@pytest.mark.parametrize(
    ("times", "says"),
    [
        ([USUAL], None),
        ([USUAL] * 5, None),
        ([USUAL, SLOW], "is slower than it was"),
        ([USUAL] * 3 + [SLOW] * 3, "since 2026-01-04"),
        ([USUAL] * 3 + [SLOW, USUAL], None),
        ([USUAL] * 3 + [(1.0, 2.0), SLOW], "is slower than it was"),
        ([SLOW] * 3 + [USUAL, SLOW], "since 2026-01-05"),
        ([SLOW] * 3 + [USUAL, SLOW, SLOW], None),
        ([USUAL] * 3 + [(2.0, 2.2)], None),
        ([USUAL] * 3 + [(0.5, 1.1)], None),
        ([USUAL] * 3 + [(2.0, 3.0)], "is slower than it was"),
        ([USUAL] * 3 + [(1.0, None)], "Unfinished"),
        ([USUAL] * 3 + [(None, None)], "Unfinished"),
        ([(None, None)], "Nothing to follow"),
    ],
)
def test_the_gate_judges_the_newest_result(tmp_path, times, says):
    reasons = history_gate(lab.history(fill_nights(tmp_path, times)))
    assert says in " ".join(reasons) if says else reasons == []


def test_too_few_rounds_fail_the_gate(tmp_path):
    (reason,) = history_gate(lab.history(fill_nights(tmp_path, [USUAL, SLOW], rounds=3)))
    assert "without an interval" in reason


def test_a_rate_that_falls_is_slower_and_a_parameter_may_be_called_changed(tmp_path):
    fields = {"metrics": {"triad": metric("GB/s", "higher")}, "swept": ["changed"]}
    cells = [make_cell(env, parameters={"changed": 1}, **fields) for env in ("host", "vm")]
    rng = np.random.default_rng(0)
    for night, rate in enumerate([10, 10, 2.5]):

        def values(cell, _, rate=rate):
            return [["triad", (rate if cell.env == "vm" else 10) * rng.normal(1, 0.01)]]

        add_night(tmp_path, night, cells, values)
    table = lab.history(tmp_path)
    assert (nights_with(table), set(table["parameter changed"])) == ([2], {1})
    assert "4.0 times as slow" in history_gate(table)[0]


def test_two_studies_of_one_benchmark_have_a_history_each(tmp_path):
    fill_nights(tmp_path, [USUAL] * 2, name="first")
    table = lab.history(fill_nights(tmp_path, [SLOW] * 2, first=2, name="second"))
    assert table["variant"].tolist() == ["first", "first", "second", "second"]
    assert not table["changed"].any()


def test_the_command_prints_each_format_and_since_accepts_a_step(upgraded):
    def run(*arguments):
        return CliRunner().invoke(app, ["history", "--store", str(upgraded.path), *arguments])

    shown = run()
    assert (shown.exit_code, shown.stdout.count("2026-01-09 01:00")) == (0, 2)
    assert "2026-01-03" not in shown.stdout
    assert "2026-01-03" in run("--all-results").stdout
    failed = run("--fail-on", "slower", "--markdown")
    assert (failed.exit_code, failed.stdout[:16]) == (1, "**Gate failed.**")
    assert "| image aaaa to bbbb |" in failed.stdout
    accepted = run("--fail-on", "slower", "--json", *failed.stderr.split()[-2:])
    assert accepted.exit_code == 0
    rows = json.loads(accepted.stdout)["rows"]
    assert (len(rows), rows[0]["started"]) == (7, "2026-01-09T01:00:00+00:00")


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"since": "last week"}, "Cannot read the date"),
        ({"since": ""}, "Cannot read the date"),
        ({"since": "2030-01-01"}, "No result is from"),
        ({"select": {"env": "doker"}}, "docker"),
        ({"select": {"envs": "docker"}}, "no dimension"),
    ],
)
def test_bad_input_is_named(upgraded, options, says):
    with pytest.raises(lab.LabError, match=says):
        lab.history(upgraded, **options)


def test_a_study_of_one_environment_has_no_history(tmp_path):
    add_night(tmp_path, 0, [make_cell("baremetal")], lambda *_: [["elapsed", 1.0]])
    assert "Nothing to follow" in history_gate(lab.history(tmp_path))[0]


def test_a_copy_is_used_only_while_it_is_whole_and_current(upgraded, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_PAYS_FROM_BYTES", 0)
    path = shutil.copytree(upgraded.path, tmp_path / "results")
    computed = lab.history(path)
    with monkeypatch.context() as patch:
        patch.setattr(cache, "measured_rows", None)
        pd.testing.assert_frame_equal(lab.history(path), computed)
    whole = (path / cache.FILE).read_bytes()
    for damaged in (b"", whole[:900], whole[:900] + bytes(50) + whole[950:]):
        (path / cache.FILE).write_bytes(damaged)
        pd.testing.assert_frame_equal(lab.history(path), computed)
    assert len(lab.history(fill_nights(path, [USUAL], first=15))) == len(computed) + 1
