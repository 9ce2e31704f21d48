"""Whose program runs in a real image, and what the output says of it. cHPCe stands for all."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import chpce_lab as lab
from chpce_lab.campaign.doctor import run_checks
from chpce_lab.errors import StudyError
from chpce_lab.study import load_study
from runners.images.builders import file, folder, oci_layout, tar
from support import require
from support.commands import ELAPSED, chpce, script_study, write_study
from support.images import PROGRAMS, app_image, make_root


def app_study(environments, command=("app",), **study):
    benchmarks = [{"solver": {"command": list(command), "metrics": ELAPSED}}]
    return script_study(environments=environments, benchmarks=benchmarks, **{"repeats": 1} | study)


def contained(image, **settings):
    return {"runtime": "chpce", "image": image, **settings}


def elapsed(store):
    return store.dataset("solver", variant=0)["elapsed"].median("rep").squeeze().values.tolist()


@pytest.fixture
def node_app(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/app").write_text("#!/bin/sh\necho elapsed 1\n")
    (tmp_path / "bin/app").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")


def test_two_versions_of_an_image_differ_as_their_programs_do(run, tmp_path):
    images = {v: app_image(tmp_path / v, f"echo elapsed {v[1]}0") for v in ("v1", "v2")}
    store = run(app_study({v: contained(image) for v, image in images.items()}, repeats=7))
    table = lab.compare(store)
    assert (table["verdict"].item(), table["overhead"].item()) == ("slower", pytest.approx(1))
    assert not [text for text in table.attrs["warnings"] if "binary" in text or "`prog" in text]
    for version, trial in store.trials().groupby("env").first().iterrows():
        own = hashlib.sha256((tmp_path / version / "bin/app").read_bytes()).hexdigest()
        assert (trial["binary"], trial["programs"]) == (own, "image")
        assert f"the image's app ({own[:8]}) in {version}" in table.attrs["programs"][0]


def test_a_changed_image_is_labelled_as_the_list_of_images_has_it(run, tmp_path):
    for seconds in (2, 3):
        image = app_image(tmp_path / "image", f"echo elapsed {seconds}")
        store = run(app_study({"app": contained(image)}))
    listed = chpce("image", "list").stdout.split()
    for dataset in store.datasets("solver", all_variants=True):
        assert dataset.attrs["variant"].partition("app.digest=")[2].split(",")[0] in listed


def test_the_images_path_and_env_apply_and_the_nodes_search_paths_do_not(
    run, tmp_path, monkeypatch
):
    root = make_root(tmp_path / "root")
    files = [p for p in root.rglob("*") if p.is_file() and not p.is_symlink()]
    layer = tar(
        *(file(str(p.relative_to(root)), p.read_bytes(), mode=0o755) for p in files),
        folder("opt/app"),
        file("opt/app/app", b"#!/bin/sh\necho elapsed $SIZE", mode=0o755),
        file("bin/app", b"#!/bin/sh\nexit 3", mode=0o755),
    )
    oci_layout(tmp_path / "oci", layer, env=["PATH=/opt/app:/bin", "SIZE=7"])
    monkeypatch.setenv("PYTHONPATH", "/modules/python")
    environments = {"app": contained(str(tmp_path / "oci"), programs="image")}
    assert elapsed(run(app_study(environments))) == 7
    script = ["sh", "-c", '[ -z "$PYTHONPATH" ] && exec app']
    assert elapsed(run(app_study(environments, script))) == 7


def test_where_both_have_it_the_node_wins_with_a_warning_until_the_study_chooses(
    tmp_path, node_app
):
    image, store = app_image(tmp_path / "image", "echo elapsed 5"), ("--store", tmp_path / "s")

    def run_study(**choice):
        study = app_study({"baremetal": {}, "app": contained(image, **choice)}, repeats=7)
        return chpce("run", write_study(tmp_path, study), *store).stderr

    warning = "Set `programs: image` in the environment"
    assert warning in run_study()
    assert warning in " ".join(chpce("compare", *store).stdout.split())
    gated = chpce("compare", *store, "--fail-on", "slower", "--json")
    assert any(warning in text for text in json.loads(gated.stdout)["warnings"])
    assert warning in " ".join(gated.stderr.split())

    assert "the node's app" in (said := run_study(programs="node"))
    results = lab.open_store(store[1])
    assert warning not in said + str(lab.compare(results).attrs)
    assert (elapsed(results), len(results.trials())) == ([1, 1], 14)

    assert "the image's app" in run_study(programs="image")
    assert elapsed(results) == [1, 5]
    chpce("compare", *store, "--fail-on", "slower", status=1)


def test_an_installed_tool_that_is_broken_in_the_image_fails(run, tmp_path):
    require("fio")
    image = app_image(tmp_path / "image", "exit 42", "fio")
    environments = {"baremetal": {}, "app": contained(image, programs="image")}
    study = script_study(environments=environments, benchmarks=[{"fio": {"file_size": "64k"}}])
    trials = run(study | {"repeats": 1}).trials()
    assert trials.set_index("env")["exit_code"].to_dict() == {"baremetal": 0, "app": 42}


def test_a_nodes_program_that_cannot_start_in_the_image_names_the_remedy(run, tmp_path):
    require("awk")
    environments = {"baremetal": {}, "app": contained(str(make_root(tmp_path / "image")))}
    trials = run(app_study(environments, ["awk", 'BEGIN { print "elapsed 1" }'])).trials()
    reason = trials.set_index("env")["reason"]["app"]
    assert "shared libraries" in reason
    assert "install it in the image and set `programs: image`" in reason


def test_a_program_that_is_missing_is_said_to_be_missing_where_it_is(run, tmp_path, node_app):
    image = app_image(tmp_path / "image", "echo elapsed 1", "only-inside")
    (Path(image) / "bin/app").touch()  # Not executable.
    store = run(app_study({"baremetal": {}, "app": contained(image, programs="image")}))
    assert "app is not found on the image's PATH" in store.progress()["note"].iloc[1]
    with pytest.raises(StudyError, match=r"The image of app has it: .* `baseline: app`"):
        run(app_study({"baremetal": {}, "app": contained(image)}, ["only-inside"]))
    with pytest.raises(StudyError, match="found neither on the node nor in the image"):
        run(app_study({"app": contained(image)}, ["nowhere"]))
    with pytest.raises(StudyError, match=r"only-inside is not found. Install it on the node"):
        run(app_study({"app": contained(image, programs="node")}, ["only-inside"]))
    with pytest.raises(StudyError, match="`programs: image` needs a real image"):
        load_study(app_study({"chpce": {"programs": "image"}}))


def test_links_binds_and_the_users_own_files_are_followed(run, tmp_path):
    image = Path(app_image(tmp_path / "image", "echo elapsed 2", "real"))
    (image / "bin/linked").symlink_to("/bin/real")
    (tmp_path / "site").mkdir()
    for path, seconds in (("site/bound", 3), ("shipped", 4), ("script.sh", 5)):
        (tmp_path / path).write_text(f"#!/bin/sh\necho elapsed {seconds}\n")
        (tmp_path / path).chmod(0o755)
    commands = {
        "linked": "linked",
        "absolute": "/usr/bin/real",
        "bound": "bound",
        "shipped": "./shipped",
        "script": f"sh {tmp_path}/script.sh",
    }
    settings = {"binds": ["./site:/site"], "env": {"PATH": "/site:/bin"}, "programs": "image"}
    study = app_study(dict.fromkeys(commands, contained(str(image), **settings)))
    study["benchmarks"][0]["solver"]["by_env"] = {k: {"command": v} for k, v in commands.items()}
    store = run(study)
    assert elapsed(store) == [2, 2, 3, 4, 5]
    whose = store.trials().set_index("env")["programs"]
    assert list(whose.index[whose == "node"]) == ["shipped"]


def test_startup_is_no_question_of_whose_program(run, tmp_path):
    image = str(make_root(tmp_path / "image", PROGRAMS))
    environments = {"baremetal": {}, "app": contained(image)}
    table = lab.compare(run(script_study(environments=environments, benchmarks=["startup"])))
    assert set(table.loc[table["headline"], "rounds"]) == {2}
    assert table.attrs["gate_warnings"] == table.attrs["programs"] == []


def test_the_doctor_and_a_dry_run_show_the_images_program(tmp_path, node_app):
    image = app_image(tmp_path / "image", "true")
    study = app_study({"baremetal": {}, "app": contained(image, programs="image")})
    found = {each.name: each.detail for each in run_checks(load_study(study))[0].findings}
    assert found["solver"] == shutil.which("app")
    assert found["solver in app"] == "/usr/bin/app, in the image"
    said = chpce("run", write_study(tmp_path, study), "--dry-run", cwd=tmp_path).stdout
    assert "-- /usr/bin/app\n" in said
    assert "the image's app" in said


def test_a_folder_that_would_hide_the_images_program_is_refused(run, tmp_path, node_app):
    image = Path(app_image(tmp_path / "image", "true"))
    own = image / (tmp_path / "bin/app").relative_to("/")
    own.parent.mkdir(parents=True)
    shutil.copy(image / "bin/app", own)

    def study(**choice):
        found = app_study({"app": contained(str(image), **choice)}, [str(tmp_path / "bin/app")])
        found["benchmarks"][0]["solver"]["run_in"] = "bin"
        return found

    with pytest.raises(StudyError, match=r"bin/app is hidden by .*Run in another folder"):
        run(study(programs="image"))
    (cell,) = run(study()).results("solver").cells.values()
    assert cell.also_in_image


def test_a_sif_file_is_refused_by_other_runtimes(run):
    with pytest.raises(StudyError, match="only Apptainer and Singularity run"):
        run(app_study({"app": contained("./app.sif")}))
