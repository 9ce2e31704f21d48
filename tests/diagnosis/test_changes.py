from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import chpce_lab as lab
from chpce_lab.diagnosis.changes import Change, actions, apply, combine
from chpce_lab.errors import StudyError
from chpce_lab.study import load_study
from support.commands import script_study


def environments(**entries):
    return load_study(script_study(environments=entries)).environments


@given(st.permutations([actions("set A=1"), actions("nice 3"), Change(add_args=("--init",))]))
def test_the_order_of_changes_does_not_matter(changes):
    assert combine(changes) == Change(actions=("nice 3", "set A=1"), add_args=("--init",))


def test_options_are_dropped_with_their_values():
    specs = environments(docker={"args": ["--cpus", "0.5", "--init"], "changes": ["nice 1"]})
    change = Change(
        drop_args=("--cpus=0.5",), add_args=("--shm-size=1g",), settings={"io": "image"}
    )
    settings = apply(specs, "docker", [change, actions("unset A")]).settings
    assert settings.args == ("--init", "--shm-size=1g")
    assert (settings.io, settings.changes) == ("image", ("nice 1", "unset A"))


def test_a_library_comes_from_the_environment_that_is_named():
    change = "library libm.so.6=docker:/lib/libm.so.6@1"
    specs = environments(baremetal={"changes": [change]}, docker={}, chpce={})
    assert specs["baremetal"].sources == {"docker": specs["docker"]}
    assert apply(specs, "chpce", [actions(change)]).sources == {"docker": specs["docker"]}


@pytest.mark.parametrize(
    ("change", "message"),
    [("cpus all", "Write it as `cpus 0-3/4-7`"), ("library a.so=dockr:/a.so@1", "'docker'")],
)
def test_a_study_with_a_bad_change_is_refused(change, message):
    with pytest.raises(StudyError, match=message):
        environments(baremetal={"changes": [change]}, docker={})


def test_a_changed_environment_runs_as_a_cell_of_its_own(tmp_path):
    wrapper = {"runtime": "command", "prefix": ["env", "TIME=7"]}
    study = load_study(script_study('echo elapsed "$TIME"', environments={"site": wrapper}))
    for value in "23":
        changed = apply(study.environments, "site", [actions(f"set TIME={value}")])
        experiment = replace(study, environments={**study.environments, "changed": changed})
        store = lab.run(experiment, tmp_path, progress=False, netcdf=False)
    for variant, value in enumerate([3, 2]):
        times = store.dataset("solver", variant=variant)["elapsed"]
        assert times.sel(env="changed").mean() == value
        assert times.sel(env="site").mean() == 7
