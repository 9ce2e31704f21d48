"""`why` with real observations, changes and run loop, on scripts that print made-up times."""

import json
import shutil

import pandas as pd
import pytest
import yaml

import chpce_lab as lab
from chpce_lab.analysis.causes import stored_causes
from chpce_lab.diagnosis.why import find_answer
from chpce_lab.exchange.export.publish import publish_store
from chpce_lab.store.answers import EXPERIMENTS
from support.commands import ELAPSED, chpce, write_study
from support.why import printed_study, proved, row, wrapped

FORTY = {f"SITE_{number}": "x" for number in range(40)}


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    """A study with one cause among 40 variables, its store, its earlier state, and the answer."""
    store = tmp_path_factory.mktemp("why") / "results"
    study = printed_study("1 + 3 * ${SITE_23X:-0}", SITE_23X=1, **FORTY)
    lab.run(study, store, progress=False, netcdf=False)
    before = files_of(store)
    return study, store, before, lab.why(study, store, progress=False)


def files_of(store):
    files = (path for path in store.rglob("*") if path.is_file())
    return {p: p.read_bytes() for p in files if p.relative_to(store).parts[0] != EXPERIMENTS}


def experiments(store):
    return len(lab.open_store(store / EXPERIMENTS).trials())


def test_one_of_forty_variables_is_proved_by_halving(explained):
    _, store, _, table = explained
    first, last = table.iloc[0], table.iloc[-1]
    assert list(table.columns[:9]) == [
        *("benchmark", "env", "cause", "evidence", "status", "share", "low", "high", "remedy")
    ]
    assert (first.benchmark, first.env, first.cause) == ("solver", "wrapped", "SITE_23X")
    assert (first.status, first.evidence) == ("proved", "1 in wrapped, unset in baremetal")
    assert (first.share, first.low, first.high, first.closes) == (1, 1, 1, 1)
    assert (last.cause, last.status, last.share) == ("unexplained", "unexplained", 0)
    assert set(table.query("status == 'cleared'").cause) >= FORTY.keys()
    assert experiments(store) < 60


def test_the_answer_opens_with_the_gap_and_its_cause(explained):
    lines = explained[3].attrs["text"].splitlines()
    assert lines[:3] == [
        "wrapped is 4.0 times as slow as baremetal (solver, 1 thread, elapsed).",
        "Cause: SITE_23X: 1 in wrapped, unset in baremetal.",
        "  Undoing it closes 100% of the gap (100% to 100%).",
    ]
    assert max(map(len, lines)) <= 80


def test_the_users_results_stay_as_they_were(explained):
    _, store, before, _ = explained
    assert files_of(store) == before
    assert lab.open_store(store).benchmarks() == ["solver"]


def test_the_command_prints_the_same_rows_and_runs_nothing_again(explained, tmp_path):
    study, store, _, table = explained
    count = experiments(store)
    done = chpce("why", write_study(tmp_path, study), "wrapped", "--store", store, "--json")
    rows = json.loads(done.stdout)["rows"]
    assert [(r["cause"], r["status"]) for r in rows] == list(
        zip(table.cause, table.status, strict=True)
    )
    assert experiments(store) == count


def test_the_remedys_lines_close_the_gap(explained, tmp_path):
    study, _, _, table = explained
    mended = study["environments"]["wrapped"] | yaml.safe_load(table.iloc[0].remedy_study)
    study = study | {"environments": {"baremetal": {}, "wrapped": mended}}
    answer = lab.why(study, tmp_path, progress=False)
    assert answer.empty
    assert answer.attrs["text"].startswith("wrapped is not slower than baremetal")
    assert not (tmp_path / EXPERIMENTS / "journal").exists()


def test_a_spent_budget_blames_nothing_and_the_next_call_goes_on(explained, tmp_path):
    study, store, _, _ = explained
    copy = shutil.copytree(store, tmp_path / "results", ignore=shutil.ignore_patterns(EXPERIMENTS))
    table = lab.why(study | {"budget": 1e-6}, copy, progress=False)
    assert set(table.status) == {"suspected", "unexplained"}
    assert "The time budget is spent" in table.attrs["text"]
    assert table.attrs["gaps"][0]["ending"] == "budget"


def test_causes_that_add_up_divide_the_gap(tmp_path):
    study = printed_study("4 + 6 * ${A:-0} + 2 * ${B:-0}", A=1, B=1, C=1)
    table = lab.why(study, tmp_path, progress=False)
    assert proved(table) == {"A": 0.75, "B": 0.25}
    assert "Undoing all of them closes 100%" in table.attrs["text"]


def test_causes_that_act_only_together_in_a_rate(tmp_path):
    study = printed_study("12 - 9 * ${A:-0} * ${B:-0}", A=1, B=1, C=1)
    study["benchmarks"][0]["solver"]["metrics"] = {
        "rate": ELAPSED["elapsed"] | {"better": "higher"}
    }
    table = lab.why(study, tmp_path, progress=False)
    assert proved(table) == {"A": 0.5, "B": 0.5}
    assert "4.0 times as slow" in table.attrs["text"]
    assert "act only together, so one remedy is enough" in table.attrs["text"]


