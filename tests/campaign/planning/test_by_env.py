"""A command, path or launcher for one environment, and running in the user's own folder."""

import shutil

import pytest

import chpce_lab as lab
from chpce_lab.errors import StudyError
from chpce_lab.exchange.importing.reread import reread_store
from chpce_lab.study import load_study
from support import require
from support.commands import ELAPSED, chpce, script_study, write_study


def program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def builds(by_env, **entry):
    solver = {"command": ["./old/solver"], "metrics": ELAPSED, "by_env": by_env, **entry}
    return script_study(benchmarks=[{"solver": solver}], repeats=7)


def medians(store, **select):
    return store.dataset("solver", **select)["elapsed"].median("rep").squeeze().values.tolist()


@pytest.fixture
def two_builds(tmp_path):
    program(tmp_path / "old/solver", "echo elapsed 10.0$$")
    program(tmp_path / "new/solver", "echo elapsed 20.0$$")
    return builds({"other": {"command": ["./new/solver"]}})


def test_two_builds_share_rounds_and_their_difference_is_stated(run, two_builds):
    store = run(two_builds)
    table = lab.compare(store)
    assert table[["paired", "rounds", "verdict"]].to_numpy().tolist() == [[True, 7, "slower"]]
    assert table["overhead"].item() == pytest.approx(1, abs=0.03)
    assert not [text for text in table.attrs["warnings"] if "binary" in text]
    (stated,) = table.attrs["programs"]
    for env, binary in store.trials().groupby("env")["binary"].first().items():
        assert f"the node's solver ({binary[:8]}) in {env}" in stated


def test_a_rebuilt_program_gets_new_results_and_the_baseline_keeps_its_own(
    run, two_builds, tmp_path
):
    run(two_builds)
    assert len(run(two_builds).trials()) == 14
    program(tmp_path / "new/solver", "echo elapsed 5")
    store = run(two_builds)
    assert store.trials().groupby("env")["cell"].nunique().to_dict() == {"baremetal": 1, "other": 2}
    assert lab.compare(store)["verdict"].item() == "faster"
    assert "other.binary=" in store.dataset("solver", variant=0).attrs["variant"]


def test_other_arguments_alone_make_another_cell(run):
    def study(seconds):
        own = {"other": {"command": f"echo elapsed {seconds}"}}
        return builds(own, command="echo elapsed 1") | {"repeats": 1}

    run(study(2))
    store = run(study(3))
    assert [medians(store, variant=n) for n in (0, 1)] == [[1, 3], [1, 2]]


def test_the_control_and_a_swept_environment_follow_their_entry(run):
    by_env = {
        "baremetal": {"command": "echo elapsed 1"},
        "spread": {"command": "echo elapsed 2"},
        "spread-cpu": {"command": "echo elapsed 3"},
    }
    swept = {"runtime": "baremetal", "affinity": ["any", "cpu"]}
    study = builds(by_env, command=None) | {"repeats": 1, "control": True}
    store = run(study | {"environments": {"baremetal": {}, "spread": swept}})
    elapsed = store.dataset("solver")["elapsed"].squeeze().to_series().to_dict()
    assert elapsed == {"baremetal": 1, "spread-any": 2, "spread-cpu": 3, "control": 1}


def test_a_parameter_that_one_command_uses_is_swept_and_read_again(run):
    study = builds({"other": {"command": "echo elapsed {n} rate 4"}}, n=[2, 3])
    study["benchmarks"][0]["solver"]["command"] = "echo elapsed 1 rate 5"
    store = run(study | {"repeats": 1})
    assert medians(store) == [[1, 1], [2, 3]]
    assert reread_store(store.path).failures == {}
    study["benchmarks"][0]["solver"]["metrics"] = {
        "rate": {"regex": r"rate (\S+)", "better": "higher"}
    }
    store = run(study | {"repeats": 1})
    assert len(store.trials()) == 4
    assert store.dataset("solver")["rate"].values.ravel().tolist() == [5, 5, 4, 4]


def test_an_installed_tool_takes_a_path_and_a_launcher(run, tmp_path):
    require("hpcc", "mpirun.openmpi")
    shutil.copy(shutil.which("hpcc"), tmp_path / "patched")
    with (tmp_path / "patched").open("ab") as file:
        file.write(b"\0")
    own = {"other": {"path": "./patched", "launcher": "mpirun.openmpi"}}
    study = script_study(benchmarks=[{"hpcc": {"n": 100, "by_env": own}}], repeats=1)
    trials = run(study).trials().set_index("env")
    assert set(trials["status"]) == {"ok"}
    assert trials["program"].to_dict() == {"baremetal": "hpcc", "other": "patched"}
    assert trials["binary"].nunique() == 2
    assert trials["argv"].str.contains("mpirun.openmpi").to_dict() == {
        "baremetal": False,
        "other": True,
    }


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"by_env": {"othr": {"command": "true"}}}, "no such environment. Did you mean 'other'"),
        ({"by_env": {"other": {"comand": "true"}}}, "Unknown key. Did you mean 'command'"),
        ({"by_env": {"other": {"path": "x"}}}, "has no path. It takes command and launcher"),
        ({"by_env": {"other": {"launcher": "mpiexec"}}}, "MPI programs only"),
        ({"by_env": {"other": {"command": []}}}, "This is empty"),
        ({"by_env": {"other": {"command": "echo {size}"}}}, "Nothing fills {size}"),
        ({"by_env": {"other": {"command": "./absent"}}}, "There is no ./absent"),
        ({"by_env": {"other": "true"}}, "Expected a mapping"),
        ({"by_env": ["other"]}, "Expected a mapping"),
        ({"by_env": {"other": {"command": "true"}}, "command": None}, "baremetal has no command"),
        ({"run_in": ".", "inputs": ["a"]}, "belong to the scratch folder"),
    ],
)
def test_mistakes_are_refused_with_their_place(entry, message):
    with pytest.raises(StudyError, match=message):
        load_study(script_study(entry=entry))


def test_a_program_that_one_environment_lacks_stops_the_study(run):
    with pytest.raises(StudyError, match="It cannot run in other: solvr is not found"):
        run(script_study(entry={"by_env": {"other": {"command": "solvr"}}}))


@pytest.mark.parametrize("io", ["bind", "image"])
def test_run_in_runs_in_the_users_folder_and_leaves_its_files(run, tmp_path, io):
    program(tmp_path / "case/solver", 'cat data; echo "$PWD" >> visits')
    (tmp_path / "case/data").write_text("elapsed 4\n")
    study = script_study(entry={"command": ["./solver"], "run_in": "case"}, repeats=1)
    store = run(study | {"environments": {"baremetal": {}, "chpce": {"io": io}}})
    assert medians(store) == [4, 4]
    assert (tmp_path / "case/visits").read_text().split() == [str(tmp_path / "case")] * 2
    with pytest.raises(StudyError, match=r"does not exist on this node. Correct `run_in`"):
        run(script_study(entry={"run_in": "absent"}))


def test_an_input_that_was_not_listed_is_named(tmp_path):
    (tmp_path / "case.in").touch()
    study = write_study(tmp_path, script_study(entry={"command": ["cat", "case.in"]}, repeats=1))
    said = chpce("run", study, "--store", tmp_path / "results", status=1).stderr
    assert "to have case.in there, list it under `inputs`" in said
