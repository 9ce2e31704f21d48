"""The study that `ab` writes."""

import pytest

from chpce_lab import LabError
from chpce_lab.campaign.ab.study import AbRequest, build_study, save_study
from chpce_lab.study import load_study
from chpce_runners.system.facts import node_facts
from chpce_runners.system.variables import CONTROLLED


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in set(CONTROLLED) - {"TMPDIR"}:
        monkeypatch.delenv(name, raising=False)


def study_of(*commands, **options):
    study, _ = build_study(AbRequest(commands, **options), "ab")
    load_study(study)
    return study


def test_an_image_is_a_name_or_a_path_and_brings_its_own_program(tmp_path):
    (tmp_path / "root/usr/bin").mkdir(parents=True)
    (tmp_path / "app").mkdir()  # The sources, which have the image's name.
    (tmp_path / "v1.tar.gz").touch()
    images = ["root", "app", "v1.tar.gz", "registry:5000/team/app:2", "host", "host"]
    envs = ["baremetal", "apptainer:x.sif", *(f"chpce:{image}" for image in images)]
    found = study_of("solver", env=envs)["environments"]
    assert {name: (env.get("image"), env.get("programs")) for name, env in found.items()} == {
        "baremetal": (None, None),
        "apptainer": (f"{tmp_path}/x.sif", "image"),
        "chpce-root": (f"{tmp_path}/root", "image"),
        "chpce-app": ("app", "image"),
        "chpce-v1": (f"{tmp_path}/v1.tar.gz", "image"),
        "chpce-app-2": ("registry:5000/team/app:2", "image"),
        "chpce-host": ("host", None),
        "chpce-host-2": ("host", None),
    }


@pytest.mark.parametrize(
    ("commands", "envs", "names"),
    [
        ("xxy", [], ["a", "b", "c"]),
        ("xy", ["chpce"], ["a", "b"]),
        ("x", ["chpce", "baremetal"], ["chpce", "baremetal"]),
        ("xy", ["baremetal", "chpce"], ["a-baremetal", "a-chpce", "b-baremetal", "b-chpce"]),
    ],
)
def test_every_command_runs_in_every_environment_against_the_first(commands, envs, names):
    study = study_of(*commands, env=envs)
    assert list(study["environments"]) == names
    assert load_study(study).baseline == names[0]


def test_if_one_command_needs_a_shell_all_get_one():
    (benchmark,) = study_of(["echo", "a b"], "echo a | cat")["benchmarks"]
    assert benchmark["ab"]["by_env"] == {
        "a": {"command": ["sh", "-c", "echo 'a b'"]},
        "b": {"command": ["sh", "-c", "echo a | cat"]},
    }


def test_only_an_open_ended_comparison_has_a_budget_by_default():
    assert load_study(study_of("x", "y")).config.budget == 60
    assert load_study(study_of("x", "y", repeats=7)).config.budget is None


def test_nothing_is_pinned_or_serialised_unless_threads_are_given(monkeypatch):
    def settings(**options):
        study = load_study(study_of("x", "y", **options))
        return study.config.binding, study.config.threads, study.environments["b"].settings.env

    assert settings() == ("none", (len(node_facts().cores),), {})
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    assert settings() == ("none", (3,), {"OMP_NUM_THREADS": "3", "OPENBLAS_NUM_THREADS": "1"})
    assert settings(threads=1) == ("cores", (1,), {})


@pytest.mark.parametrize(
    ("commands", "options", "message"),
    [
        ([], {}, "nothing to compare"),
        (["x"], {"env": ["chpce"]}, "nothing to compare"),
        (["x"] * 27, {}, "the limit is 26"),
        (["x", "y"], {"env": ["aptainer:x.sif"]}, "Did you mean 'apptainer'"),
        (["x", "y"], {"env": ["baremetal:x"]}, "takes no image"),
        (["x", "y"], {"env": ["chpce:"]}, "names no image"),
        (["x", "y"], {"better": "higher"}, "Without a metric"),
    ],
)
def test_refusals(commands, options, message):
    with pytest.raises(LabError, match=message):
        study_of(*commands, **options)


def test_saving_replaces_only_a_study_that_was_saved_before(tmp_path):
    saved, own = tmp_path / "saved.yml", tmp_path / "own.yml"
    for repeats in (7, 8):
        save_study(study_of("x", "y", repeats=repeats), saved)
    assert load_study(saved).config.repeats.max == 8
    own.write_text("repeats: 3")
    with pytest.raises(LabError, match="did not write it"):
        save_study(study_of("x", "y"), own)
    assert own.read_text() == "repeats: 3"