def test_what_cannot_be_tested_stays_suspected_and_unexplained(tmp_path):
    # A secret's value is not stored, so neither side can be given the other's.
    study = printed_study("2 + ${A:-0} + ${#API_TOKEN} - 8", A=1)
    study["environments"]["baremetal"] = {"env": {"API_TOKEN": "12345678"}}
    study["environments"]["wrapped"]["env"] = {"API_TOKEN": "12345678901"}
    table = lab.why(study, tmp_path, progress=False)
    assert proved(table) == {"A": 0.25}
    assert row(table, "API_TOKEN").status == "suspected"
    assert row(table, "unexplained").share == 0.75
    assert "12345678" not in table.attrs["text"] + table.to_json()


def test_a_change_that_breaks_the_program_is_left_out(tmp_path):
    study = printed_study("", A=1, B=1, NEEDED=1)
    study["environments"]["baremetal"] = {"env": {"A": "0"}}
    study["benchmarks"][0]["solver"]["command"][-1] = (
        'test "$A" = "${NEEDED:-0}" && echo elapsed $((1 + ${B:-0})).000'
    )
    table = lab.why(study, tmp_path, progress=False)
    assert proved(table) == {"B": 1}


def test_what_the_command_sets_itself_is_imposed_and_gets_no_lines_that_would_fail(tmp_path):
    study = printed_study("1 + ${A:-0}")
    solver = study["benchmarks"][0]["solver"]
    solver["by_env"] = {"wrapped": {"command": ["env", "A=1", *solver["command"]]}}
    table = lab.why(study, tmp_path, progress=False)
    assert proved(table) == {"A": 1}
    assert (row(table, "A").experiment, row(table, "A").remedy_study) == ("impose", "")
    assert "With no effect beyond what is proved: command." in table.attrs["text"]


def test_sides_that_the_study_did_not_observe_are_observed(tmp_path):
    study = printed_study("1 + ${A:-0}", A=1) | {"warmup": 0, "repeats": 2}
    assert proved(lab.why(study, tmp_path, progress=False)) == {"A": 1}
    assert len(lab.open_store(tmp_path).trials()) == 4


def test_a_gap_that_is_gone_since_the_study_blames_nothing(tmp_path):
    flag = tmp_path / "slow"
    flag.touch()
    study = printed_study(f"1 + ${{A:-0}} * $(test -e {flag} && echo 1 || echo 0)", A=1)
    lab.run(study, tmp_path / "results", progress=False, netcdf=False)
    flag.unlink()
    table = lab.why(study, tmp_path / "results", progress=False)
    assert not proved(table)
    assert "Most of the gap was gone" in table.attrs["text"]


def test_a_last_digit_is_no_gap(tmp_path):
    study = printed_study("", A=1) | {"repeats": 12}
    study["benchmarks"][0]["solver"]["command"][-1] = "echo elapsed 0.0$((19 + ${A:-0}))"
    table = lab.why(study, tmp_path, progress=False)
    assert table.empty
    assert table.attrs["text"].startswith("The printed digits leave open")


def test_stalls_alone_are_not_called_no_gap(tmp_path):
    count = f"$(echo >> {tmp_path}/runs$A; wc -l < {tmp_path}/runs$A)"
    study = printed_study(f"1 + 9 * ${{A:-0}} * ({count} % 4 == 0)", A=1) | {"repeats": 12}
    table = lab.why(study, tmp_path / "results", progress=False)
    assert table.empty
    assert "some runs stall, and take 10 times as long" in " ".join(table.attrs["text"].split())


def test_the_startup_benchmark_needs_no_experiment(tmp_path):
    slow_start = wrapped("sh", "-c", 'sleep 0.1; exec "$@"', "sh")
    study = {"environments": slow_start, "benchmarks": ["startup"], "repeats": 6, "warmup": 0}
    assert proved(lab.why(study, tmp_path, progress=False)) == {"start-up": 1}


def test_an_environment_that_fails_has_its_reason(tmp_path):
    answer = find_answer(printed_study("1 / (1 - ${A:-0})", A=1), tmp_path, progress=False)
    assert answer.has_failures
    assert answer.text().startswith("wrapped has no result in solver")
    assert "exit status" in answer.text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": "wraped"}, "Did you mean 'wrapped'"),
        ({"env": "baremetal"}, "baremetal is the baseline"),
        ({"budget": "soon"}, "Write it like 90s"),
        ({"budget": 0}, "Write it like 90s"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(tmp_path, options, message):
    with pytest.raises(lab.LabError, match=message):
        lab.why(printed_study("1"), tmp_path / "results", **options)
    assert not (tmp_path / "results").exists()


def test_one_environment_is_refused(tmp_path):
    with pytest.raises(lab.LabError, match="Add a second one"):
        lab.why(printed_study("1") | {"environments": ["baremetal"]}, tmp_path)


def test_the_answer_is_stored_until_its_result_is_replaced(explained, tmp_path):
    study, original, _, table = explained
    store = shutil.copytree(original, tmp_path / "results")
    stored = stored_causes(store)
    pd.testing.assert_frame_equal(stored, table)
    assert stored.attrs["text"] == table.attrs["text"]

    publish_store(lab.open_store(store), tmp_path / "public")
    assert proved(stored_causes(tmp_path / "public")) == {"SITE_23X": 1}

    lab.run(study | {"environments": wrapped(SITE_23X=0)}, store, progress=False, netcdf=False)
    assert stored_causes(store).empty
    assert list(stored_causes(store).columns) == list(table.columns)
