"""A study with one environment compares the values of its sweep."""

import pytest

import chpce_lab as lab
from chpce_lab.analysis import gate
from chpce_lab.campaign.planning import planner, sweeps
from chpce_lab.report import Page, overview
from chpce_lab.report.content.sentences import about_sweeps
from support.commands import chpce, script_study


def swept(script="echo elapsed {n}.0$$", entry=None, **study):
    study = {"environments": ["baremetal"], "repeats": 7, **study}
    return script_study(script, {"n": [20, 10, 40]} if entry is None else entry, **study)


def test_the_values_share_rounds_and_are_judged_against_the_first(run):
    store = run(swept())
    trials = store.trials()
    assert trials.groupby("round")["parameters"].nunique().tolist() == [3] * 7
    assert trials.groupby("parameters")["position"].nunique().min() > 1
    assert set(store.progress()["state"]) == {"done"}
    table = lab.compare(store)
    assert table.attrs["along"] == "n"
    assert table[["n", "against", "paired", "verdict"]].to_numpy().tolist() == [
        [10, 20, True, "faster"],
        [40, 20, True, "slower"],
    ]
    assert lab.compare(store.dataset("solver"), "baremetal").equals(table)
    assert lab.compare(store, baseline=10)["against"].tolist() == [10, 10]
    assert lab.compare(store, select={"n": 40})["n"].tolist() == [40]
    assert lab.compare(store, follow_sweep=False).empty
    said = chpce("compare", "--store", store.path).stdout
    assert "Overhead against n=20" in said
    assert len(run(swept()).trials()) == len(trials)


def test_each_value_stops_once_it_is_decided(run):
    store = run(swept(repeats={"min": 6, "max": 100}))
    assert set(store.progress()["state"]) == {"done"}
    assert lab.compare(store)["confirmed"].all()
    assert len(store.trials()) <= 30


def test_the_first_sweep_is_paired_at_each_value_of_the_others(run):
    entry = {"one": [1], "mesh": ["fine", "coarse"], "n": [1, 2]}
    store = run(swept("echo {one} {mesh} elapsed {n}", entry, repeats=2, threads=[1, 2]))
    table = lab.compare(store)
    assert len(table) == 4
    assert table[["mesh", "against", "paired"]].drop_duplicates().values.tolist() == [
        ["coarse", "fine", True]
    ]


def test_thread_counts_are_a_sweep_too(run):
    store = run(swept("echo elapsed $OMP_NUM_THREADS", {}, threads=[1, 2], repeats=2))
    table = lab.compare(store)
    assert table[["threads", "paired", "overhead"]].to_numpy().tolist() == [[2, True, 1]]


def test_benchmarks_are_judged_along_their_own_sweeps(run):
    a, b = (swept(f"echo elapsed {{{k}}}", {k: [1, 2]})["benchmarks"][0]["solver"] for k in "xy")
    table = lab.compare(run(swept(benchmarks=[{"a": a}, {"b": b}], repeats=2)))
    assert table[["benchmark", "paired", "overhead"]].values.tolist() == [
        ["a", True, 1],
        ["b", True, 1],
    ]
    assert "against x=1, y=1" in table.attrs["method"]


def test_a_swept_work_folder_is_really_used(run, tmp_path):
    store = run(swept("pwd; echo elapsed 1", {"workdir": ["one", "two"]}, repeats=1))
    places = {store.output(trial)["stdout"].split("/chpce-")[0] for trial in store.trials().trial}
    assert places == {str(tmp_path / "one"), str(tmp_path / "two")}
    assert store.trials()["round"].nunique() == 1


def test_a_failing_value_does_not_stop_the_others(run):
    store = run(swept("[ {n} != 10 ] && echo elapsed {n}"))
    table = lab.compare(store).set_index("n")
    assert table["rounds"].to_dict() == {10: 0, 40: 7}
    assert table.attrs["missing"]


def test_a_sweep_that_was_stored_unpaired_is_not_run_again(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sweeps, "MOST_PAIRED_VALUES", 2)
        before = run(swept(repeats=3)).trials()
    store = run(swept(repeats=3))
    assert len(store.trials()) == len(before) == 9
    table = lab.compare(store)
    assert table[["against", "paired"]].to_numpy().tolist() == [[20, False]] * 2


def test_a_study_whose_second_environment_is_skipped_is_no_sweep(run):
    absent = {"runtime": "command", "prefix": ["no-such-wrapper"]}
    store = run(swept(environments={"baremetal": {}, "wrapped": absent}, repeats=1))
    assert lab.compare(store).empty


def test_a_mistyped_baseline_is_refused(run):
    with pytest.raises(lab.LabError, match="no n '30'"):
        lab.compare(run(swept(repeats=1)), baseline="30")


def test_a_sweep_is_judged_beside_a_study_of_two_environments(run):
    run(swept(repeats=9))
    solver = script_study("echo elapsed 1.500")["benchmarks"][0]["solver"]
    store = run(script_study(name="second", benchmarks=[{"other": solver}], repeats=9))
    table = lab.compare(store)
    assert table[["benchmark", "against", "verdict"]].values.tolist() == [
        ["other", "baremetal", "equivalent"],
        ["solver", 20, "faster"],
        ["solver", 20, "slower"],
    ]
    assert gate(table)
    assert lab.compare(store, baseline=40)["against"].tolist() == ["baremetal", 40, 40]
    assert lab.compare(store, baseline="other")["against"].tolist() == ["other", 20, 20]
    assert lab.compare(store, select={"env": "other"})["benchmark"].tolist() == ["other"]
    page = Page(store.path)
    assert (len(page.verdicts), len(page.sweep_verdicts)) == (1, 2)


def test_the_report_gives_a_sweeps_verdicts_and_names_what_has_none(run, tmp_path):
    plain = {"plain": script_study()["benchmarks"][0]["solver"]}
    store = run(swept(benchmarks=[*swept()["benchmarks"], plain], repeats=9))
    page = Page(store.path, out=tmp_path / "out")
    faster, slower = about_sweeps(page.sweep_verdicts)
    assert faster.startswith("solver elapsed n=10 against n=20 is faster: ")
    assert slower.startswith("solver elapsed n=40 against n=20 is slower: ")
    warnings = page.verdicts.attrs["warnings"]
    assert "Not compared: plain, with one environment and no sweep." in warnings
    assert not [text for text in warnings if "Nothing to compare" in text]
    overview.show_findings(page)
    overview.show_overheads(page)
    (saved,) = (tmp_path / "out").rglob("*sweep-verdicts.csv")
    assert len(saved.read_text().splitlines()) == 3


@pytest.mark.parametrize(("wall_time", "rounds"), [(100, 1), (50, 3)])
def test_a_round_that_may_outlast_a_batch_job_is_not_paired(run, monkeypatch, wall_time, rounds):
    monkeypatch.setattr(planner, "wall_time", lambda study: wall_time)
    store = run(swept(entry={"n": [1, 2, 3], "timeout": "20s"}, repeats=1))
    assert store.trials()["round"].nunique() == rounds
